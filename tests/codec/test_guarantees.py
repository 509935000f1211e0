"""The six guarantees. The fourth is in tests/models/test_exactness.py."""

import gc
import itertools
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from support import DESIGNS, MODELS, decode, encode, lag_and_likeness, power_db, recording

import streamcodec as sc


@pytest.mark.parametrize(
    ("model", "rate"), [("standard", 48_000), ("lowdelay", 16_000), ("thesis-low", 88_200)]
)
@settings(max_examples=6)
@given(sizes=st.lists(st.integers(0, 3000), min_size=1, max_size=6).filter(lambda s: sum(s) > 30))
def test_block_sizes_never_change_the_packets(model, rate, sizes):
    audio = recording(0.15, 2, rate)
    encoder, packets, start = sc.Encoder(rate, 2, model, chained=True), [], 0
    for size in itertools.cycle(sizes):
        packets += encoder.encode(audio[start : start + size])
        if (start := start + size) >= len(audio):
            break
    assert packets + encoder.flush() == encode(audio, rate, model=model, chained=True)[1]


@pytest.mark.parametrize("model", DESIGNS)
@pytest.mark.parametrize(
    ("rate", "channels"),
    [(8000, 1), (22_050, 3), (44_100, 2), (48_000, 8), (47_999, 1), (192_000, 1)],
)
def test_a_file_keeps_its_length_rate_channels_and_place(tmp_path, model, rate, channels):
    audio = recording(0.21, channels, rate)
    soundfile.write(tmp_path / "in.wav", audio, rate, "FLOAT")
    sc.encode_file(tmp_path / "in.wav", tmp_path / "a.stc", model)
    sc.decode_file(tmp_path / "a.stc", tmp_path / "out.wav")
    decoded, decoded_rate = soundfile.read(tmp_path / "out.wav", always_2d=True)
    assert (decoded.shape, decoded_rate) == (audio.shape, rate)
    for own, other in zip(audio.T, decoded.T, strict=True):
        lag, likeness = lag_and_likeness(own, other)
        assert lag == 0
        assert likeness > 0.95


@given(st.integers(8000, 192_000), st.integers(0, 3000), st.sampled_from(["standard", "lowdelay"]))
def test_any_length_at_any_rate_comes_back(rate, frames, model):
    assert len(decode(*encode(np.zeros((frames, 1)), rate, model=model))) == frames


@pytest.mark.parametrize(("model", "hops"), [("standard", 400), ("thesis-low", 60)])
def test_a_stream_does_not_grow_in_memory(model, hops):
    encoder = sc.Encoder(32_000, 1, model, chained=True)
    decoder, block = sc.Decoder(encoder.info), recording(0.022, 1, 32_000)

    def held_after_more():
        for _ in range(hops):
            for packet in encoder.encode(block):
                decoder.decode(packet)
        gc.collect()
        sys._clear_type_cache()  # it has room for 4096 of the names that numba looks up
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        first, second = held_after_more(), held_after_more()
    finally:
        tracemalloc.stop()
    assert second - first < 8000  # less than the payloads of those hops


def test_a_long_file_needs_no_more_memory_than_a_short_one(tmp_path, monkeypatch):
    for limit in "_ENCODED_SAMPLES", "_DECODED_SAMPLES":  # a second at a time, not a minute
        monkeypatch.setattr(f"streamcodec.codec.files.{limit}", 48_000)

    def peak(seconds):
        soundfile.write(tmp_path / "in.wav", recording(seconds), 48_000)
        tracemalloc.start()
        try:
            sc.encode_file(tmp_path / "in.wav", tmp_path / "a.stc", bitrate=256_000)
            sc.decode_file(tmp_path / "a.stc", tmp_path / "out.wav")
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)
    assert peak(16) < peak(6) + 200_000


@pytest.mark.parametrize("model", DESIGNS)
def test_reported_bitrates_are_counted_from_the_bytes(tmp_path, model):
    audio = recording(0.5)
    soundfile.write(tmp_path / "in.wav", audio, 48_000, "FLOAT")
    summary = sc.encode_file(tmp_path / "in.wav", tmp_path / "a.stc", model)
    _, packets = encode(audio, model=model, chained=True)
    assert summary.payload_kbps == pytest.approx(sum(len(p.payload) for p in packets) * 8 / 500)
    assert all(len(p.to_bytes()) <= len(p.payload) + 10 for p in packets)


@pytest.mark.parametrize("model", MODELS)
def test_damaged_payloads_never_give_nan_or_a_blast(model):
    rng, audio = np.random.default_rng(0), recording(0.4, 2) * np.float32(0.05)
    info, packets = encode(audio, model=model)
    loudest = max(power_db(hop) for hop in np.array_split(audio, len(packets)))
    decoder = sc.Decoder(info)
    for trial in range(300 if "thesis" in model else 2000):
        packet = packets[trial % (len(packets) - 1)]
        data = bytearray(packet.payload)
        if trial % 4 == 0:
            data = rng.bytes(rng.integers(1, 2 * len(data) + 2))
        elif trial % 4 == 1:
            data = data[: rng.integers(len(data) + 1)]
        elif data:
            place = rng.integers(min(len(data), 4) if trial % 4 == 2 else len(data))
            data[place] ^= 1 << rng.integers(8)
        hop = decoder.decode(replace(packet, payload=bytes(data)))
        assert hop.shape == (info.hop, 2)
        assert power_db(hop) < loudest + 10
    assert decoder.concealed > 0.9 * trial
