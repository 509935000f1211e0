"""Signals on which other neural codecs are known to fail, at each model's default bitrate."""

import numpy as np
import pytest
import scipy.signal
from support import decode, encode, noise, power_db, recording, snr_db, through, tone

import streamcodec as sc

pytestmark = pytest.mark.parametrize("model", ["standard", "lowdelay"])

SECONDS = np.arange(48_000)[:, None] / 48_000
STEADY = slice(9600, -4800)
TONAL = {
    "whistle": 0.5 * np.sin(2 * np.pi * 2000 * SECONDS + 20 * np.sin(2 * np.pi * 6 * SECONDS)),
    "two tones": tone(697, level=0.3) + tone(1209, level=0.3),
    "20 Hz": tone(20, level=1),
    "5 kHz": tone(5000, level=1),
    "sweep": 0.5 * scipy.signal.chirp(SECONDS, 20, 1, 20_000, "logarithmic"),
    "DC": np.full((48_000, 1), -1.0),
}
HARSH = {
    "square": scipy.signal.square(2 * np.pi * 100 * SECONDS),
    "clipped": (8 * recording(1)).clip(-1, 1),
    "offset": 0.4 + 0.5 * recording(1),
}


def levels_db(audio):
    """Of each 50 ms."""
    return np.array([power_db(part) for part in audio[STEADY].reshape(-1, 2400)])


@pytest.mark.parametrize("name", TONAL)
def test_tones_do_not_turn_to_noise(model, name):
    audio = TONAL[name]
    decoded = through(audio, model=model)
    assert (levels_db(audio) - levels_db(audio - decoded)).min() > 20
    assert np.abs(decoded).max() < 1.5 * np.abs(audio).max()


def test_a_high_tone_does_not_turn_to_noise(model):
    audio = tone(12_000, 0.5)
    assert snr_db(audio[STEADY], through(audio, model=model)[STEADY]) > 20


@pytest.mark.parametrize("name", HARSH)
def test_harsh_signals_keep_their_shape_and_their_level(model, name):
    audio = HARSH[name]
    decoded = through(audio, model=model)
    assert snr_db(audio, decoded) > 14
    assert np.abs(levels_db(decoded) - levels_db(audio)).max() < 1
    assert abs(decoded.mean() - audio.mean()) < 0.01


def test_impulses_keep_their_place_and_their_energy(model):
    audio = np.zeros((8, 5003, 1))  # each falls elsewhere in its hop
    audio[:, 2500] = 0.9
    decoded = through(audio.reshape(-1, 1), model=model).reshape(audio.shape)
    for click, heard in zip(audio, decoded, strict=True):
        assert np.abs(heard).argmax() == 2500
        assert power_db(heard[2400:2600]) == pytest.approx(power_db(click[2400:2600]), abs=1.5)


@pytest.mark.parametrize("floor", [0, 1e-4])
def test_a_pause_between_loud_passages_stays_quiet_and_upsets_no_level(model, floor):
    audio = noise(1.5, 1, 0.3)
    audio[24_000:48_000] = noise(0.5, 1, floor)
    decoded = through(audio, model=model, chained=True)
    assert power_db(decoded[26_400:45_600]) < power_db(audio[26_400:45_600]) + 3
    for loud in slice(21_600, 24_000), slice(48_000, 50_400), slice(50_400, None):
        assert power_db(decoded[loud]) == pytest.approx(power_db(audio[loud]), abs=1.5)


def test_no_signal_lifts_the_bitrate_above_its_label(model):
    signals = *TONAL.values(), *HARSH.values(), noise(1, 1, 0.5)
    audio = np.concatenate([signal[:19_200] for signal in signals])
    bitrate = {"standard": 12_000, "lowdelay": 32_000}[model]  # the least, where it is hardest
    _, packets = encode(audio, model=model, bitrate=bitrate)
    assert (
        sum(len(packet.payload) for packet in packets) * 8 < (4 + 0.3) * bitrate
    )  # 0.3 s may be owed


def test_long_audio_has_no_seam_where_its_runs_and_blocks_meet(model, monkeypatch):
    monkeypatch.setattr("streamcodec.codec.hops._RUN_S", 1)
    audio, encoder = tone(441, 3), sc.Encoder(model=model, chained=True)
    packets = [p for block in np.split(audio, [110_001]) for p in encoder.encode_many(block)]
    error = audio - decode(encoder.info, packets + encoder.flush())
    assert np.abs(error[STEADY]).max() < 0.02


def test_an_arrays_type_and_memory_layout_change_nothing(model):
    whole = np.rint(recording(0.1, 2) * 32767).astype(np.int16)
    expected = encode(whole / 32768, model=model)
    twins = whole.astype(np.int32) << 16, whole.astype(">i2"), np.ascontiguousarray(whole.T).T
    for twin in twins:
        assert encode(twin, model=model) == expected
