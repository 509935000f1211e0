"""Turning the mic down when the speaker howls into it.

A howl either swells at one pitch, trip after trip round the loop, or sits against full scale.
Music can do both, so a suspect is put to a test: the mic is ducked for a moment, and only a sound
that dies with it was feedback. Then the gain stays lower; otherwise it comes straight back.
"""

import logging
from collections import deque

import numpy as np

from streamcodec.live.level import Ramp

log = logging.getLogger(__name__)

_WINDOW_S = 0.1
_SWELL_STEPS = 4
_SWELL_STRIDES = (2, 6)  # windows a step, for quick and slow swells
_SWELL_STEP_DB = 2.0
_SWELL_TOTAL_DB = 12.0
_SWELL_MIN_DB = -22.0
_PINNED_WINDOWS = 4
_PINNED_SHARE = 0.03
_DUCK_DB = -30.0
_DUCK_WINDOWS = 7
_DIED_DB = 8.0
_CUT_DB = 6.0
_RECOVERY_DB_PER_S = 0.1


class HowlGuard:
    """Attributes: gain_db: The lasting reduction, 0 or less."""

    def __init__(self, sample_rate: int) -> None:
        self.gain_db = 0.0
        self._window = np.hanning(round(_WINDOW_S * sample_rate))
        self._heard = np.zeros(0, np.float32)
        self._spectra: deque[np.ndarray] = deque(maxlen=_SWELL_STEPS * max(_SWELL_STRIDES) + 1)
        self._pinned_windows = 0
        self._ducked_windows = 0
        self._suspect_db = 0.0
        self._innocent_above_db: float | None = None
        self._ramp = Ramp()

    def process(self, audio: np.ndarray) -> np.ndarray:
        loudest = audio[:, np.abs(audio).sum(axis=0).argmax()]
        self._heard = np.concatenate((self._heard, loudest))
        while len(self._heard) >= len(self._window):
            window, self._heard = np.split(self._heard, [len(self._window)])
            self._judge(window)
        gain_db = self.gain_db + (_DUCK_DB if self._ducked_windows else 0)
        return self._ramp.apply(audio, 10 ** (gain_db / 20))

    def _judge(self, samples: np.ndarray) -> None:
        level_db = 10 * np.log10(np.mean(samples**2) + 1e-12)
        self._spectra.append(np.abs(np.fft.rfft(samples * self._window)) ** 2 + 1e-12)
        pinned = np.mean(np.abs(samples) > 0.98) > _PINNED_SHARE
        self._pinned_windows = self._pinned_windows + 1 if pinned else 0
        self.gain_db = min(self.gain_db + _RECOVERY_DB_PER_S * _WINDOW_S, 0)
        if self._ducked_windows:
            self._continue_test(level_db)
        elif self._innocent_above_db is not None:
            if level_db < self._innocent_above_db:
                self._innocent_above_db = None
        elif self._pinned_windows >= _PINNED_WINDOWS or (
            level_db > _SWELL_MIN_DB and any(map(self._swells, _SWELL_STRIDES))
        ):
            self._ducked_windows, self._suspect_db = _DUCK_WINDOWS, level_db

    def _continue_test(self, level_db: float) -> None:
        self._ducked_windows -= 1
        self._suspect_db = max(self._suspect_db, level_db)
        if level_db < self._suspect_db - _DIED_DB:
            self._ducked_windows = 0
            self.gain_db -= _CUT_DB
            self._spectra.clear()
            log.warning("the speaker is howling into the mic: level now %.0f dB", self.gain_db)
        elif not self._ducked_windows:
            self._innocent_above_db = level_db - _DIED_DB

    def _swells(self, stride: int) -> bool:
        """Whether one pitch has stood out, and grown, through every recent step."""
        if len(self._spectra) <= _SWELL_STEPS * stride:
            return False
        spectra = np.array([self._spectra[-1 - step * stride] for step in range(_SWELL_STEPS + 1)])
        peak = spectra[0].argmax()
        power = spectra[:, max(peak - 1, 0) : peak + 2].sum(axis=1)
        growth_db = -10 * np.diff(np.log10(power))
        return bool(
            (power / spectra.sum(axis=1))[:-1].min() > 0.3
            and growth_db.min() > _SWELL_STEP_DB
            and growth_db.max() < 3 * growth_db.min()
            and growth_db.sum() > _SWELL_TOTAL_DB
        )
