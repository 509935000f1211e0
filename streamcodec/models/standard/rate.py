"""Rate control without look-ahead: as steady a quality as a small reserve of bits allows."""

import numpy as np

from streamcodec.models.standard.header import QUALITIES

# The reserve swings by under 0.3 s of bits, so any 10 s are within 3% of the request.
_RESERVE_S = 0.147
_AIMED_RESERVE_S = 0.135
_MAX_PACKET = 2.85  # times the mean
_AIMED_MAX_PACKET = 2.5
_MEMORY_S = 3.0
_REPAY_S = 1.2
_BRAKE_S = 0.07
_CALIBRATION_S = 0.25


class RateControl:
    """Call `choose` and then `spend` for each hop."""

    def __init__(self, hop_seconds: float) -> None:
        self._hop_s = hop_seconds
        self._saved_s = 0.0
        self._usual = np.zeros(QUALITIES)
        self._hops = 0
        self._calibration = 1.0

    def max_bytes(self, bitrate: int) -> int:
        affordable_s = self._hop_s + self._saved_s + _RESERVE_S
        return int(min(affordable_s, _MAX_PACKET * self._hop_s) * bitrate / 8)

    def choose(self, predicted_bits: np.ndarray, bitrate: int) -> int:
        """The quality for a hop, from what it is predicted to cost at each."""
        self._hops += 1
        self._usual += (predicted_bits - self._usual) * max(1 / self._hops, self._hop_s / _MEMORY_S)
        mean = bitrate * self._hop_s / self._calibration
        # The quality at which recent audio would have met the request, and repaid any debt.
        quality = int(np.abs(self._usual - mean * (1 + self._saved_s / _REPAY_S)).argmin())
        least = 1 - (_AIMED_RESERVE_S - self._saved_s) / _BRAKE_S
        most = min(1 + (_AIMED_RESERVE_S + self._saved_s) / _BRAKE_S, _AIMED_MAX_PACKET)
        lowest, past_highest = np.searchsorted(predicted_bits, (mean * least, mean * most)).tolist()
        return max(min(max(quality, lowest), past_highest - 1), 0)

    def spend(self, bits: int, predicted_bits: float, bitrate: int) -> None:
        self._saved_s = min(self._saved_s + self._hop_s - bits / bitrate, _RESERVE_S)
        if bits:
            miss = bits / (predicted_bits * self._calibration)
            self._calibration *= miss ** max(1 / self._hops, self._hop_s / _CALIBRATION_S)
