"""The installed plugins in real hosts: lv2apply, ffmpeg, sox, and jalv on a JACK server."""

import contextlib
import math
import os
import signal
import subprocess
import sys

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


def lv2(label):
    """As an ffmpeg filter."""
    return "lv2=p=" + f"urn:streamcodec:{label}".replace(":", r"\\:")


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


def test_ffmpeg_with_four_instances_in_a_row(render):
    audio = wanted = recording(0.6)
    chain = ",".join(["ladspa=streamcodec:codec-mono"] * 4)
    command = f"ffmpeg -v warning -i in.wav -af {chain} -c:a pcm_f32le out.wav"
    for _ in range(4):
        wanted = expected(wanted)
    assert_array_equal(render(audio, 48_000, command.split()), wanted)


def test_sox_removes_the_latency_at_96_khz(render):
    audio = np.round(recording(0.5, 2, 96_000) * 2**14) / 2**15  # sox works in integers
    command = "sox --buffer 16384 in.wav out.wav ladspa -l streamcodec.so codec-stereo 96 10"
    wanted = aligned(audio, 96_000, bitrate=96_000, loss_percent=10)
    assert_allclose(render(audio, 96_000, command.split()), wanted, rtol=0, atol=2**-23)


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


def play_through(server, jalv, audio):
    """All that the plugin has had as input, which ends with `audio`, and its output."""
    [path] = shared_memory(jalv.process.pid)
    start, outputs = math.inf, {}

    def position():
        """Where hops begin depends on when jalv started, which only the plugin's count tells."""
        return int.from_bytes(os.pread(memory.fileno(), 8, 0), sys.byteorder)

    def give(frames):
        part = audio[position() - start :][:frames, 0] if position() >= start else []
        out.get_array()[:] = np.pad(part, (0, frames - len(part)))

    def take(frames):
        outputs[position() - frames] = into.get_array().copy()

    with (
        path.open("rb") as memory,
        client(server, "source") as source,
        client(server, "sink") as sink,
    ):
        out, into = source.outports.register("out"), sink.inports.register("in")
        for each, callback in (source, give), (sink, take):
            each.set_process_callback(callback)
            each.activate()
        source.connect(out, "codec:in")
        sink.connect("codec:out", into)
        start = position() + 16 * source.blocksize
        wait_for(lambda: position() > start + len(audio) + source.blocksize)
    heard = np.zeros((max(outputs) + 8192, 1), np.float32)
    for at, block in outputs.items():
        heard[at : at + len(block), 0] = block
    return np.pad(audio, ((start, 0), (0, 0))), heard[: start + len(audio)]


def test_jalv_plays_the_codec_live_and_outlives_its_worker(jack_server, tmp_path):
    uri = "urn:streamcodec:codec-mono"
    with contextlib.closing(Jalv(jack_server, tmp_path, "codec", uri)) as jalv:
        jalv.shows("status = 0")
        given, heard = play_through(jack_server, jalv, recording(0.8))
        env = os.environ | jack_server.env
        ports = subprocess.check_output(["jack_lsp", "-l", "codec:out"], env=env, text=True)

        host = jalv.process.pid
        [first] = workers(host)
        os.kill(first, signal.SIGKILL)
        jalv.shows("status = 3")
        started = wait_for(lambda: workers(host) - {first}) | servers(host)
    assert jalv.process.returncode == 0
    wait_for(lambda: {state(pid) for pid in started} == {"Z"})

    assert f"[ {LATENCY} {LATENCY} ]" in ports
    coded, dry = heard == expected(given), heard == delayed(given, LATENCY)
    assert (coded | dry)[-30_000:].all()
    assert coded[-30_000:].mean() > 0.5  # on a busy machine the worker may be late for the rest


def test_send_to_receive_by_way_of_both_plugins_in_a_host_that_is_then_killed(tmp_path, config):
    need("ffmpeg")
    inward, onward, loop = free_url("tcp"), free_url(), np.tile(MIC_AUDIO, (2, 1))
    source, tapped, output = (tmp_path / name for name in ("source.wav", "tap.raw", "heard.wav"))
    soundfile.write(source, np.tile(MIC_AUDIO, (20, 1)), 48_000)
    config.with_name("key").write_text("open sesame\n")
    config.write_text(
        f'[receive.default]\nurl = "{inward}"\nkey_file = "key"\nlatency_ms = 300\n'
        f'[send.studio]\nurl = "{onward}"\nkey = "open sesame"\n'
    )
    receive, send = lv2("receive-mono") + ":sample_rate=48000", lv2("send-mono:studio")
    command = f"ffmpeg -v warning -filter_complex {receive},arealtime,{send} -flush_packets 1"

    def is_the_source(audio):
        return len(audio) and lag_and_likeness(audio, loop)[1] > 0.9

    def relayed(seconds):
        """Whether the host's latest audio is the source's: a busy machine may spoil some."""
        frames = round(seconds * 48_000)
        audio = np.fromfile(tapped, np.float32)[-frames:]
        return len(audio) == frames and all(map(is_the_source, np.split(audio, 4)))

    key = {"STREAMCODEC_KEY": "open sesame"}
    with (
        Process("receive", onward, "--output", output, env=key) as receiver,
        Process("send", inward, "--input", source, env=key) as sender,
        subprocess.Popen([*command.split(), "-f", "f32le", tapped], stdin=subprocess.PIPE) as host,
    ):
        try:
            receiver.says("receiving standard")
            heard_from = wait_for(lambda: tapped.exists() and tapped.stat().st_size)
            wait_for(lambda: tapped.stat().st_size > heard_from + 4 * 30_000 and relayed(0.6))
            started = workers(host.pid) | servers(host.pid)
            os.kill(min(workers(host.pid)), signal.SIGSTOP)
        finally:
            host.kill()
        assert len(started) == 3
        wait_for(lambda: {state(pid) for pid in started} == {"Z"})
        sender.finish(interrupt=True)
        receiver.finish(interrupt=True)
    assert any(map(is_the_source, np.split(soundfile.read(output)[0][-24_000:], 4)))
