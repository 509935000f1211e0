"""What the plugin tests share: the expected audio, a view of processes, and a small LV2 host."""

import contextlib
import ctypes
import itertools
import os
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from support import wait_for

from streamcodec.host import CodecProcessor
from streamcodec.host.plugins import Status, Use

LATENCY = 3072
"""Of the Codec plugins at 44.1 and 48 kHz."""


def missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}: see .ci/packages")


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            missing(program)


def delayed(audio, frames):
    return np.concatenate([np.zeros((frames, audio.shape[1]), np.float32), audio])[: len(audio)]


def expected(audio, rate=48_000, latency=LATENCY, **controls):
    """What the Python API makes of `audio`, at a plugin's latency."""
    processor = CodecProcessor(device="cpu", **controls)
    processor.prepare(rate, audio.shape[1])
    return delayed(processor.process(audio), latency - processor.latency)


def aligned(audio, rate, **controls):
    """The same with no latency, from a host that pushes the end through with silence."""
    processor = CodecProcessor(device="cpu", **controls)
    processor.prepare(rate, audio.shape[1])
    return processor.process(np.pad(audio, ((0, processor.latency), (0, 0))))[processor.latency :]


def state(pid):
    """The letter that ps shows. A process that is gone counts as a zombie."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


def children(pid):
    found = set()
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            letter, parent = path.read_text().rpartition(")")[2].split()[:2]
            if int(parent) == pid and letter != "Z":
                found.add(int(path.parent.name))
    return found


def servers(host_pid):
    def command(pid):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            return Path(f"/proc/{pid}/cmdline").read_bytes()
        return b""

    return {pid for pid in children(host_pid) if b"streamcodec.host.server" in command(pid)}


def workers(host_pid):
    return {worker for server in servers(host_pid) for worker in children(server)}


def shared_memory(pid):
    found = []
    for path in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if os.readlink(path).startswith("/memfd:streamcodec"):
                found.append(path)
    return found


_POINTER, _COUNT = ctypes.c_void_p, ctypes.c_uint32


class _Descriptor(ctypes.Structure):
    """LV2_Descriptor, as far as `cleanup`."""

    _fields_ = (
        ("uri", ctypes.c_char_p),
        ("instantiate", ctypes.CFUNCTYPE(_POINTER, _POINTER, ctypes.c_double, _POINTER, _POINTER)),
        ("connect_port", ctypes.CFUNCTYPE(None, _POINTER, _COUNT, _POINTER)),
        ("activate", ctypes.CFUNCTYPE(None, _POINTER)),
        ("run", ctypes.CFUNCTYPE(None, _POINTER, _COUNT)),
        ("deactivate", _POINTER),
        ("cleanup", ctypes.CFUNCTYPE(None, _POINTER)),
    )


class Host(contextlib.ExitStack):
    """Loads a library that was built with probe.c. Its clock stands still unless it is moved."""

    def __init__(self, library):
        super().__init__()
        self._library = library
        self.now_s = ctypes.c_double.in_dll(library, "probe_now_s")
        self.waited_s = ctypes.c_double.in_dll(library, "probe_waited_s")
        self.runs_out = ctypes.c_bool.in_dll(library, "probe_runs_out")
        self.quick_ticks = ctypes.c_bool.in_dll(library, "probe_quick_ticks")
        self.realtime = ctypes.c_bool.in_dll(library, "probe_realtime")
        self.now_s.value, self.waited_s.value = 100, 0
        self.runs_out.value = self.quick_ticks.value = self.realtime.value = False

    def load(self, plugin, rate=48_000):
        """None if the plugin refuses."""
        find = self._library.lv2_descriptor
        find.restype = ctypes.POINTER(_Descriptor)
        offered = (find(n).contents for n in itertools.count())
        descriptor = next(each for each in offered if each.uri.decode() == plugin.uri)
        others = workers(os.getpid())
        if not (handle := descriptor.instantiate(ctypes.addressof(descriptor), rate, None, None)):
            return None
        instance = Instance(self, plugin, descriptor, handle, rate)
        [instance.worker] = workers(os.getpid()) - others
        self.callback(instance.close)
        return instance


class Instance:
    """Works in place, with each output on the buffer of its input."""

    def __init__(self, host, plugin, descriptor, handle, rate):
        self._host, self._calls, self._handle, self._rate = host, descriptor, handle, rate
        self.worker = None
        self.controls = {}
        self._buffers = np.zeros((plugin.channels, 1 << 15), np.float32)
        rows = {use: iter(self._buffers) for use in (Use.AUDIO_IN, Use.AUDIO_OUT)}
        for index, port in enumerate(plugin.ports):
            if not port.is_audio:
                self.controls[port.symbol] = np.full(1, port.default, np.float32)
            data = next(rows[port.use]) if port.is_audio else self.controls[port.symbol]
            descriptor.connect_port(handle, index, data.ctypes.data)
        self.activate()

    @property
    def status(self):
        return Status(int(self.controls["status"][0]))

    @property
    def latency(self):
        return int(self.controls["latency"][0])

    def set(self, **values):
        for symbol, value in values.items():
            self.controls[symbol][0] = value

    def activate(self):
        self._calls.activate(self._handle)

    def run(self, block):
        self._buffers[:, : len(block)] = block.T
        self._calls.run(self._handle, len(block))
        return self._buffers[:, : len(block)].T.copy()

    def render(self, audio, sizes=(512,)):
        """In no time at all, as the plugin sees it."""
        return np.concatenate([self.run(block) for block in blocks(audio, sizes)])

    def play(self, audio, sizes=(512,), speed=1.0):
        """By the clock, on a machine where a worker that runs is done before the next block."""
        self._host.runs_out.value, played = True, []
        for block in blocks(audio, sizes):
            played.append(self.run(block))
            self._host.now_s.value += len(block) / self._rate / speed
            while state(self.worker) in "RD":
                time.sleep(0.0005)
        self._host.runs_out.value = False
        return np.concatenate(played)

    @contextlib.contextmanager
    def worker_stopped(self):
        os.kill(self.worker, signal.SIGSTOP)
        wait_for(lambda: state(self.worker) == "T")
        try:
            yield
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.worker, signal.SIGCONT)

    def close(self):
        if handle := self._handle:
            self._handle = None
            self._calls.cleanup(handle)


def blocks(audio, sizes):
    for size in itertools.cycle(sizes):
        if not len(audio):
            return
        yield audio[:size]
        audio = audio[size:]
