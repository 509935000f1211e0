"""What the network that picks a hop's blocks and right overlap is shown. It is all in the frame."""

import math

import numpy as np
from numba import njit

from streamcodec.dsp import mdct
from streamcodec.models.standard.geometry import MAX_OVERLAPS, MAX_SPLITS, Geometry

_REGION_BANDS = np.array([0, 3, 6, 9, 12, 17, 24, 32])
_STRETCHES = 16
_SPANS = ((0, 8), (4, 12), (8, 16), (2, 6), (6, 10), (10, 14))  # edges and middle, wide and narrow
_FLOOR = 0.15  # of a band's level: detail below this will not be sent anyway
_SITUATION = MAX_OVERLAPS + MAX_SPLITS + 1


def feature_count(geometry: Geometry) -> int:
    sizes = geometry.cells_per_band.bit_length()
    return (sizes + 1) * (len(_REGION_BANDS) - 1) + 2 * (_STRETCHES + len(_SPANS)) + 1 + _SITUATION


def sound_features(rows: np.ndarray, loudness: float, geometry: Geometry) -> np.ndarray:
    """How sparse (channels, 2 * hop) samples are at each block size, and their course in time."""
    trials = []
    for doublings in range(geometry.cells_per_band.bit_length()):
        count, size = 1 << doublings, geometry.hop >> doublings
        trials.append(mdct.analyse(rows, (size,) * 3, (size,) * 3, (count,) * 3))
    return _features(np.array(trials), rows, geometry.band_edges, loudness + 1e-12)


def situation_features(left: int, previous_split: int | None, kbps: float) -> np.ndarray:
    """`previous_split` is given if the hop may lean on the one before. `kbps` is for a channel."""
    features = np.zeros(_SITUATION, np.float32)
    features[left] = 16
    if previous_split is not None:
        features[MAX_OVERLAPS + previous_split] = 16
    features[-1] = 16 * math.log2(kbps / 32)
    return features


@njit(cache=True, fastmath=True)
def _features(
    trials: np.ndarray, rows: np.ndarray, edges: np.ndarray, loudness: float
) -> np.ndarray:
    sizes, channels, hop = trials.shape
    spectral = np.zeros((sizes + 1, len(_REGION_BANDS) - 1))
    for region in range(spectral.shape[1]):
        first, last = _REGION_BANDS[region], _REGION_BANDS[region + 1]
        share = 1 / (channels * (edges[last] - edges[first]))
        for channel in range(channels):
            for band in range(first, last):
                low, high = edges[band], edges[band + 1]
                level = loudness * 1e-4
                for i in range(low, high):
                    level += abs(trials[0, channel, i]) / (high - low)
                scale = 1 / (_FLOOR * level + loudness * (3e-3 if low < hop // 8 else 4e-4))
                spectral[sizes, region] += share * (high - low) * np.log2(level / loudness)
                for size in range(sizes):
                    product = 1.0
                    for i in range(low, high):
                        product *= 1 + min(abs(trials[size, channel, i]) * scale, 500.0)
                    spectral[size, region] += share * np.log2(product)
    for size in range(1, sizes):
        spectral[size] = 48 * np.tanh(2 * (spectral[size] - spectral[0]))
    spectral[0] = 32 * (spectral[0] - 2.3)
    spectral[sizes] = 4 * (spectral[sizes] + 3)

    # The level of the whole sound and of its treble, against their own means.
    energy = np.full((2, _STRETCHES), loudness**2 * 1e-5)
    length = 2 * hop // _STRETCHES
    for channel in range(channels):
        for stretch in range(_STRETCHES):
            whole = treble = 0.0
            for n in range(max(stretch * length, 2), (stretch + 1) * length):
                now, last, before = rows[channel, n], rows[channel, n - 1], rows[channel, n - 2]
                whole += np.float64(now - 0.9 * last) ** 2
                treble += np.float64(now - 2 * last + before) ** 2
            energy[0, stretch] += whole
            energy[1, stretch] += treble
    course = np.log2(energy)
    unevenness = np.zeros((2, len(_SPANS)))
    for kind in range(2):
        for span, (low, high) in enumerate(_SPANS):
            excess = np.log2(energy[kind, low:high].mean()) - course[kind, low:high].mean()
            unevenness[kind, span] = 12 * np.log2(excess + 0.02) + 36
        course[kind] = 24 * np.tanh((course[kind] - course[kind].mean()) / 4)
    pair = np.full(1, 16.0 * (channels - 1))
    return np.concatenate((spectral.ravel(), course.ravel(), unevenness.ravel(), pair)).astype(
        np.float32
    )
