"""A packet has the same symbols on every machine."""

import hashlib
import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import msgpack
import numpy as np
import pytest
import torch
from support import MODELS, decode, encode, recording, snr_db

import streamcodec as sc
from streamcodec.models.catalogue import SHIPPED, load_model
from streamcodec.models.graphs import Graphs
from streamcodec.models.standard import context, cuda
from streamcodec.models.standard.decoder import StandardDecoder
from streamcodec.models.standard.geometry import geometry_of
from streamcodec.models.standard.weights import checked_weights
from streamcodec.models.store import read_model, save_model
from streamcodec.models.thesis import payload

GOLDEN = Path(__file__).with_name("golden.msgpack")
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


def symbols_digest(name, packets, torch_device=None, streams=1):
    """Of the last of so many streams, which all get the same packets."""
    model, digest = load_model(name, "cpu"), hashlib.sha256()
    if name.startswith("thesis"):
        for packet in packets:
            for code in payload.unpack(packet.payload, model.tables, 3):
                digest.update(code.norm_code.to_bytes(2) + code.symbols.tobytes())
        return digest.hexdigest()
    networks = torch_networks(name, torch_device) if torch_device else model.networks
    decoder = StandardDecoder(networks, model.tables, 48_000, 3)
    state = decoder.start(streams)
    for packet in packets:
        walk, sound = decoder.read(
            state, [packet.payload] * streams, np.full(streams, packet.fresh)
        )
        assert sound.all()
        exact = [(c.cells[-2:, :, : context.COUPLING], c.halves[-2:]) for c in walk.channels]
        for array in (state["latents"][-1], *exact[0], *exact[1]):
            digest.update(array.astype("<i4").tobytes())
    return digest.hexdigest()


def golden(name):
    info, packets, digest = msgpack.unpackb(GOLDEN.read_bytes())[name]
    return sc.StreamInfo.from_bytes(info), [sc.Packet.from_bytes(p) for p in packets], digest


def write_golden():
    """For new weights: python -c 'import test_exactness as t; t.write_golden()'."""
    entries = {}
    for name in MODELS:
        info, packets = encode(
            AUDIO[: 3000 if "thesis" in name else None], model=name, chained=True
        )
        entries[name] = (
            info.to_bytes(),
            [p.to_bytes() for p in packets],
            symbols_digest(name, packets),
        )
    GOLDEN.write_bytes(msgpack.packb(entries))


@pytest.mark.parametrize("name", SHIPPED)
def test_golden_packets_give_their_symbols_and_their_audio(name):
    info, packets, digest = golden(name)
    assert symbols_digest(name, packets) == digest
    decoded = decode(info, packets)
    assert snr_db(AUDIO[: len(decoded)], decoded) > 12


@pytest.mark.parametrize("name", ["standard", "lowdelay"])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_torchs_kernels_give_the_same_symbols(name, device):
    _, packets, digest = golden(name)
    assert symbols_digest(name, packets, device, streams=5) == digest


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
        "import json, torch, test_exactness as t; packets = t.golden('standard')[1]; "
        "print(json.dumps([t.symbols_digest('standard', packets, d, 5) for d in (None, 'cpu')]))"
    )
    path = os.pathsep.join(map(str, (GOLDEN.parent, GOLDEN.parent.parent)))
    env = os.environ | environment | {"PYTHONPATH": path}
    printed = subprocess.run(
        [sys.executable, "-c", script], env=env, stdout=subprocess.PIPE, check=True
    )
    assert json.loads(printed.stdout) == [golden("standard")[2]] * 2


@pytest.mark.parametrize("streams", [2, 7, 33])
def test_batch_size_changes_no_symbol(streams):
    _, packets, digest = golden("standard")
    assert symbols_digest("standard", packets, streams=streams) == digest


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
