"""The MDCT with a choice of overlaps and block counts, as folds followed by DCT-IVs.

A frame is two hops long, and its middle half is the hop's own. A fold rotates the samples on
either side of an edge into each other, under the square root of a Hann window. Folds and DCTs are
all orthogonal, so any overlap goes with any number of blocks, and synthesis is analysis transposed.
Coefficients are interleaved: index = bin * blocks + block, so an index is a frequency in any case.
"""

import functools

import numpy as np
from numba import njit

from streamcodec.dsp.transform import dct4


def fold_edges(frames: np.ndarray, left: int, right: int) -> np.ndarray:
    """(rows, 2 * hop) -> (rows, hop), with overlaps of `left` and `right` samples."""
    hop = frames.shape[1] // 2
    work = np.array(frames, np.float32, order="C")
    _fold(work, hop // 2, 2 * hop, _rotations(left), 1)
    _fold(work, 3 * hop // 2, 2 * hop, _rotations(right), 1)
    return work[:, hop // 2 : 3 * hop // 2]


def transform_blocks(folded: np.ndarray, blocks: int) -> np.ndarray:
    """(rows, hop) folded samples -> (rows, hop) coefficients."""
    rows, hop = folded.shape
    if blocks == 1:
        return dct4(folded)
    work = np.array(folded, order="C")
    _fold(work, hop // blocks, hop // blocks, _rotations(hop // blocks), 1)
    return dct4(work.reshape(rows, blocks, -1)).transpose(0, 2, 1).reshape(rows, hop)


def synthesise(coefficients: np.ndarray, left: int, right: int, blocks: int) -> np.ndarray:
    """(rows, hop) -> (rows, 2 * hop), windowed. Overlap-add cancels its aliasing."""
    rows, hop = coefficients.shape
    samples = dct4(coefficients.reshape(rows, -1, blocks).transpose(0, 2, 1))
    folded = np.ascontiguousarray(samples).reshape(rows, hop)
    _fold(folded, hop // blocks, hop // blocks, _rotations(hop // blocks), -1)
    frames = np.zeros((rows, 2 * hop), np.float32)
    frames[:, hop // 2 : 3 * hop // 2] = folded
    _fold(frames, hop // 2, 2 * hop, _rotations(left), -1)
    _fold(frames, 3 * hop // 2, 2 * hop, _rotations(right), -1)
    return frames


@functools.cache
def _rotations(overlap: int) -> np.ndarray:
    angles = np.pi / 4 + np.pi / 2 * (np.arange(overlap // 2) + 0.5) / overlap
    return np.stack((np.sin(angles), np.cos(angles))).astype(np.float32)


@njit(cache=True)
def _fold(rows: np.ndarray, first: int, spacing: int, rotations: np.ndarray, sense: int) -> None:
    """Folds in place at `first` and every `spacing` after it; a `sense` of -1 unfolds."""
    for row in rows:
        for edge in range(first, len(row), spacing):
            for j in range(rotations.shape[1]):
                keep, cross = rotations[0, j], rotations[1, j] * np.float32(sense)
                after, before = row[edge + j], row[edge - 1 - j]
                row[edge + j] = keep * after + cross * before
                row[edge - 1 - j] = keep * before - cross * after
