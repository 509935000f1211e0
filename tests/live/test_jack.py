"""The commands as separate processes, between virtual devices on a real JACK server."""

import signal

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

# The command, with a signal that stalls its Python while its audio callback runs on.
STALLABLE = (
    "import signal, time, streamcodec.cli as cli; "
    "signal.signal(signal.SIGUSR1, lambda *_: time.sleep(0.5)); exit(cli.main())"
)


def about(latency_ms):
    """Where its graph has a loop, JACK adds up to two periods that no port reports."""
    return pytest.approx(latency_ms + 5.3, abs=9)


def delay_ms(room, source=None):
    """Of the first half second that comes through well: a busy machine may spoil some."""
    wait_for(lambda: room.listen(0.2)[1].any())
    room.listen(1.5)
    for _ in range(20):
        said, heard = room.listen(1, source)
        lag, likeness = lag_and_likeness(said[:24_000], heard)
        if likeness > 0.9:
            return lag / 48
    pytest.fail("the speaker does not play what the mic heard")


@pytest.mark.parametrize(
    ("scheme", "model"), [("udp", "standard"), ("tcp", "standard"), ("udp", "lowdelay")]
)
def test_mic_to_speaker_at_the_set_delay_and_again_after_an_underrun(jack_server, scheme, model):
    room, url = jack_server.room("room", MIC_AUDIO), free_url(scheme)
    env = jack_server.env | {"STREAMCODEC_KEY": "open sesame"}
    options = "--speaker", "room", "--latency", 200, "--json"
    with (
        Process("-c", STALLABLE, "receive", url, *options, env=env, script=True) as receiver,
        Process("send", url, "--mic", "room", "--model", model, env=env) as sender,
    ):
        assert delay_ms(room) == about(200)
        receiver.process.send_signal(signal.SIGUSR1)
        assert delay_ms(room) == about(200)
        sender.finish(interrupt=True)
        receiver.finish(interrupt=True)
        assert receiver.reports[-1]["received"]["underruns"] >= 1


def test_loopback_reports_the_latency_that_is_heard(jack_server):
    room = jack_server.room("room", MIC_AUDIO)
    options = "--mic", "room", "--speaker", "room", "--latency", 150, "--gain", -6, "--json"
    with Process("loopback", *options, env=jack_server.env) as loop:
        assert delay_ms(room) == about(loop.reports[-1]["received"]["latency_ms"])
        said, heard = room.listen(4)
        assert heard.std() / said.std() == pytest.approx(0.5, rel=0.15)
        loop.finish(interrupt=True)


@pytest.mark.parametrize("scheme", ["udp", "tcp"])
def test_a_call_carries_each_side_to_the_other(jack_server, scheme):
    rooms = [
        jack_server.room(name, mic)
        for name, mic in (("here", MIC_AUDIO), ("yonder", MIC_AUDIO[::-1]))
    ]
    url, env = free_url(scheme), jack_server.env | {"STREAMCODEC_KEY": "open sesame"}
    with (
        Process(
            "call", url, "--mic", "here", "--speaker", "here", "--latency", 150, env=env
        ) as caller,
        Process(
            "call", url, "--listen", "--mic", "yonder", "--speaker", "yonder", env=env
        ) as listener,
    ):
        assert delay_ms(rooms[0], rooms[1]) == about(150)
        assert 50 < delay_ms(rooms[1], rooms[0]) < 400
        caller.finish(interrupt=True)
        listener.finish(interrupt=True)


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
        Process("send", url, "--input", tmp_path / "in.wav"),
    ):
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


def test_a_device_that_goes_away_ends_the_command_with_a_message(jack_server):
    with Process("loopback", "--mic", "system", "--speaker", "system", env=jack_server.env) as loop:
        loop.says("is silent")
        jack_server.process.terminate()
        loop.fails_with("was it unplugged?")
