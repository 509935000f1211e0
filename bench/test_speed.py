"""Time for a hop: pytest bench --benchmark-group-by=func"""

import itertools

import numpy as np
import pytest
import soundfile
import torch

import streamcodec as sc
from streamcodec.measure.demo import RECORDING
from streamcodec.models.catalogue import SHIPPED, load_model
from streamcodec.models.compute import streaming_mode
from streamcodec.models.store import read_model
from streamcodec.models.thesis.model import plain_stages
from streamcodec.models.thesis.network import threshold
from streamcodec.models.thesis.winograd import Workspace

TABLA = soundfile.read(RECORDING, dtype="float32")[0]
CPU = torch.device("cpu")
DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
CASES = [(name, 1, None) for name in SHIPPED] + [("standard", 2, None), ("standard", 1, 256_000)]


def hops_of(encoder):
    audio = np.stack([np.roll(TABLA, 9000 * n) for n in range(encoder.info.channels)], axis=1)
    return np.split(audio[: 172 * 1024], 172 * 1024 // encoder.info.hop)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("model", "channels", "bitrate"), CASES)
def test_encode(benchmark, model, channels, bitrate, device):
    encoder = sc.Encoder(48_000, channels, model, bitrate, device)
    hops = itertools.cycle(hops_of(encoder))
    packets = benchmark.pedantic(lambda: encoder.encode(next(hops)), rounds=688, warmup_rounds=50)
    assert len(packets) == 1


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("model", "channels", "bitrate"), CASES)
def test_decode(benchmark, model, channels, bitrate, device):
    encoder = sc.Encoder(48_000, channels, model, bitrate, device)
    packets = itertools.cycle(encoder.encode(np.concatenate(hops_of(encoder))))
    decoder = sc.Decoder(encoder.info, device=device)
    benchmark.pedantic(lambda: decoder.decode(next(packets)), rounds=688, warmup_rounds=50)
    assert decoder.concealed == 0


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("streams", [16, 256])
@pytest.mark.parametrize("direction", ["encode", "decode"])
def test_batch(benchmark, direction, streams, device):
    """A hop of each stream, on every core."""
    encoder = sc.BatchEncoder(device=device)
    decoder, hops = sc.BatchDecoder(encoder.info, device=device), hops_of(encoder)
    for key in range(streams):
        encoder.add(key)
        decoder.add(key)
    steps = [{key: hops[(key + n) % len(hops)] for key in range(streams)} for n in range(8)]
    call = encoder.encode if direction == "encode" else decoder.decode
    inputs = itertools.cycle(steps if direction == "encode" else [*map(encoder.encode, steps)])
    assert (
        len(benchmark.pedantic(lambda: call(next(inputs)), rounds=16, warmup_rounds=8)) == streams
    )


@pytest.mark.parametrize("path", ["plain", "tuned"])
def test_thesis_stage(benchmark, path):
    """One stage's encoder and decoder."""
    [stage, _] = plain_stages(read_model(SHIPPED["thesis-high"])[1])
    model, workspace = load_model("thesis-high", "cpu"), Workspace(CPU)
    spectrum = torch.nn.functional.normalize(torch.randn(1, 2048))

    def plain():
        return stage.synthesise(threshold(stage.analyse(spectrum)))

    def tuned():
        bits = threshold(workspace.run(model.encoders[0], spectrum.T))
        return workspace.run(model.decoders[0], bits)

    with streaming_mode(CPU):
        step = plain if path == "plain" else tuned
        assert benchmark.pedantic(step, rounds=200, warmup_rounds=20).isfinite().all()
