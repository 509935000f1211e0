"""Where live audio comes from: a mic, or a file played at its own pace."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import numpy as np

from streamcodec.codec.audio_files import AudioInput, open_audio
from streamcodec.errors import InputError
from streamcodec.live.devices import Device, DeviceStream, find_device
from streamcodec.live.howl import HowlGuard
from streamcodec.live.level import SilenceWatch
from streamcodec.net.clock import RecentLeast

log = logging.getLogger(__name__)


class Source(Protocol):
    sample_rate: int
    channels: int
    latency_s: float

    def take(self, frames: int) -> tuple[np.ndarray, float] | None:
        """`frames`, fewer only at the end, and when the last was captured. None if not yet."""


class FileSource:
    latency_s = 0.0

    def __init__(self, file: AudioInput, channels: list[int] | None = None) -> None:
        self._file = file
        self._columns = [n - 1 for n in _checked(channels, file.channels, "the file")]
        self._position_at: float | None = None
        self.sample_rate: int = file.samplerate
        self.channels = len(self._columns)

    def take(self, frames: int) -> tuple[np.ndarray, float] | None:
        self._position_at = self._position_at or time.perf_counter()
        if time.perf_counter() < self._position_at + frames / self.sample_rate:
            return None
        audio = self._file.next_block(frames)[:, self._columns]
        self._position_at += len(audio) / self.sample_rate
        return audio, self._position_at


class Mic:
    """Recording starts with the first `take`, so a slow warm-up leaves no backlog."""

    def __init__(self, device: Device, channels: list[int] | None, howl_guard: bool) -> None:
        channels = _checked(channels or [1], device.inputs, f"the mic {device.name!r}")
        self.sample_rate = device.sample_rate
        self.channels = len(channels)
        self.stream = DeviceStream("mic", device, channels)
        self.latency_s = self.stream.latency_s
        self._silence = SilenceWatch(device.sample_rate, device.name)
        self._guard = HowlGuard(device.sample_rate) if howl_guard else None
        self._frames_read = 0
        self._clock = RecentLeast()

    def take(self, frames: int) -> tuple[np.ndarray, float] | None:
        ring = self.stream.ring
        if not self.stream.running:
            self._restart()
        waiting, now = ring.read_available, time.perf_counter()
        self.stream.watch(self._frames_read + waiting)
        if waiting:
            self._clock.observe(now - (self._frames_read + waiting) / self.sample_rate, now)
        if waiting < frames:
            return None
        audio = np.empty((frames, self.channels), np.float32)
        self._frames_read += ring.readinto(audio)
        audio = np.nan_to_num(audio).clip(-1, 1)
        self._silence.listen(audio)
        captured_at = self._clock.value + self._frames_read / self.sample_rate - self.latency_s
        return self._guard.process(audio) if self._guard else audio, captured_at

    def _restart(self) -> None:
        if stale := self.stream.ring.read_available:
            log.warning("the mic was not read for %.1f s; skipping", stale / self.sample_rate)
            self.stream.ring.advance_read_index(stale)
            self._frames_read += stale
        self._clock = RecentLeast()
        self.stream.start()


@contextmanager
def open_source(
    file: Path | None, mic: str | None, channels: list[int] | None, howl_guard: bool = True
) -> Iterator[Source]:
    """The file if one is given, else the mic. `channels` count from 1."""
    if file is not None:
        with open_audio(file) as audio:
            yield FileSource(audio, channels)
        return
    source = Mic(find_device("mic", mic), channels, howl_guard)
    try:
        yield source
    finally:
        source.stream.close()


def _checked(channels: list[int] | None, available: int, label: str) -> list[int]:
    if channels and not all(1 <= number <= available for number in channels):
        raise InputError(f"{label} has channels 1 to {available}, not {channels}")
    return channels or list(range(1, available + 1))
