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
WORTH_APART = np.array([0.0, 0.0, 0.25, 0.6, 1.2, 1.2])


@njit(cache=True)
def expected_angle(header: np.void, before: np.void, region: int) -> int:
    """The one that costs a single bit: the last hop's if there is one, or the region below's."""
    if before["gains"][0]:
        return before["angles"][region]
    return header["angles"][region - 1] if region else CENTRE


@njit(cache=True, fastmath=True)
def choose_angles(
    pair: np.ndarray, header: np.void, before: np.void, band_edges: np.ndarray, apart: np.ndarray
) -> None:
    """Each region gets the expected angle unless another pays. `apart` is like WORTH_APART."""
    sums = np.zeros((REGIONS, 3))
    for region in range(REGIONS):
        ll = rr = lr = 0.0
        for i in range(band_edges[REGION_BANDS[region]], band_edges[REGION_BANDS[region + 1]]):
            left, right = np.float64(pair[0, np.uint64(i)]), np.float64(pair[1, np.uint64(i)])
            ll, rr, lr = ll + left * left, rr + right * right, lr + left * right
        sums[region, 0], sums[region, 1], sums[region, 2] = ll, rr, lr
    total = sums[:, :2].sum()
    for region in range(REGIONS):
        ll, rr, lr = sums[region, 0], sums[region, 1], sums[region, 2]
        kept, least = expected_angle(header, before, region), 1e30
        best = round(np.arctan2(2 * lr, ll - rr) / (2 * np.pi) * ANGLES) % ANGLES
        floor = 1e-3 * (ll + rr) + 1e-7 * total + 1e-40
        for angle in (kept, best, 0):
            turn = 2 * np.pi * angle / ANGLES
            excess = 0.5 * (ll - rr) * np.cos(turn) + lr * np.sin(turn)
            beside = angle == 0 and min(ll, rr) > 0.1 * max(ll, rr)
            # The weaker direction must not end up first, unless it is left beside right.
            first = 0.5 * (ll + rr) + (excess if beside else abs(excess))
            cost = np.log2((first + floor) * (0.5 * (ll + rr) - excess + floor))
            cost += (angle != kept) * _WORTH_CHANGING[region] * 1024 / pair.shape[1]
            if (cost := cost - beside * apart[region]) < least:
                least, header["angles"][region] = cost, angle


@njit(cache=True, fastmath=True)
def rotate(pair: np.ndarray, header: np.void, band_edges: np.ndarray, sense: float) -> None:
    """(2, hop) left and right -> first and second, in place; a `sense` of -1 goes back."""
    for region in range(REGIONS):
        turn = sense * np.pi * header["angles"][region] / ANGLES
        cos, sin = np.float32(np.cos(turn)), np.float32(np.sin(turn))
        low, high = band_edges[REGION_BANDS[region]], band_edges[REGION_BANDS[region + 1]]
        first, second = pair[0, low:high], pair[1, low:high]
        for i in range(high - low):
            first[i], second[i] = cos * first[i] + sin * second[i], cos * second[i] - sin * first[i]
