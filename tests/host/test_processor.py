"""CodecProcessor, as a Python host uses it."""

import runpy

import numpy as np
import pytest
import soundfile
from host.rig import blocks, delayed, missing
from support import (
    MIC_AUDIO,
    ROOT,
    Process,
    lag_and_likeness,
    recording,
    snr_db,
    through,
    tone,
    wait_for,
)

import streamcodec as sc
from streamcodec.host import CodecProcessor


def prepared(rate=48_000, channels=1, **options):
    processor = CodecProcessor(**options)
    processor.prepare(rate, channels, 8192)
    return processor


def run(processor, audio, sizes=(512,)):
    parts = [(len(block), processor.process(block)) for block in blocks(audio, sizes)]
    assert all(len(part) == frames and part.dtype == np.float32 for frames, part in parts)
    return np.concatenate([part for _, part in parts])


@pytest.mark.parametrize(
    ("model", "rate", "channels"),
    [
        ("standard", 48_000, 1),
        ("standard", 44_100, 2),
        ("standard", 96_000, 2),
        ("standard", 8_000, 3),
        ("standard", 37_800, 1),
        ("lowdelay", 48_000, 1),
    ],
)
def test_any_blocks_give_the_decoded_audio_after_exactly_the_latency(model, rate, channels):
    audio, processor = recording(0.3, channels, rate), prepared(rate, channels, model=model)
    wanted = delayed(through(audio, rate, model=model), processor.latency)
    for sizes in [1, 0, 7, 1000, 64, 2049], [8192]:
        np.testing.assert_array_equal(run(processor, audio, sizes), wanted)
        processor.reset()


def test_the_latency_is_the_codecs_own_delay():
    assert prepared().latency == prepared(44_100).latency == 2048
    assert prepared(model="lowdelay").latency == 512


def test_bypass_is_the_input_at_the_same_latency():
    audio, processor = recording(0.2, 2), prepared(channels=2, bypass=True)
    np.testing.assert_array_equal(run(processor, audio), delayed(audio, processor.latency))


@pytest.mark.parametrize(
    ("control", "values"),
    [("bypass", [True, False]), ("bitrate", [12_000, 256_000]), ("loss_percent", [100, 0])],
)
def test_a_control_acts_without_a_click(control, values):
    audio, processor, parts = tone(220, 1), prepared(bitrate=64_000), []
    for part, value in zip(np.split(audio, 4), [None, *values, None], strict=True):
        if value is not None:
            setattr(processor, control, value)
        parts.append(run(processor, part))
    heard, untouched = np.concatenate(parts), run(prepared(bitrate=64_000), audio)
    np.testing.assert_array_equal(heard[:12_000], untouched[:12_000])
    assert not np.array_equal(heard[16_000:24_000], untouched[16_000:24_000])
    steps = np.abs(np.diff(heard[6000:, 0]))
    assert steps.max() < 2 * np.abs(np.diff(audio[:, 0])).max()


def test_bypass_fades_even_from_audio_that_is_all_lost():
    audio, processor = np.full((12_000, 1), 0.5, np.float32), prepared(loss_percent=100)
    before = run(processor, audio)
    processor.bypass = True
    heard = np.concatenate([before, run(processor, audio)])[:, 0]
    assert (heard[11_000], heard[-1]) == (pytest.approx(0, abs=1e-4), 0.5)
    assert np.abs(np.diff(heard)).max() < 0.002


def test_the_same_packets_are_lost_after_a_reset_and_others_with_another_seed():
    audio, processor = recording(0.4), prepared(loss_percent=30)
    first = run(processor, audio)
    processor.reset()
    np.testing.assert_array_equal(run(processor, audio, [100]), first)
    assert not np.array_equal(run(prepared(loss_percent=30, seed=1), audio), first)


def test_a_hot_or_broken_mix_does_not_stop_the_audio(caplog):
    audio = recording(0.5)
    audio[3000:3004, 0] = np.nan, np.inf, -np.inf, 50
    heard = run(prepared(), audio)
    assert np.isfinite(heard).all()
    assert snr_db(delayed(audio, 2048)[12_000:], heard[12_000:]) > 10
    assert caplog.text.count("is clipped") == 1


def test_flat_mono_doubles_and_integers_are_taken():
    whole = np.round(recording(0.1) * 32768).astype(np.int16)
    wanted = prepared().process(whole / np.float32(32768))
    np.testing.assert_array_equal(prepared().process(whole), wanted)
    np.testing.assert_array_equal(prepared().process(whole[:, 0] / 32768), wanted[:, 0])


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: CodecProcessor().process(np.zeros((8, 1))), "call prepare"),
        (lambda: CodecProcessor().prepare(48_000, 1, 0), "longest block"),
        (lambda: CodecProcessor().prepare(384_000, 1), "sample rate"),
        (lambda: CodecProcessor(loss_percent=float("nan")), "outside 0 to 100"),
        (lambda: prepared(channels=2).process(np.zeros((2, 64))), r"shape \(frames, 2\)"),
        (lambda: prepared(channels=2).process(np.zeros(64)), r"shape \(frames, 2\)"),
        (lambda: setattr(prepared(), "bitrate", 48), "bits a second"),
    ],
)
def test_misuse_is_named(misuse, message):
    with pytest.raises(sc.InputError, match=message):
        misuse()


def test_the_pedalboard_example_keeps_length_and_alignment(tmp_path, monkeypatch):
    try:
        import pedalboard  # noqa: F401
    except ImportError:
        missing("pedalboard, from the dev extra")
    audio, source, target = recording(0.5, 2), tmp_path / "in.wav", tmp_path / "out.wav"
    soundfile.write(source, audio, 48_000)
    monkeypatch.setattr("sys.argv", ["example", str(source), str(target)])
    runpy.run_path(str(ROOT / "examples/between_pedalboards.py"))
    heard = soundfile.read(target)[0]
    assert heard.shape == audio.shape
    lag, likeness = lag_and_likeness(audio[:, 0], heard[:, 0])
    assert abs(lag) <= 2
    assert likeness > 0.8


def test_the_sounddevice_example_plays_the_mic(jack_server):
    room = jack_server.room("room", MIC_AUDIO)

    def comes_through():
        said, heard = room.listen(0.5)
        return lag_and_likeness(said[:12_000], heard)[1] > 0.9

    with Process(ROOT / "examples/live_effect.py", "room", env=jack_server.env, script=True) as app:
        wait_for(lambda: app.process.poll() is not None or comes_through())
        app.finish(interrupt=True)
        assert "42.7 ms" in app.stdout
