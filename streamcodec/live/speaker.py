"""Feeding a speaker, and knowing when what it is fed will be heard."""

import math
import time
from typing import Self

import numpy as np

from streamcodec.live.devices import POLL_S, Device, DeviceStream
from streamcodec.net.clock import RecentLeast

_REACTION_S = 2 * POLL_S  # for the feeding loop to wake and make up a hop
_MAX_LEAD_S = 0.1
_RELAPSE_S = 1.0


class Speaker:
    """Feed it by `next_write_due_at`. After an underrun it starts again by itself."""

    def __init__(self, device: Device, channels: int | None = None) -> None:
        """By default it has two channels, or one if the device has no more."""
        self.sample_rate = device.sample_rate
        self.channels = min(channels or 2, device.outputs)
        self.starts = 0
        self._stream = DeviceStream("speaker", device, [*range(1, self.channels + 1)])
        self._written = 0
        self._clock = RecentLeast()
        self._lead_s, self._started_at = 0.0, -math.inf

    @property
    def latency_s(self) -> float:
        """The least time from `write` to the ear that is safe from underruns."""
        return self._period_s + _REACTION_S + self._stream.latency_s

    @property
    def next_write_due_at(self) -> float:
        """When to set about the next `write` at the latest, ahead of the callback that needs it."""
        frames, period = self._written, self._stream.period_frames
        if period and self._stream.steady:
            frames += period - frames % period
        return self._clock.value + frames / self.sample_rate - _REACTION_S

    def next_write_heard_at(self) -> float:
        """When the first frame of the next `write` will be heard. Call it often."""
        if not self._stream.running:
            self._start()
        played, now = self._written - self._stream.ring.read_available, time.perf_counter()
        self._stream.watch(played)
        self._clock.observe(now - played / self.sample_rate, now)
        taken_at = self._clock.value + self._written / self.sample_rate + self._period_s
        return taken_at + self._stream.latency_s

    def write(self, audio: np.ndarray) -> None:
        self._written += self._stream.ring.write(
            np.ascontiguousarray(audio.clip(-1, 1), np.float32)
        )

    def drain(self) -> None:
        """Waits until what was written has been heard."""
        time.sleep(self._queued_s + self._period_s + self._stream.latency_s)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stream.close()

    @property
    def _period_s(self) -> float:
        return self._stream.period_frames / self.sample_rate

    @property
    def _queued_s(self) -> float:
        return self._stream.ring.read_available / self.sample_rate

    def _start(self) -> None:
        """Starts on some silence, and waits for the device to take some: that sets the clock.

        On a busy machine a short silence runs out before this loop next wakes, again and again.
        So each start that comes soon after another has twice as much.
        """
        self.starts += 1
        self._written, self._clock = self._stream.ring.read_available, RecentLeast()
        now, least_s = time.perf_counter(), 2 * (self._period_s or _MAX_LEAD_S / 2) + _REACTION_S
        relapse = now - self._started_at < _RELAPSE_S
        self._lead_s = max(min(2 * self._lead_s, _MAX_LEAD_S) if relapse else 0, least_s)
        self._started_at = now
        frames = max(round(self._lead_s * self.sample_rate) - self._written, 0)
        self.write(np.zeros((frames, self.channels)))
        self._stream.start()
        while self._stream.ring.read_available == self._written:
            self._stream.watch(0)
            time.sleep(POLL_S)
