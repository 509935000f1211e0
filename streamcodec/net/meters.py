"""Running figures, cheap to keep and safe to read from another thread."""

import math

import numpy as np


class Mean:
    """Of the last `memory` values or so."""

    def __init__(self, memory: int = 50) -> None:
        self.value = 0.0
        self._memory = memory
        self._count = 0

    def add(self, value: float) -> None:
        self._count = min(self._count + 1, self._memory)
        self.value += (value - self.value) / self._count


class Peak:
    """A level meter that falls 20 dB a second."""

    def __init__(self) -> None:
        self._peak = 0.0

    def add(self, audio: np.ndarray, sample_rate: int) -> None:
        fallen = self._peak * 0.1 ** (len(audio) / sample_rate)
        self._peak = max(fallen, float(np.abs(audio).max(initial=0)))

    @property
    def db(self) -> float:
        return 20 * math.log10(max(self._peak, 1e-5))


def kbps(size_bytes: float, seconds: float) -> float:
    return size_bytes * 8 / 1000 / seconds if seconds else 0.0
