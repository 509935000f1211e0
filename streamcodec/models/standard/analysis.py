"""The encoder's front end, which has no learned parts: frames to normalised coefficients."""

import math
from dataclasses import dataclass

import numpy as np
from numba import njit

from streamcodec.dsp import mdct
from streamcodec.models.standard import stereo
from streamcodec.models.standard.geometry import Geometry
from streamcodec.models.standard.header import MAX_GAIN, MAX_GAP, MAX_QUIET, UNIT_GAIN, Header

_LOUDNESS_WINDOW_S = 0.1
_LOUDNESS_FALL_DB_PER_S = 1.5
_SILENT_GAP = 13  # octaves below the first channel at which the second is left out


@dataclass(frozen=True, slots=True)
class Analysed:
    header: Header
    coefficients: np.ndarray
    """(coded channels, hop), rotated and divided by their scales."""
    energies: np.ndarray
    """(coded channels, cells): mean squares."""


def groups_of(channels: int) -> list[slice]:
    """Neighbouring channels are coded in pairs."""
    return [slice(first, min(first + 2, channels)) for first in range(0, channels, 2)]


class Loudness:
    """The RMS level of a stream's recent loud passages.

    What is audible is judged against that, and not against full scale, since the listener will set
    the volume. So the input's level does not matter.
    """

    def __init__(self, hop_seconds: float, level: float = 0.0) -> None:
        self._level = level
        self._power = 0.0
        self._smoothing = hop_seconds / _LOUDNESS_WINDOW_S
        self._fall = 10 ** (-_LOUDNESS_FALL_DB_PER_S * hop_seconds / 20)

    def follow(self, rows: np.ndarray) -> float:
        """The level, once the next (channels, 2 * hop) frame has been heard."""
        self._power += self._smoothing * (_power(rows) - self._power)
        self._level = max(self._level * self._fall, math.sqrt(self._power))
        return self._level


def analyse(
    rows: np.ndarray, left: int, right: int, split: int, loudness: float, geometry: Geometry
) -> Analysed:
    """One group's (channels, 2 * hop) frame, under the given overlaps and split."""
    tiling = geometry.tilings[split]
    coefficients = mdct.analyse(
        rows, geometry.overlaps[left], geometry.overlaps[right], tiling.blocks
    )
    angles = None
    if len(rows) == 2:
        angles = stereo.choose_angles(coefficients, geometry.band_edges)
        coefficients = stereo.rotate(coefficients, angles, geometry.band_edges, 1)
    gains = _gains(coefficients)
    quiet = min(max(_gain_of(loudness) - gains[0] + 1, 0), MAX_QUIET) if gains else 0
    header = Header(left, right, split, gains, quiet, angles)
    coefficients = coefficients[: len(gains)] / header.scales.reshape(-1, 1)
    energies = _cell_energies(coefficients, tiling.cell, tiling.stride, geometry.cells)
    return Analysed(header, coefficients, energies)


def _gain_of(level: float) -> int:
    return round(math.log2(level + 1e-30)) + UNIT_GAIN


def _gains(coefficients: np.ndarray) -> tuple[int, ...]:
    first, *rest = (_gain_of(math.sqrt(np.dot(row, row) / len(row))) for row in coefficients)
    first = min(max(first, *rest, 0), MAX_GAIN)
    if not first:
        return ()
    return first, *(min(max(g, first - MAX_GAP), first) for g in rest if g > first - _SILENT_GAP)


@njit(cache=True, fastmath=True)
def _power(rows: np.ndarray) -> float:
    """The mean over channels, leaving out DC."""
    total = 0.0
    for row in rows:
        total += row.astype(np.float64).var()
    return total / len(rows)


@njit(cache=True, fastmath=True)
def _cell_energies(
    coefficients: np.ndarray, cell: np.ndarray, stride: np.ndarray, cells: int
) -> np.ndarray:
    """Smoothed over neighbouring bins, as one coefficient alone says little about the level."""
    rows, hop = coefficients.shape
    energies = np.zeros((rows, cells), np.float32)
    sizes = np.bincount(cell)
    for row in range(rows):
        power = coefficients[row] ** 2
        for i in range(hop):
            below = power[i - stride[i] if i >= stride[i] else i]
            above = power[i + stride[i] if i + stride[i] < hop else i]
            energies[row, cell[i]] += (2 * power[i] + below + above) / (4 * sizes[cell[i]])
    return energies
