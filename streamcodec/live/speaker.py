"""Playing audio of any rate and channel count, and knowing when it will be heard."""

import time
from typing import Self

import numpy as np

from streamcodec.dsp.resample import Resampler, lookahead_frames
from streamcodec.live.devices import Device, DeviceStream
from streamcodec.live.sources import POLL_S
from streamcodec.net.clock import EarliestOffset

_SCHEDULING_S = 0.005  # how late the feeding loop may wake


class Speaker:
    """Feed it whenever it is `hungry`. After an underrun it starts again by itself."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._outputs = 0
        self._period_s = 0.0
        self.underruns = 0
        self.prepare(device.sample_rate, 2)

    def prepare(self, sample_rate: int, channels: int) -> None:
        """Sets the format of the audio to come."""
        device = self._device
        outputs = min(max(channels, 2), device.outputs)
        self._mix = _mix_matrix(channels, outputs)
        self._resampler = Resampler(sample_rate, device.sample_rate, outputs)
        self._held_s = lookahead_frames(sample_rate, device.sample_rate) / sample_rate
        if outputs != self._outputs:
            if self._outputs:
                self._stream.close()
            self._outputs = outputs
            self._stream: DeviceStream = DeviceStream("speaker", device, [*range(1, outputs + 1)])
        self._idle = True

    @property
    def latency_s(self) -> float:
        """The least time from `write` to the ear that is safe from underruns."""
        return self._reserve_s + self._stream.latency_s + self._held_s

    @property
    def queued_s(self) -> float:
        return self._stream.ring.read_available / self._device.sample_rate

    @property
    def hungry(self) -> bool:
        return self.queued_s < self._reserve_s

    def next_write_heard_at(self) -> float:
        """When the first frame of the next `write` will be heard. Call it often."""
        if not self._stream.running:
            self._start()
        rate = self._device.sample_rate
        played, now = self._written - self._stream.ring.read_available, time.monotonic()
        self._stream.watch(played)
        self._clock.observe(now - played / rate, now)
        self._period_s = max(self._period_s, self._stream.period_frames / rate)
        taken_at = self._clock.value + self._written / rate + self._period_s
        return taken_at + self._stream.latency_s + self._held_s

    def write(self, audio: np.ndarray) -> None:
        self._idle = False
        self._put(self._resampler.push(audio @ self._mix).clip(-1, 1))

    def write_silence(self, seconds: float) -> None:
        self._put(np.zeros((round(seconds * self._device.sample_rate), self._outputs), np.float32))

    def drain(self) -> None:
        """Waits until what was written has been heard."""
        time.sleep(self.queued_s + self._stream.latency_s)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stream.close()

    @property
    def _reserve_s(self) -> float:
        return max(self._period_s, self._stream.latency_s) + _SCHEDULING_S

    def _put(self, audio: np.ndarray) -> None:
        self._written += self._stream.ring.write(np.ascontiguousarray(audio))

    def _start(self) -> None:
        """Starts on a little silence, and waits for the device to take some: that sets the clock."""
        self.underruns += not self._idle
        self._written: int = self._stream.ring.read_available
        self._clock: EarliestOffset = EarliestOffset()
        self.write_silence(self._reserve_s + (self._period_s or 0.05))
        self._stream.start()
        while self._stream.ring.read_available == self._written:
            self._stream.watch(-self._stream.restarts - 2)
            time.sleep(POLL_S)


def _mix_matrix(channels: int, outputs: int) -> np.ndarray:
    """Mono feeds every output. Channels that the device lacks are spread over those it has."""
    if channels == 1:
        return np.ones((1, outputs), np.float32)
    mix = np.eye(channels, outputs, dtype=np.float32)
    mix[outputs:] = 1 / outputs
    return mix / mix.sum(axis=0)
