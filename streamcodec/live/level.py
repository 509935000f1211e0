"""Gain, mute, and noticing a mic that hears nothing."""

import logging

import numpy as np

log = logging.getLogger(__name__)

_SILENT_PEAK = 1e-4  # -80 dBFS, under the hiss of any mic that is on
_SILENT_S = 3.0


class Ramp:
    """A gain that glides to each new value across a block, so that changes do not click."""

    def __init__(self, gain: float = 1.0) -> None:
        self._gain = gain

    def apply(self, audio: np.ndarray, gain: float) -> np.ndarray:
        start, self._gain = self._gain, gain
        if start == gain == 1:
            return audio
        return audio * np.linspace(start, gain, len(audio), dtype=np.float32)[:, None]


class Level:
    """The user's controls. Another thread may set `gain_db` and `muted` at any time."""

    def __init__(self, gain_db: float = 0.0, muted: bool = False) -> None:
        self.gain_db = gain_db
        self.muted = muted
        self._ramp = Ramp(self._gain)

    @property
    def _gain(self) -> float:
        return 0.0 if self.muted else 10 ** (self.gain_db / 20)

    def apply(self, audio: np.ndarray) -> np.ndarray:
        audio = self._ramp.apply(audio, self._gain)
        return audio.clip(-1, 1) if self.gain_db > 0 else audio


class SilenceWatch:
    """Warns once for each stretch of silence."""

    def __init__(self, sample_rate: int, name: str) -> None:
        self._limit_frames = _SILENT_S * sample_rate
        self._name = name
        self._silent_frames = 0

    def listen(self, audio: np.ndarray) -> None:
        before = self._silent_frames
        self._silent_frames = before + len(audio) if np.abs(audio).max() < _SILENT_PEAK else 0
        if before < self._limit_frames <= self._silent_frames:
            log.warning(
                "the mic %r is silent: check its mute switch, its permission and --input-channels",
                self._name,
            )
