"""Rate control without look-ahead: as steady a quality as a small reserve of bits allows."""

import numpy as np
from numba import njit

from streamcodec.models.standard.header import QUALITIES, USUAL_HEADER_BITS

# The reserve swings by under 0.3 s of bits, so any 10 s are within 3% of the request.
_RESERVE_S = 0.147
_MARGIN_S = 0.012  # the controller aims to keep this much of it unused
# A run that is coded beside others has a smaller one, which runs out by its end. What is then left
# over or owed is lost, and the smaller reserve leaves room for that.
_RUN_RESERVE_S = 0.125
_TAPER = 0.2
_MAX_PACKET = 2.85  # times the mean
_AIMED_MAX_PACKET = 2.5
_MEMORY_S = 3.0
_REPAY_S = 1.2
_BRAKE_S = 0.07
_CALIBRATION_S = 0.25


RATE_STATE = np.dtype(
    [
        ("saved_s", np.float64),
        ("hops", np.float64),
        ("hops_left", np.int64),  # in a run that must settle its account; otherwise 0 or less
        ("forked", np.bool_),
        ("log_calibration", np.float64),  # of real bits over predicted ones
        ("usual", np.float64, QUALITIES),  # recent predictions
    ]
)
"""A stream's state, which starts as zeros. Call `choose` and then `spend` for each hop."""


def fork(runs: np.ndarray, lengths: np.ndarray) -> None:
    """For copies of one state: all but the last are to end after so many hops."""
    runs["hops_left"][:-1], runs["forked"] = lengths, True
    runs["saved_s"][1:], runs["hops"][1:] = 0, 0


@njit(cache=True, nogil=True)
def predicted_bits(knots: np.ndarray, gains: np.ndarray, streams: int) -> np.ndarray:
    """(streams, QUALITIES), from the rate network's output for (channels, groups) rows."""
    bits = np.zeros((streams, QUALITIES))
    for channel, group in np.ndindex(gains.shape):
        own, stream = knots[channel * gains.shape[1] + group], group * streams // gains.shape[1]
        most = 0.0
        for quality in range(QUALITIES if gains[channel, group] else 0):
            place = quality * (len(own) - 1) / (QUALITIES - 1)
            below = min(int(place), len(own) - 2)
            log_bits = own[below] + (place - below) * (own[below + 1] - own[below])
            most = max(most, 2 ** min(log_bits, 30.0))
            bits[stream, quality] += most + USUAL_HEADER_BITS * (channel == 0)
    return bits


@njit(cache=True, nogil=True)
def choose(
    states: np.ndarray, predicted: np.ndarray, bitrates: np.ndarray, hop_s: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each stream's quality for a hop, and the most bytes that the hop may take."""
    qualities, max_bytes = np.zeros(len(states), np.int64), np.zeros(len(states), np.int64)
    for stream, state in enumerate(states):
        state["hops"] += 1
        usual, saved_s, bits = state["usual"], state["saved_s"], predicted[stream]
        mean = bitrates[stream] * hop_s / np.exp(state["log_calibration"])
        # The quality at which recent audio would have met the request, and repaid any debt.
        steady, aim = 0, mean * (1 + saved_s / _REPAY_S)
        reserve_s = _reserve_s(state, hop_s)
        least = mean * (1 - (reserve_s - _MARGIN_S - saved_s) / _BRAKE_S)
        most = mean * min(1 + (reserve_s - _MARGIN_S + saved_s) / _BRAKE_S, _AIMED_MAX_PACKET)
        lowest = highest = 0
        for quality in range(QUALITIES):
            usual[quality] += (bits[quality] - usual[quality]) * _share(state, hop_s / _MEMORY_S)
            steady = quality if abs(usual[quality] - aim) < abs(usual[steady] - aim) else steady
            lowest += bits[quality] < least
            highest = quality if bits[quality] < most else highest
        qualities[stream] = min(max(steady, lowest), highest)
        affordable_s = min(hop_s + saved_s + reserve_s, _MAX_PACKET * hop_s)
        max_bytes[stream] = max(affordable_s, hop_s / 2) * bitrates[stream] / 8
    return qualities, max_bytes


@njit(cache=True, nogil=True)
def spend(
    states: np.ndarray,
    sizes: np.ndarray,
    predicted: np.ndarray,
    qualities: np.ndarray,
    bitrates: np.ndarray,
    hop_s: float,
) -> None:
    for stream, state in enumerate(states):
        bits = 8 * sizes[stream]
        state["saved_s"] = min(state["saved_s"] + hop_s - bits / bitrates[stream], _RESERVE_S)
        state["hops_left"] -= 1
        if bits:
            miss = np.log(bits / predicted[stream, max(qualities[stream], 0)])
            state["log_calibration"] += (miss - state["log_calibration"]) * _share(
                state, hop_s / _CALIBRATION_S
            )


@njit(cache=True)
def _reserve_s(state: np.void, hop_s: float) -> float:
    if state["hops_left"] > 0:
        return min(_MARGIN_S + _TAPER * hop_s * (state["hops_left"] - 1), _RUN_RESERVE_S)
    return _RUN_RESERVE_S if state["forked"] else _RESERVE_S


@njit(cache=True)
def _share(state: np.void, usual: float) -> float:
    """Of the latest hop in a running mean."""
    return max(1 / state["hops"], usual)
