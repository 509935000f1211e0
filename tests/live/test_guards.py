import numpy as np
import pytest
import scipy.signal
from support import noise, power_db, recording, tone

import streamcodec as sc
from streamcodec.live.howl import HowlGuard
from streamcodec.live.level import Level, SilenceWatch
from streamcodec.net.budget import time_encoding


@pytest.mark.parametrize("loop_db", [1.5, 6, 15])
@pytest.mark.parametrize("delay_hops", [3, 7])
def test_a_howling_room_is_turned_down_until_it_stops(loop_db, delay_hops):
    b, a = scipy.signal.iirpeak(1500, 4, 48_000)
    guard, state, heard = HowlGuard(48_000), np.zeros(2), []
    played = [np.zeros(1024)] * delay_hops
    for block in np.split(noise(25.6, 1, 0.002), 1200):
        echo, state = scipy.signal.lfilter(b * 10 ** (loop_db / 20), a, played.pop(0), zi=state)
        heard.append(guard.process((block + echo[:, None]).clip(-1, 1).astype(np.float32)))
        played.append(heard[-1][:, 0])
    assert guard.gain_db < -loop_db
    assert power_db(np.concatenate(heard[-200:])) < -35


@pytest.mark.parametrize("audio", [recording(12), tone(1000, 12, 0.9), noise(12, 1, 0.2)])
def test_music_and_steady_sounds_pass_untouched(audio):
    guard = HowlGuard(48_000)
    assert np.array_equal(np.concatenate([guard.process(b) for b in np.split(audio, 600)]), audio)


def test_a_swelling_note_keeps_its_level_afterwards():
    audio = tone(800, 6, 0.8) * np.minimum(10 ** (np.arange(288_000) / 24_000 - 3), 1)[:, None]
    guard = HowlGuard(48_000)
    passed = np.concatenate([guard.process(block) for block in np.split(audio, 300)])
    assert np.array_equal(passed[-96_000:], audio[-96_000:])


def test_gain_and_mute_glide():
    level, block = Level(gain_db=-6), np.ones((1000, 1), np.float32)
    first = level.apply(block)
    level.muted = True
    audio = np.concatenate((first, level.apply(block), level.apply(block)))[:, 0]
    assert (audio[0], audio[-1]) == (pytest.approx(0.501, abs=1e-3), 0)
    assert np.abs(np.diff(audio)).max() < 1e-3


def test_a_silent_mic_is_reported_once(caplog):
    watch = SilenceWatch(48_000, "USB")
    for block in np.split(np.concatenate((noise(5, 1, 0.001), np.zeros((480_000, 1)))), 150):
        watch.listen(block)
    assert caplog.text.count("'USB' is silent") == 1


def test_a_model_too_slow_for_the_machine_is_refused_with_what_would_work():
    encoder, ticks = sc.Encoder(48_000, 2, "thesis-low"), iter(np.arange(99) * 0.03)
    with pytest.raises(
        sc.RealTimeError, match=r"takes 30.0 ms.*at most 1 channel.*--model standard"
    ):
        time_encoding(encoder.info, encoder.model, None, lambda: next(ticks))


def test_a_few_slow_hops_at_the_start_do_not_count_against_the_machine():
    encoder, hops_s = sc.Encoder(), (0.5, 0.03, 0.001, 0.04, 0.002, 0.03)
    clock = iter([reading for hop_s in hops_s for reading in (0, hop_s)]).__next__
    assert time_encoding(encoder.info, encoder.model, None, clock) == 0.002
