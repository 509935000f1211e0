"""What several test files share: recorded audio, the command, and a JACK server."""

import functools
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
import scipy.signal
import soundfile
import soxr

import streamcodec as sc
from streamcodec.measure.demo import RECORDING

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


class Process:
    """`streamcodec ARGS`, or a Python script, in the background. It never outlives its block."""

    def __init__(self, *args, env=None, script=False, inside=None):
        python = ["ip", "netns", "exec", inside, sys.executable] if inside else [sys.executable]
        self._folder = tempfile.TemporaryDirectory()
        self._out, self._err = (Path(self._folder.name, name) for name in ("out", "err"))
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = subprocess.Popen(
                [*python, *([] if script else ["-m", "streamcodec"]), *map(str, args)],
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                env=os.environ | (env or {}),
            )

    @property
    def stdout(self):
        return self._out.read_text()

    @property
    def stderr(self):
        return self._err.read_text()

    @property
    def reports(self):
        return [json.loads(line) for line in self.stdout.split("\n")[:-1]]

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

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        self._folder.cleanup()


class JackServer(ExitStack):
    """A real JACK server without hardware. Its clients are sound devices to PortAudio."""

    def __init__(self, rate=48_000, period=256):
        super().__init__()
        if not shutil.which("jackd"):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(
                "needs JACK and PortAudio: apt install jackd2 libportaudio2"
            )
        self.name = f"streamcodec-{secrets.token_hex(4)}"
        self.rate = rate
        self.env = {
            "JACK_DEFAULT_SERVER": self.name,
            "JACK_NO_START_SERVER": "1",
            "JACK_NO_AUDIO_RESERVATION": "1",
        }
        command = f"jackd -n {self.name} -r -S -d dummy -r {rate} -p {period}"
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(command.split(), env=os.environ | self.env, **quiet)
        self.callback(self.process.wait)
        self.callback(self.process.terminate)
        subprocess.run(["jack_wait", "-w", "-t", "20"], env=os.environ | self.env, **quiet)

    def room(self, name, mic):
        return self.enter_context(Room(self, name, mic))


class Room:
    """A device whose mic plays `mic` in a loop, and whose speaker is recorded on the same clock."""

    def __init__(self, server, name, mic):
        import jack

        self.rate = server.rate
        self.mic = mic.ravel()
        self._heard = []
        self._client = jack.Client(name, servername=server.name, no_start_server=True)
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

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._client.close()
