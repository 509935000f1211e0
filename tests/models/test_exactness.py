"""A packet has the same symbols on every machine."""

import itertools
import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from golden_files import expected_digest, symbols_digest
from support import MODELS, ROOT, decode, encode, recording, snr_db

import streamcodec as sc
from streamcodec.models.catalogue import SHIPPED, load_model
from streamcodec.models.graphs import Graphs
from streamcodec.models.standard import context, cuda
from streamcodec.models.standard.geometry import geometry_of
from streamcodec.models.standard.weights import checked_weights
from streamcodec.models.store import read_model, save_model

AUDIO = recording(0.35, 3)
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


class TorchOnCpu:
    """Runs what a GPU's graphs would, through torch's CPU kernels."""

    def run(self, name, function, *arrays):
        return function(*map(torch.from_numpy, arrays)).contiguous().numpy()


def torch_networks(name, device):
    geometry = geometry_of(load_model(name, "cpu").hop)
    weights = checked_weights(read_model(SHIPPED[name])[1], geometry)
    weights = {key: weight.numpy() for key, weight in weights.items()}
    graphs = Graphs(torch.device(device)) if device == "cuda" else TorchOnCpu()
    return cuda.CudaNetworks(weights, geometry, torch.device(device), graphs)


@pytest.mark.parametrize("name", ["standard", "lowdelay"])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_torchs_kernels_give_the_same_symbols(name, device):
    assert symbols_digest(name, torch_networks(name, device), streams=5) == expected_digest(name)


@pytest.mark.parametrize(
    "environment",
    [
        {"NUMBA_CPU_NAME": "generic", "ATEN_CPU_CAPABILITY": "default", "MKL_CBWR": "COMPATIBLE"},
        {"OMP_NUM_THREADS": "4", "MKL_NUM_THREADS": "4", "MKL_DYNAMIC": "false"},
    ],
    ids=["no-avx-or-fma", "four-threads"],
)
def test_other_cpu_kernels_and_thread_counts_give_the_same_symbols(environment):
    script = (
        "import json, test_exactness as t; both = None, t.torch_networks('standard', 'cpu'); "
        "print(json.dumps([t.symbols_digest('standard', networks, 5) for networks in both]))"
    )
    path = os.pathsep.join(map(str, (ROOT, ROOT / "tests", ROOT / "tests" / "models")))
    env = os.environ | environment | {"PYTHONPATH": path}
    printed = subprocess.run(
        [sys.executable, "-c", script], env=env, stdout=subprocess.PIPE, check=True
    )
    assert json.loads(printed.stdout) == [expected_digest("standard")] * 2


@pytest.mark.parametrize("streams", [2, 7, 33])
def test_batch_size_changes_no_symbol(streams):
    assert symbols_digest("standard", streams=streams) == expected_digest("standard")


def test_no_entry_of_a_look_up_table_is_near_a_tie():
    for table in (context.UNROUNDED_SEEN, context.UNROUNDED_LOGS):
        assert np.abs(table % 1 - 0.5).min() > 1e-6


def test_weights_that_could_round_are_refused(tmp_path):
    design, tensors = read_model(SHIPPED["standard"])
    huge = torch.full_like(tensors["inverse.2.w"], 1024)
    save_model(tmp_path / "huge", design, {**tensors, "inverse.2.w": huge})
    with pytest.raises(sc.ModelError, match="cannot be computed exactly"):
        sc.Encoder(model=tmp_path / "huge")


@needs_cuda
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("writer", "reader"), [("cuda", "cpu"), ("cpu", "cuda")])
def test_cpu_and_gpu_read_each_others_packets(name, writer, reader):
    info, packets = encode(AUDIO, model=name, device=writer, chained=True)
    assert snr_db(decode(info, packets, device=writer), decode(info, packets, device=reader)) > 50
    assert snr_db(AUDIO, decode(info, packets, device=reader)) > 12


@needs_cuda
@pytest.mark.parametrize("name", ["standard", "lowdelay"])
@pytest.mark.parametrize(("writer", "reader"), [("cuda", "cpu"), ("cpu", "cuda")])
def test_cpu_and_gpu_read_each_others_batches(name, writer, reader):
    encoder = sc.BatchEncoder(48_000, 3, name, writer, chained=True, threads=4)
    decoders = [sc.BatchDecoder(encoder.info, device=d, threads=4) for d in (writer, reader)]
    hop, keys = encoder.info.hop, range(50)
    for coder, key in itertools.product((encoder, *decoders), keys):
        coder.add(key)
    for start in range(0, 8 * hop, hop):
        packets = encoder.encode({key: AUDIO[start + 99 * key :][:hop] for key in keys})
        own, other = (np.stack([*decoder.decode(packets).values()]) for decoder in decoders)
        np.testing.assert_allclose(own, other, atol=1e-4)
    assert not any(decoder.concealed(key) for decoder in decoders for key in keys)
    assert snr_db(AUDIO[start - hop :][:hop], other[0]) > 10
