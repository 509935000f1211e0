"""The encoder's front end, which has no learned parts: frames to normalised coefficients."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from streamcodec.dsp import mdct
from streamcodec.models.standard import stereo
from streamcodec.models.standard.geometry import BANDS, Array, Geometry
from streamcodec.models.standard.header import MAX_GAIN, MAX_GAP, MAX_QUIET, UNIT_GAIN, scale_of

_LOUDNESS_WINDOW_S = 0.1
_LOUDNESS_FALL_DB_PER_S = 1.5
_SILENT_GAP = 13  # octaves below the first channel at which the second is left out
BAND_FEATURES = 3


class Analysed(NamedTuple):
    """By row."""

    coefficients: Array
    """Rotated, and divided by their scale."""
    energies: Array
    """Each cell's mean square."""
    features: Array
    """(rows, BAND_FEATURES, BANDS): level, peakiness, and likeness to a first channel."""


@njit(cache=True, nogil=True, fastmath=True)
def follow_loudness(frames: np.ndarray, state: np.ndarray, hop_s: float) -> None:
    """Moves each stream's (level, power) on by one (channels, 2 * hop) frame.

    The level is the RMS of the stream's recent loud passages. What is audible is judged against
    that, and not against full scale, since the listener will set the volume.
    """
    fall = 10 ** (-_LOUDNESS_FALL_DB_PER_S * hop_s / 20)
    for stream in range(len(frames)):
        power = 0.0
        for row in frames[stream]:
            total = squares = 0.0
            for n in range(len(row)):
                total, squares = total + row[n], squares + np.float64(row[n]) ** 2
            power += max(squares / len(row) - (total / len(row)) ** 2, 0) / frames.shape[1]
        state[stream, 1] += hop_s / _LOUDNESS_WINDOW_S * (power - state[stream, 1])
        state[stream, 0] = max(state[stream, 0] * fall, math.sqrt(state[stream, 1]))


def analyse(
    frames: np.ndarray,
    headers: np.ndarray,
    before: np.ndarray,
    loudness: np.ndarray,
    geometry: Geometry,
    apart: np.ndarray = stereo.WORTH_APART,
) -> Analysed:
    """(groups, channels, 2 * hop) frames under their headers' blocks. Fills in the headers."""
    edges = geometry.band_edges
    rows = _transform(frames, headers, before, loudness, geometry.transform, edges, apart)
    energies = _cell_energies(rows, headers, geometry.cell, geometry.stride, geometry.cells)
    return Analysed(rows, energies, _band_features(rows, len(frames), edges))


@njit(cache=True, nogil=True, fastmath=True)
def _transform(
    frames: np.ndarray,
    headers: np.ndarray,
    before: np.ndarray,
    loudness: np.ndarray,
    plan: mdct.Plan,
    edges: np.ndarray,
    apart: np.ndarray,
) -> np.ndarray:
    groups, width, hop = frames.shape[0], frames.shape[1], frames.shape[2] // 2
    rows, own = np.zeros((width * groups, hop), np.float32), np.empty((width, hop), np.float32)
    for group in range(groups):
        header = headers[group]
        layout, gains = (header["left"], header["right"], header["split"]), header["gains"]
        for channel in range(width):
            for i, value in enumerate(mdct.analyse(frames[group, channel], *layout, plan)):
                own[channel, i] = value
        if width == 2:
            stereo.choose_angles(own, header, before[group], edges, apart)
            stereo.rotate(own, header, edges, 1.0)
        for channel in range(width):
            power = 0.0
            for i in range(hop):
                power += np.float64(own[channel, i]) ** 2
            gains[channel] = _gain_of(math.sqrt(power / hop))
        gains[0] = first = min(max(gains[0], gains[width - 1], 0), MAX_GAIN)
        heard = width == 2 and gains[1] > first - _SILENT_GAP
        gains[1] = min(max(gains[1], first - MAX_GAP, 0), first) if heard else 0
        header["quiet"] = min(max(_gain_of(loudness[group]) - first + 1, 0), MAX_QUIET)
        for channel in range(width):
            scale = np.float32((gains[channel] > 0) / scale_of(gains[channel]))
            for i in range(hop):
                rows[channel * groups + group, i] = own[channel, i] * scale
    return rows


@njit(cache=True)
def _gain_of(level: float) -> int:
    return round(math.log2(level + 1e-30)) + UNIT_GAIN


@njit(cache=True, nogil=True, fastmath=True)
def _cell_energies(
    rows: np.ndarray, headers: np.ndarray, cell: np.ndarray, stride: np.ndarray, cells: int
) -> np.ndarray:
    """Smoothed over neighbouring bins, as one coefficient alone says little about the level."""
    energies, hop = np.zeros((len(rows), cells), np.float32), rows.shape[1]
    for row in range(len(rows)):
        split, sizes = headers[row % len(headers)]["split"], np.zeros(cells, np.float32)
        for i in range(hop):
            apart = stride[split, i]
            below = rows[row, np.uint64(i - apart if i >= apart else i)]
            above = rows[row, np.uint64(i + apart if i + apart < hop else i)]
            energies[row, cell[split, i]] += rows[row, i] ** 2 * np.float32(2) + below**2 + above**2
            sizes[cell[split, i]] += np.float32(4)
        for c in range(cells):
            energies[row, c] /= sizes[c]
    return energies


@njit(cache=True, nogil=True, fastmath=True)
def _band_features(rows: np.ndarray, groups: int, edges: np.ndarray) -> np.ndarray:
    features = np.zeros((len(rows), BAND_FEATURES, BANDS), np.float32)
    for row in range(len(rows)):
        for band in range(BANDS):
            own = rows[row, edges[band] : edges[band + 1]]
            first = rows[row % groups, edges[band] : edges[band + 1]]
            roots = power = first_power = product = np.float32(0)
            for i in range(len(own)):
                size = abs(own[i]) + np.float32(2e-4)
                roots, power = roots + np.sqrt(size), power + size * size
                first_power, product = first_power + first[i] ** 2, product + first[i] * own[i]
            typical = 2 * np.log2(roots / len(own))
            features[row, 0, band] = 4 * typical + 16
            features[row, 1, band] = 24 * (np.log2(power / len(own)) / 2 - typical)
            if row >= groups:
                features[row, 2, band] = 48 * product / np.sqrt(power * first_power + 1e-20)
    return features
