"""A signal whose delay can be read off any 20 ms of it, and the reading of that delay."""

import math
from collections import deque

import numpy as np
import scipy.fft

WINDOW_S = 0.02

_LOOP_S = 3  # longer than any budget, so that a delay is never ambiguous
_BAND_HZ = 300, 2000  # codecs keep the waveform here, and a slight stretch does not blur it
_TREBLE = 0.03  # so that the encoder has the whole spectrum to work on, as it has with music
_RMS = 0.1
_LEAST_LIKENESS = 0.9
_NEAR_S = 0.006
_SEARCH_EVERY = 4  # spoiled windows: searching the whole loop takes milliseconds


class Probe:
    """Frames are numbered on one clock for both ways. An audio thread may `say` and `hear`."""

    def __init__(self, sample_rate: int) -> None:
        frames = _LOOP_S * sample_rate
        hz = scipy.fft.rfftfreq(frames, 1 / sample_rate)
        phases = np.random.default_rng(0).uniform(0, 2 * np.pi, len(hz))
        spectrum = np.where(hz > _BAND_HZ[1], _TREBLE, hz >= _BAND_HZ[0]) * np.exp(1j * phases)
        loop = scipy.fft.irfft(spectrum, frames)
        self._loop = (loop * _RMS / loop.std()).astype(np.float32)
        self._spectrum = scipy.fft.rfft(self._loop)
        self._rate = sample_rate
        self._blocks = deque[tuple[int, np.ndarray]]()
        self._pending = np.zeros(0, np.float32)
        self._pending_at: int | None = None
        self._lag = self._spoiled = 0

    def say(self, at: int, frames: int) -> np.ndarray:
        start = at % len(self._loop)
        return self._loop.take(np.arange(start, start + frames), mode="wrap")

    def hear(self, at: int, audio: np.ndarray) -> None:
        self._blocks.append((at, audio.copy()))

    def delays_ms(self) -> list[float]:
        """Of each window heard since the last call. NaN marks one that is not the probe intact."""
        size, delays = round(WINDOW_S * self._rate), []
        for _ in range(len(self._blocks)):
            at, audio = self._blocks.popleft()
            if self._pending_at is None:
                self._pending_at = at
            missed = at - self._pending_at - len(self._pending)  # by the listener itself
            gap = np.zeros(max(missed, 0), np.float32)
            self._pending = np.concatenate((self._pending, gap, audio[max(-missed, 0) :]))
            while len(self._pending) >= size:
                delays.append(self._delay_ms(self._pending_at, self._pending[:size]))
                self._pending, self._pending_at = self._pending[size:], self._pending_at + size
        return delays

    def _delay_ms(self, at: int, window: np.ndarray) -> float:
        if not window.any():
            return math.nan
        lag, likeness = self._fit_near(at, window, self._lag)
        if likeness < _LEAST_LIKENESS and self._spoiled % _SEARCH_EVERY == 0:
            lag, likeness = self._fit_near(at, window, self._search(at, window))
        if likeness < _LEAST_LIKENESS:
            self._spoiled += 1
            return math.nan
        self._lag, self._spoiled = lag, 0
        return 1000 * lag / self._rate

    def _fit_near(self, at: int, window: np.ndarray, lag: int) -> tuple[int, float]:
        """The best lag close to `lag`, and the normalised correlation there, of either sign."""
        reach = round(_NEAR_S * self._rate)
        said = self.say(at - lag - reach, len(window) + 2 * reach)
        products = np.abs(np.correlate(said, window))
        best = int(products.argmax())
        scale = np.linalg.norm(said[best : best + len(window)]) * np.linalg.norm(window)
        return lag + reach - best, float(products[best] / max(scale, 1e-20))

    def _search(self, at: int, window: np.ndarray) -> int:
        frames = len(self._loop)
        products = scipy.fft.irfft(self._spectrum * scipy.fft.rfft(window, frames).conj(), frames)
        return (at - int(np.abs(products).argmax())) % frames
