"""The installed plugins in real hosts: lv2apply, ffmpeg, sox, and jalv on a JACK server."""

import contextlib
import os
import signal
import subprocess

import numpy as np
import pytest
import soundfile
from host.rig import (
    LATENCY,
    aligned,
    delayed,
    expected,
    need,
    servers,
    shared_memory,
    state,
    workers,
)
from numpy.testing import assert_allclose, assert_array_equal
from support import MIC_AUDIO, Process, free_url, lag_and_likeness, recording, wait_for

pytestmark = pytest.mark.usefixtures("installed")


@pytest.fixture
def render(tmp_path):
    def render(audio, rate, command):
        """`command` reads in.wav and writes out.wav, and has nothing to complain of."""
        need(command[0])
        soundfile.write(tmp_path / "in.wav", audio, rate, "FLOAT")
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        assert "streamcodec" not in done.stderr
        return soundfile.read(tmp_path / "out.wav", dtype="float32", always_2d=True)[0]

    return render


def test_lv2apply_which_runs_a_frame_at_a_time(render):
    audio, command = recording(0.6, 2, 44_100), "lv2apply -i in.wav -o out.wav -c bitrate 64"
    heard = render(audio, 44_100, [*command.split(), "urn:streamcodec:codec-stereo"])
    assert_array_equal(heard, expected(audio, 44_100, bitrate=64_000))


def test_ffmpeg_with_four_lv2_instances_in_a_row(render):
    audio = wanted = recording(0.6)
    chain = ",".join([r"lv2=p=urn\\:streamcodec\\:codec-mono"] * 4)
    command = f"ffmpeg -v warning -i in.wav -af {chain} -c:a pcm_f32le out.wav"
    for _ in range(4):
        wanted = expected(wanted)
    assert_array_equal(render(audio, 48_000, command.split()), wanted)


def test_ffmpeg_removes_the_ladspa_latency_at_96_khz(render):
    audio, effect = recording(0.5, 2, 96_000), "ladspa=streamcodec:codec-stereo:c=96|10:latency=1"
    command = f"ffmpeg -v warning -i in.wav -af {effect} -c:a pcm_f32le out.wav"
    heard = render(audio, 96_000, command.split())
    assert_array_equal(heard, aligned(audio, 96_000, bitrate=96_000, loss_percent=10))


def test_sox_removes_the_ladspa_latency(render):
    audio = recording(0.6) / 2
    command = "sox in.wav out.wav ladspa -l streamcodec.so codec-mono"
    heard = render(audio, 48_000, command.split())
    assert_allclose(heard, aligned(audio, 48_000), rtol=0, atol=2**-23)  # sox works in integers


class Jalv:
    """One plugin, live."""

    def __init__(self, server, folder, name, uri):
        need("jalv")
        self._log = folder / f"{name}.log"
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                ["stdbuf", "-oL", "jalv", "-x", "-n", name, uri],
                stdin=subprocess.PIPE,
                bufsize=0,
                stdout=log,
                stderr=log,
                env=os.environ | server.env,
            )

    def shows(self, text):
        def is_listed():
            assert self.process.poll() is None, self._log.read_text()
            self.process.stdin.write(b"monitors\n")
            return text in self._log.read_text()

        wait_for(is_listed)

    def close(self):
        self.process.stdin.close()
        self.process.terminate()
        try:
            self.process.wait(20)
        finally:
            self.process.kill()


@contextlib.contextmanager
def client(server, name):
    import jack

    with contextlib.closing(jack.Client(name, servername=server.name, no_start_server=True)) as it:
        yield it


def connect(server, source, target):
    import jack

    def connected():
        with contextlib.suppress(jack.JackError):  # until both clients are active
            patchbay.connect(source, target)
            return True

    with client(server, "patchbay") as patchbay:
        wait_for(connected)


def play_through(server, jalv, audio):
    """All that the plugin has had as input, which ends with `audio`, and its output."""
    [path] = shared_memory(jalv.process.pid)
    # Where hops begin depends on when jalv started, which only the plugin's own count tells.
    position = np.memmap(path, np.uint64, "r", shape=1)
    start, outputs = None, {}

    def give(frames):
        part = audio[:0] if start is None else audio[max(int(position[0]) - start, 0) :]
        part = part[: frames if start is not None and position[0] >= start else 0, 0]
        out.get_array()[:] = np.pad(part, (0, frames - len(part)))

    def take(frames):
        outputs[int(position[0]) - frames] = into.get_array().copy()

    with client(server, "source") as source, client(server, "sink") as sink:
        out, into = source.outports.register("out"), sink.inports.register("in")
        for each, callback in (source, give), (sink, take):
            each.set_process_callback(callback)
            each.activate()
        connect(server, "source:out", "codec:in")
        connect(server, "codec:out", "sink:in")
        start = int(position[0]) + 16 * source.blocksize
        wait_for(lambda: position[0] > start + len(audio) + 8192)
    heard = np.zeros((int(position[0]) + 8192, 1), np.float32)
    for at, block in outputs.items():
        heard[at : at + len(block), 0] = block
    return np.pad(audio, ((start, 0), (0, 0))), heard[: start + len(audio)]


def test_jalv_plays_the_codec_outlives_its_worker_and_leaves_nothing(jack_server, tmp_path):
    with contextlib.closing(
        Jalv(jack_server, tmp_path, "codec", "urn:streamcodec:codec-mono")
    ) as jalv:
        jalv.shows("status = 0")
        given, heard = play_through(jack_server, jalv, recording(0.8))
        coded, dry = (heard == expected(given))[-30_000:], (heard == delayed(given, LATENCY))
        assert (coded | dry[-30_000:]).all()
        assert coded.mean() > 0.5  # on a busy machine the worker may be late for the rest
        env = os.environ | jack_server.env
        ports = subprocess.check_output(["jack_lsp", "-l", "codec:out"], env=env, text=True)
        assert f"[ {LATENCY} {LATENCY} ]" in ports

        host = jalv.process.pid
        [first] = workers(host)
        os.kill(first, signal.SIGKILL)
        jalv.shows("status = 3")
        [second] = wait_for(lambda: workers(host) - {first})
        [server] = servers(host)
        os.kill(second, signal.SIGSTOP)
        jalv.process.kill()
        wait_for(lambda: state(second) == state(server) == "Z")


def test_send_in_jalv_reaches_the_receive_command(jack_server, tmp_path, config):
    url, output = free_url(), tmp_path / "heard.wav"
    config.write_text(f'[send.studio]\nurl = "{url}"\nkey = "open sesame"\n')
    jack_server.room("room", MIC_AUDIO)
    options = "--output", output, "--json"
    with Process("receive", url, *options, env={"STREAMCODEC_KEY": "open sesame"}) as receiver:
        uri = "urn:streamcodec:send-mono:studio"
        with contextlib.closing(Jalv(jack_server, tmp_path, "send", uri)) as jalv:
            connect(jack_server, "room:mic", "send:in")
            receiver.says("receiving standard")
            jack_server.room("clock", MIC_AUDIO).listen(1)
        assert jalv.process.returncode == 0
        receiver.finish()  # removing the plugin ends the stream
    heard = soundfile.read(output)[0]
    assert len(heard) > 40_000
    loop = np.tile(MIC_AUDIO, (2, 1))
    assert max(lag_and_likeness(p, loop)[1] for p in np.split(heard[-40_000:], 4)) > 0.95


def test_the_send_command_reaches_receive_in_jalv(jack_server, tmp_path, config):
    url, source = free_url("tcp"), tmp_path / "source.wav"
    config.write_text(f'[receive.default]\nurl = "{url}"\nkey_file = "key"\nlatency_ms = 300\n')
    config.with_name("key").write_text("open sesame\n")
    soundfile.write(source, np.tile(MIC_AUDIO, (15, 1)), 48_000)
    room, loop = jack_server.room("room", MIC_AUDIO), np.tile(MIC_AUDIO, (2, 1))
    with (
        Process("send", url, "--input", source, env={"STREAMCODEC_KEY": "open sesame"}) as sender,
        contextlib.closing(Jalv(jack_server, tmp_path, "receive", "urn:streamcodec:receive-mono")),
    ):
        connect(jack_server, "receive:out", "room:speaker")
        wait_for(lambda: lag_and_likeness(room.listen(0.2)[1], loop)[1] > 0.9)
        sender.finish(interrupt=True)
