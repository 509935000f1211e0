"""Joint stereo: each of a few regions of the spectrum is turned onto its strongest direction.

A rotation covers centred, hard-panned and out-of-phase sound alike, and leaves noise as it is.
"""

import numpy as np
from numba import njit

ANGLE_BITS = 5
ANGLES = 1 << ANGLE_BITS  # over half a turn
CENTRE = ANGLES // 4
REGION_BANDS = np.array([0, 2, 5, 9, 14, 21, 32])
REGIONS = len(REGION_BANDS) - 1
# By region, in octaves of the two channels' energy product.
_WORTH_CHANGING = (0.6, 0.6, 0.5, 0.3, 0.2, 0.2)
# Where only the envelope is sent, each ear's own envelope counts for more than a small saving.
_WORTH_APART = (0.0, 0.0, 0.25, 0.6, 1.2, 1.2)


@njit(cache=True)
def choose_angles(pair: np.ndarray, band_edges: np.ndarray) -> np.ndarray:
    """Each region keeps the angle of the one below, which costs one bit, unless another pays."""
    angles = np.zeros(REGIONS, np.int64)
    kept = CENTRE
    total = np.sum(pair.astype(np.float64) ** 2)
    for region in range(REGIONS):
        ll = rr = lr = 0.0
        for i in range(band_edges[REGION_BANDS[region]], band_edges[REGION_BANDS[region + 1]]):
            left, right = np.float64(pair[0, i]), np.float64(pair[1, i])
            ll, rr, lr = ll + left * left, rr + right * right, lr + left * right
        best = round(np.arctan2(2 * lr, ll - rr) / (2 * np.pi) * ANGLES) % ANGLES
        options, apart = (kept, best, 0), min(ll, rr) > 0.1 * max(ll, rr)
        floor = 1e-3 * (ll + rr) + 1e-7 * total + 1e-40
        costs = np.zeros(len(options))
        for option, angle in enumerate(options):
            turn = 2 * np.pi * angle / ANGLES
            excess = 0.5 * (ll - rr) * np.cos(turn) + lr * np.sin(turn)
            # The weaker direction must not end up first, unless it is left beside right.
            first = 0.5 * (ll + rr) + (excess if apart and angle == 0 else abs(excess))
            costs[option] = np.log2((first + floor) * (0.5 * (ll + rr) - excess + floor))
            costs[option] += (angle != kept) * _WORTH_CHANGING[region] * 1024 / pair.shape[1]
            costs[option] -= (apart and angle == 0) * _WORTH_APART[region]
        angles[region] = kept = options[costs.argmin()]
    return angles


@njit(cache=True)
def rotate(pair: np.ndarray, angles: np.ndarray, band_edges: np.ndarray, sense: int) -> np.ndarray:
    """(2, hop) left and right -> first and second; a `sense` of -1 goes back."""
    turned = np.empty(pair.shape, np.float32)
    for region in range(REGIONS):
        turn = sense * np.pi * angles[region] / ANGLES
        cos, sin = np.cos(turn), np.sin(turn)
        for i in range(band_edges[REGION_BANDS[region]], band_edges[REGION_BANDS[region + 1]]):
            turned[0, i] = cos * pair[0, i] + sin * pair[1, i]
            turned[1, i] = cos * pair[1, i] - sin * pair[0, i]
    return turned
