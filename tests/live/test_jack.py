"""The commands as separate processes, between virtual devices on a real JACK server."""

import signal
import time
from threading import Event

import numpy as np
import pytest
import soundfile
from support import (
    MIC_AUDIO,
    ROOT,
    JackServer,
    Process,
    free_url,
    lag_and_likeness,
    recording,
    wait_for,
)

import streamcodec as sc
from streamcodec.live.level import Level
from streamcodec.live.sources import open_source
from streamcodec.live.streaming import send

# The command, with a signal that stalls its Python while its audio callback runs on.
STALLABLE = (
    "import signal, time, streamcodec.cli as cli; "
    "signal.signal(signal.SIGUSR1, lambda *_: time.sleep(0.5)); exit(cli.main())"
)


def about(latency_ms):
    """Where its graph has a loop, JACK adds a period that no port reports."""
    return pytest.approx(latency_ms + 2.7, abs=7)


def assert_delay(room, expected_ms, source=None):
    """A busy machine spoils some stretches and makes JACK's clock slip, so one must be right."""
    wait_for(lambda: room.listen(0.05)[1].any())
    delays_ms, deadline = [], time.monotonic() + 45
    while expected_ms not in delays_ms:
        assert time.monotonic() < deadline, f"expected {expected_ms} ms, heard {delays_ms}"
        said, heard = room.listen(0.7, source)
        lag, likeness = lag_and_likeness(said[:12_000], heard)
        delays_ms += [lag / 48] * int(likeness > 0.9)


def interrupt(*processes):
    for each in processes:
        each.process.send_signal(signal.SIGINT)
    for each in processes:
        each.finish()


def latest(process, figure):
    return wait_for(lambda: process.reports)[-1]["received"][figure]


@pytest.mark.parametrize(("scheme", "model"), [("tcp", "standard"), ("udp", "lowdelay")])
def test_mic_to_speaker_at_the_set_delay_and_again_after_an_underrun(jack_server, scheme, model):
    room, url = jack_server.room("room", MIC_AUDIO), free_url(scheme)
    env = jack_server.env | {"STREAMCODEC_KEY": "open sesame"}
    options = "--speaker", "room", "--latency", 200, "--json"
    with (
        Process("-c", STALLABLE, "receive", url, *options, env=env, script=True) as receiver,
        Process("send", url, "--mic", "room", "--model", model, env=env) as sender,
    ):
        assert_delay(room, about(200))
        underruns = latest(receiver, "underruns")
        receiver.process.send_signal(signal.SIGUSR1)
        wait_for(lambda: latest(receiver, "underruns") > underruns)
        assert_delay(room, about(200))
        interrupt(sender, receiver)


def test_loopback_reports_the_latency_that_is_heard_and_then_a_device_that_goes_away(jack_server):
    room = jack_server.room("room", MIC_AUDIO)
    options = "--mic", "room", "--speaker", "room", "--latency", 150, "--gain", -6, "--json"
    with Process("loopback", *options, env=jack_server.env) as loop:
        assert_delay(room, about(150))
        wait_for(lambda: latest(loop, "latency_ms") == pytest.approx(150, abs=2))

        def gain():
            said, heard = room.listen(0.6)
            return heard[7200:].std() / said[:-7200].std()

        wait_for(lambda: gain() == pytest.approx(0.5, rel=0.15))
        jack_server.process.terminate()
        loop.fails_with("was it unplugged?")


def test_a_call_carries_each_side_to_the_other(jack_server):
    here, yonder = jack_server.room("here", MIC_AUDIO), jack_server.room("yonder", MIC_AUDIO[::-1])
    call, env = ("call", free_url()), jack_server.env | {"STREAMCODEC_KEY": "open sesame"}
    with (
        Process(*call, "--mic", "here", "--speaker", "here", "--latency", 150, env=env) as caller,
        Process(*call, "--listen", "--mic", "yonder", "--speaker", "yonder", env=env) as listener,
    ):
        assert_delay(here, about(150), yonder)
        assert_delay(yonder, pytest.approx(225, abs=175), here)
        interrupt(caller, listener)


def test_a_file_is_played_on_a_device_of_another_rate(tmp_path):
    soundfile.write(tmp_path / "in.wav", recording(3, 2, 32_000), 32_000)
    url = free_url()
    with JackServer(44_100) as server:
        room = server.room("room", MIC_AUDIO)
        with (
            Process("receive", url, "--speaker", "room", "--latency", 200, env=server.env),
            Process("send", url, "--input", tmp_path / "in.wav", "--input-channels", 2) as sender,
        ):
            wait_for(lambda: room.listen(0.05)[1].any())
            heard = room.listen(2.5)[1]
            sender.finish()
    played = recording(3, 2, 44_100)[:, 1]
    assert max(lag_and_likeness(part, played)[1] for part in np.split(heard, 10)) > 0.9


def test_the_demo_and_the_example_play_on_the_speaker(jack_server, tmp_path):
    room, url = jack_server.room("room", MIC_AUDIO), free_url()
    with Process("demo", "--speaker", "room", "--json", env=jack_server.env) as demo:
        wait_for(lambda: room.listen(0.2)[1].any())
        demo.finish()
        assert demo.reports[0]["played_after_ms"] > 46
    soundfile.write(tmp_path / "in.wav", recording(1), 48_000)
    with (
        Process(ROOT / "examples/play_stream.py", url, env=jack_server.env, script=True) as player,
        open_source(tmp_path / "in.wav", None, None) as source,
    ):
        with sc.Sender(url) as sender:
            assert sender.wait(45), player.stderr
            send(source, sender, Level(), Event())
        player.finish()
        assert int(player.stdout.split()[0]) > 20


def test_devices_are_listed_and_a_missing_one_is_named(jack_server):
    jack_server.room("room", MIC_AUDIO)
    with (
        Process("devices", env=jack_server.env) as devices,
        Process("receive", free_url(), "--speaker", "attic", env=jack_server.env) as receiver,
    ):
        devices.finish()
        assert "room (JACK Audio Connection Kit): 1 in, 1 out, 48000 Hz" in devices.stdout
        receiver.fails_with("cannot use the speaker 'attic'")
