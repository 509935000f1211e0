"""What several test files share: recorded audio, the command, and a JACK server."""

import functools
import json
import os
import shutil
import signal
import socket
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import scipy.signal
import soundfile
import soxr

import streamcodec as sc
from streamcodec.measure.demo import RECORDING
from streamcodec.measure.latency.child import STREAMCODEC, Child
from streamcodec.measure.latency.server import DummyServer

ROOT = Path(__file__).parent.parent
MODELS = ("standard", "lowdelay", "thesis-low", "thesis-high")
DESIGNS = ("standard", "thesis-low")


@functools.cache
def _tabla(rate):
    audio, own_rate = soundfile.read(RECORDING, dtype="float32")
    return soxr.resample(audio, own_rate, rate)


def recording(seconds=1.0, channels=1, rate=48_000):
    """The bundled tabla, looped. Each channel starts at another place."""
    frames = np.arange(round(seconds * rate))
    columns = [_tabla(rate).take(frames + n * rate // 3, mode="wrap") for n in range(channels)]
    return np.stack(columns, axis=1)


def noise(seconds=1.0, channels=1, level=0.1, seed=0):
    shape = round(seconds * 48_000), channels
    return level * np.random.default_rng(seed).standard_normal(shape, np.float32)


def tone(hz, seconds=1.0, level=0.5):
    return (level * np.sin(2 * np.pi * hz * np.arange(seconds * 48_000) / 48_000))[:, None].astype(
        "f"
    )


# The recording over a rumble that never repeats, so that a delay can be read off any stretch of it.
MIC_AUDIO = recording(4) + scipy.signal.lfilter([0.1], [1, -0.98], noise(4), 0).astype(np.float32)


def encode(audio, rate=48_000, **options):
    encoder = sc.Encoder(rate, audio.shape[1], **options)
    return encoder.info, encoder.encode(audio) + encoder.flush()


def decode(info, packets, **options):
    decoder = sc.Decoder(info, **options)
    return np.concatenate([decoder.decode(packet) for packet in packets])[info.preskip :]


def through(audio, rate=48_000, **options):
    return decode(*encode(audio, rate, **options))


def power_db(audio):
    return 10 * np.log10(np.mean(np.square(audio, dtype=np.float64)) + 1e-30)


def snr_db(reference, decoded):
    return power_db(reference) - power_db(reference - decoded)


def assert_same_sound(audio, heard):
    """Real time is not exact: on a busy machine the sender may lower its bitrate."""
    assert heard.shape == audio.shape
    assert snr_db(audio, heard) > 15


def lag_and_likeness(part, whole):
    """Where in `whole` the `part` fits best, in frames, and the normalised correlation there."""
    part, spare = part.ravel().astype(float), part.size // 8
    whole = np.pad(whole.ravel().astype(float), spare)
    totals = np.cumsum(np.append(0, whole**2))
    energies = (totals[len(part) :] - totals[: -len(part)]) * np.dot(part, part)
    likeness = scipy.signal.correlate(whole, part, "valid") / np.sqrt(energies + 1e-9)
    return int(likeness.argmax()) - spare, likeness.max()


def free_url(scheme="udp", host="127.0.0.1"):
    kind = socket.SOCK_DGRAM if scheme == "udp" else socket.SOCK_STREAM
    with socket.socket(socket.AF_INET6 if "[" in host else socket.AF_INET, kind) as probe:
        probe.bind((host.strip("[]"), 0))
        return f"{scheme}://{host}:{probe.getsockname()[1]}"


def wait_for(condition, timeout_s=45):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


class Process(Child):
    """`streamcodec ARGS`, or a Python script, in the background. It never outlives its block."""

    def __init__(self, *args, env=None, script=False, inside=None):
        namespace = ["ip", "netns", "exec", inside] if inside else []
        program = [sys.executable] if script else STREAMCODEC
        super().__init__(str(args[0]), [*namespace, *program, *args], env or {})

    @property
    def reports(self):
        return [json.loads(line) for line in self.lines]

    def says(self, text):
        wait_for(lambda: text in self.stderr or self.process.poll() is not None)
        assert text in self.stderr, self.stderr

    def finish(self, interrupt=False, code=0):
        if interrupt:
            self.process.send_signal(signal.SIGINT)
        assert self.process.wait(90) == code, self.stderr

    def fails_with(self, text):
        self.finish(code=1)
        assert "Traceback" not in self.stderr
        last = self.stderr.splitlines()[-1]
        assert last.startswith("streamcodec: error:"), self.stderr
        assert text in last


class JackServer(DummyServer):
    def __init__(self, rate=48_000, period=256):
        needs("jackd", "jackd2 libportaudio2")
        super().__init__(rate, period, patient=True)
        self.rate, self.process = rate, self.jackd.process
        self.client("first").close()

    def room(self, name, mic):
        return Room(self, name, mic)


class Room:
    """A device whose mic plays `mic` in a loop, and whose speaker is recorded on the same clock."""

    def __init__(self, server, name, mic):
        self.rate = server.rate
        self.mic = mic.ravel()
        self._heard = []
        self._client = server.client(name)
        self._out = self._client.outports.register("mic")
        self._in = self._client.inports.register("speaker")
        self._client.set_process_callback(self._process)
        self._client.activate()

    def _process(self, frames):
        now = self._client.last_frame_time
        self._out.get_array()[:] = self.mic.take(np.arange(now, now + frames), mode="wrap")
        self._heard.append((now, self._in.get_array().copy()))

    def listen(self, seconds, source=None):
        """What this mic, or that of `source`, gives and this speaker plays from now on."""
        self._heard = blocks = []
        frames = round(seconds * self.rate)
        wait_for(lambda: blocks and blocks[-1][0] >= blocks[0][0] + frames)
        start, heard = blocks[0][0], np.zeros(frames, np.float32)
        for at, block in blocks[:]:
            part = heard[at - start :][: len(block)]
            part[:] = block[: len(part)]
        return (source or self).mic.take(np.arange(start, start + frames), mode="wrap"), heard


def needs(program, packages):
    """Skips a test whose program is missing, except in CI, where that is a failure."""
    if not shutil.which(program):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs: apt install {packages}")
