"""What the network that picks a hop's blocks and right overlap is shown. It is all in the frame."""

import math

import numpy as np
from numba import njit

from streamcodec.dsp import mdct
from streamcodec.models.standard.geometry import MAX_OVERLAPS, MAX_SPLITS, Geometry

_REGION_BANDS = np.array([0, 3, 6, 9, 12, 17, 24, 32])
_REGIONS = len(_REGION_BANDS) - 1
_STRETCHES = 16
_SPANS = ((0, 8), (4, 12), (8, 16), (2, 6), (6, 10), (10, 14))  # edges and middle, wide and narrow
_FLOOR = 0.15  # of a band's level: detail below this will not be sent anyway
_SITUATION = MAX_OVERLAPS + MAX_SPLITS + 1


def feature_count(geometry: Geometry) -> int:
    sizes = geometry.cells_per_band.bit_length()
    return (sizes + 1) * _REGIONS + 2 * (_STRETCHES + len(_SPANS)) + 1 + _SITUATION


def sound_features(frames: np.ndarray, loudness: np.ndarray, geometry: Geometry) -> np.ndarray:
    """How sparse (groups, channels, 2 * hop) frames are at each block size, and their course."""
    features = np.zeros((len(frames), feature_count(geometry)), np.float32)
    _fill(features, frames, loudness, geometry.trial_transform, geometry.band_edges)
    return features


@njit(cache=True, nogil=True)
def add_situation(
    features: np.ndarray, headers: np.ndarray, before: np.ndarray, kbps: np.ndarray
) -> None:
    """The left overlap, the split of a hop that may be leant on, and the bitrate of a channel."""
    for group in range(len(features)):
        own = features[group, -_SITUATION:]
        own[headers[group]["left"]] = 16
        own[MAX_OVERLAPS + before[group]["split"]] = 16 * (before[group]["gains"][0] > 0)
        own[-1] = 16 * math.log2(kbps[group] / 32)


@njit(cache=True, nogil=True)
def _fill(
    features: np.ndarray,
    frames: np.ndarray,
    loudness: np.ndarray,
    plan: mdct.Plan,
    edges: np.ndarray,
) -> None:
    sizes, channels = len(plan.runs), frames.shape[1]
    trials = np.empty((sizes, channels, frames.shape[2] // 2), np.float32)
    for group in range(len(frames)):
        own, frame, level = features[group], frames[group], loudness[group] + 1e-12
        for size in range(sizes):
            for channel in range(channels):
                for i, value in enumerate(mdct.analyse(frame[channel], size, size, size, plan)):
                    trials[size, channel, i] = abs(value)
        own[0], middle = 16 * (channels - 1), 1 + (sizes + 1) * _REGIONS
        _sparseness(own[1:middle].reshape(sizes + 1, _REGIONS), trials, edges, level)
        _course(own[middle:-_SITUATION].reshape(2, -1), frame, level)


@njit(cache=True, fastmath=True)
def _sparseness(out: np.ndarray, trials: np.ndarray, edges: np.ndarray, loudness: float) -> None:
    """By region: the bits of one block, what each other size adds to that, and the level."""
    sizes, channels, hop = trials.shape
    for region in range(_REGIONS):
        first, last = _REGION_BANDS[region], _REGION_BANDS[region + 1]
        share = 1 / (channels * (edges[last] - edges[first]))
        for channel in range(channels):
            for band in range(first, last):
                low, high = edges[band], edges[band + 1]
                level = loudness * 1e-4 + trials[0, channel, low:high].mean()
                scale = 1 / (_FLOOR * level + loudness * (3e-3 if low < hop // 8 else 4e-4))
                out[sizes, region] += share * (high - low) * np.log2(level / loudness)
                for size in range(sizes):
                    product = 1.0
                    for i in range(low, high):
                        product *= 1 + min(trials[size, channel, np.uint64(i)] * scale, 500.0)
                    out[size, region] += share * np.log2(product)
        for size in range(1, sizes):
            out[size, region] = 48 * np.tanh(2 * (out[size, region] - out[0, region]))
        out[0, region] = 32 * (out[0, region] - 2.3)
        out[sizes, region] = 4 * (out[sizes, region] + 3)


@njit(cache=True, fastmath=True)
def _course(out: np.ndarray, frame: np.ndarray, loudness: float) -> None:
    """For the whole sound and its treble: the level through the frame, and how uneven it is."""
    energy = np.full((2, _STRETCHES), loudness**2 * 1e-5)
    length = frame.shape[1] // _STRETCHES
    for row in frame:
        for stretch in range(_STRETCHES):
            part = row[max(stretch * length - 2, 0) : (stretch + 1) * length]
            whole = treble = 0.0
            for n in range(len(part) - 2):
                now, last, before = part[n + 2], part[n + 1], part[n]
                whole += np.float64(now - 0.9 * last) ** 2
                treble += np.float64(now - 2 * last + before) ** 2
            energy[0, stretch] += whole
            energy[1, stretch] += treble
    for kind in range(2):
        course = np.log2(energy[kind])
        mean = course.mean()
        for stretch in range(_STRETCHES):
            out[kind, stretch] = 24 * np.tanh((course[stretch] - mean) / 4)
        for span, (low, high) in enumerate(_SPANS):
            excess = np.log2(energy[kind, low:high].mean()) - course[low:high].mean()
            out[kind, _STRETCHES + span] = 12 * np.log2(excess + 0.02) + 36
