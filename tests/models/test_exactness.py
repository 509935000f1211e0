"""A packet has the same symbols on every machine."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import msgpack
import numpy as np
import pytest
import torch
from streamcodec.models.standard.inference import TorchNetworks, checked_weights
from support import MODELS, decode, encode, recording, snr_db

import streamcodec as sc
from streamcodec.models.catalogue import SHIPPED, load_model
from streamcodec.models.standard.decoder import StandardDecoder
from streamcodec.models.standard.geometry import geometry_of
from streamcodec.models.store import read_model, save_model
from streamcodec.models.thesis import payload

GOLDEN = Path(__file__).with_name("golden.msgpack")
AUDIO = recording(0.35, 3)
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def symbols_digest(name, packets, torch_device=None):
    model, digest = load_model(name, "cpu"), hashlib.sha256()
    if name.startswith("thesis"):
        for packet in packets:
            for code in payload.unpack(packet.payload, model.tables, 3):
                digest.update(code.norm_code.to_bytes(2) + code.symbols.tobytes())
        return digest.hexdigest()
    networks = model.networks
    if torch_device:
        geometry = geometry_of(model.hop)
        weights = checked_weights(read_model(SHIPPED[name])[1], geometry)
        networks = [TorchNetworks(weights, geometry, n, torch_device) for n in range(len(networks))]
    decoder = StandardDecoder(networks, model.tables, 48_000, 3)
    for packet in packets:
        for group in decoder.read(packet.payload, packet.fresh).values():
            for array in (group.latents, group.cells, group.residual):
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
    assert symbols_digest(name, packets, torch.device(device)) == digest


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
        "print(json.dumps([t.symbols_digest('standard', packets, d) for d in (None, 'cpu')]))"
    )
    path = os.pathsep.join(map(str, (GOLDEN.parent, GOLDEN.parent.parent)))
    env = os.environ | environment | {"PYTHONPATH": path}
    printed = subprocess.run(
        [sys.executable, "-c", script], env=env, stdout=subprocess.PIPE, check=True
    )
    assert json.loads(printed.stdout) == [golden("standard")[2]] * 2


def test_batch_size_changes_no_prediction():
    rng, geometry = np.random.default_rng(0), geometry_of(1024)
    compiled = load_model("standard", "cpu").networks[0]
    weights = checked_weights(read_model(SHIPPED["standard"])[1], geometry)
    plain = TorchNetworks(weights, geometry, 0, torch.device("cpu"))
    context = rng.integers(-255, 256, (4096, len(weights["residual.0.0.w"]))).astype(np.float32)
    whole = compiled.predict_residual(0, context)
    for networks, rows in ((compiled, 8), (plain, 1), (plain, 37), (plain, 4096)):
        assert np.array_equal(networks.predict_residual(0, context[:rows]), whole[:rows])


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
