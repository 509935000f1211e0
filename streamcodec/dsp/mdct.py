"""The MDCT, with a time resolution that may differ between the bass, the middle and the treble.

A frame is two hops long, and its middle half is the hop's own. A fold rotates the samples on
either side of an edge into each other, under the square root of a Hann window; a DCT-IV follows.
Every step is orthogonal, so any overlap goes with any blocks, and synthesis is analysis transposed.

Overlaps and block counts come in threes, one for each range, and get no longer towards the treble.
Coefficients are interleaved: index = bin * blocks + block, so an index is a frequency in any case.
"""

import functools
import itertools

import numpy as np
import scipy.fft
from numba import njit

from streamcodec.dsp.transform import dct4

ByRange = tuple[int, int, int]
_Edge = tuple[np.ndarray, np.ndarray, np.ndarray]

_CROSSOVER_BINS = 16  # the overlap between two ranges


def range_edges(hop: int) -> tuple[int, int, int, int]:
    """In bins. At 48 kHz the ranges meet at 1.5 and 3.75 kHz."""
    return 0, hop // 16, hop * 5 // 32, hop


def analyse(frames: np.ndarray, left: ByRange, right: ByRange, blocks: ByRange) -> np.ndarray:
    """(rows, 2 * hop) -> (rows, hop), with overlaps of `left` and `right` samples."""
    hop = frames.shape[1] // 2
    folded = _folded(
        np.ascontiguousarray(frames, np.float32),
        _edge_rotations(hop, left),
        _edge_rotations(hop, right),
    )
    runs = _runs(hop, blocks)
    if len(runs) == 1:
        return _to_blocks(folded, blocks[0])
    # An MDCT along frequency turns each range back into time, where it can be cut into blocks.
    spectrum = dct4(folded)
    for start, _, _ in runs[1:]:
        _fold(spectrum, start, hop, _rotations(_CROSSOVER_BINS), 1)
    for start, stop, count in runs:
        if count > 1:
            spectrum[:, start:stop] = _to_blocks(dct4(spectrum[:, start:stop]), count)
    return spectrum


def synthesise(
    coefficients: np.ndarray, left: ByRange, right: ByRange, blocks: ByRange
) -> np.ndarray:
    """(rows, hop) -> (rows, 2 * hop), windowed. Overlap-add cancels its aliasing."""
    hop = coefficients.shape[1]
    runs = _runs(hop, blocks)
    if len(runs) == 1:
        folded = _from_blocks(coefficients, blocks[0])
    else:
        spectrum = coefficients.copy()
        for start, stop, count in runs:
            if count > 1:
                spectrum[:, start:stop] = dct4(_from_blocks(spectrum[:, start:stop], count))
        for start, _, _ in runs[1:]:
            _fold(spectrum, start, hop, _rotations(_CROSSOVER_BINS), -1)
        folded = dct4(spectrum)
    return _unfolded(folded, _edge_rotations(hop, left), _edge_rotations(hop, right))


@functools.cache
def _runs(hop: int, blocks: ByRange) -> list[tuple[int, int, int]]:
    """The first bin, last bin and block count of each stretch of ranges that are alike."""
    edges = range_edges(hop)
    firsts = [n for n in range(3) if not n or blocks[n] != blocks[n - 1]]
    return [(edges[a], edges[b], blocks[a]) for a, b in itertools.pairwise([*firsts, 3])]


def _to_blocks(samples: np.ndarray, count: int) -> np.ndarray:
    rows, length = samples.shape
    if count == 1:
        return dct4(samples)
    work = np.array(samples, order="C")
    _fold(work, length // count, length // count, _rotations(length // count), 1)
    return dct4(work.reshape(rows, count, -1)).transpose(0, 2, 1).reshape(rows, length)


def _from_blocks(coefficients: np.ndarray, count: int) -> np.ndarray:
    rows, length = coefficients.shape
    if count == 1:
        return dct4(coefficients)
    blocks = dct4(coefficients.reshape(rows, -1, count).transpose(0, 2, 1))
    samples = np.ascontiguousarray(blocks).reshape(rows, length)
    _fold(samples, length // count, length // count, _rotations(length // count), -1)
    return samples


def _angles(overlap: int, length: int) -> np.ndarray:
    """A fold's rotation at each distance from the edge."""
    return np.pi / 4 * np.maximum(1 - (2 * np.arange(length) + 1) / overlap, 0)


@functools.cache
def _rotations(overlap: int) -> np.ndarray:
    angles = _angles(overlap, overlap // 2)
    return np.stack((np.cos(angles), np.sin(angles))).astype(np.float32)


@functools.cache
def _edge_rotations(hop: int, overlaps: ByRange) -> _Edge:
    """The treble's fold, then the further rotation that lengthens it for the ranges below.

    That is the difference in angle, low-passed. Its singular vectors pair a shape after the edge
    with one before it, and its singular values are the angles by which each pair turns.
    """
    half, size = hop // 2, hop // 10
    unit = np.eye(size, half)
    even, odd = scipy.fft.dct(unit, 4, norm="ortho"), scipy.fft.dst(unit, 4, norm="ortho")
    turn = np.zeros((size, size))
    for edge, below, above in zip(range_edges(hop)[1:], overlaps, overlaps[1:], strict=False):
        passed = np.sin(np.pi / 2 * np.clip(1 - (2 * np.arange(size) - edge) / (edge / 4), 0, 1))
        extra = _angles(below, half) - _angles(above, half)
        turn += np.outer(passed, passed) * ((even * extra) @ odd.T)
    after, angles, before = np.linalg.svd(turn)
    kept = angles > 1e-5
    shapes = np.stack((after.T[kept] @ even, (before[kept] @ odd)[:, ::-1]))
    turns = np.stack((np.cos(angles[kept]) - 1, np.sin(angles[kept])))
    return _rotations(overlaps[-1]), shapes.astype(np.float32), turns.astype(np.float32)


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


@njit(cache=True)
def _folded(frames: np.ndarray, left: _Edge, right: _Edge) -> np.ndarray:
    work, half = frames.copy(), frames.shape[1] // 4
    _fold_edge(work, half, left, 1)
    _fold_edge(work, 3 * half, right, 1)
    return work[:, half : 3 * half].copy()


@njit(cache=True)
def _unfolded(folded: np.ndarray, left: _Edge, right: _Edge) -> np.ndarray:
    half = folded.shape[1] // 2
    frames = np.zeros((len(folded), 4 * half), np.float32)
    for row in range(len(folded)):
        for n in range(2 * half):
            frames[row, half + n] = folded[row, n]
    _fold_edge(frames, half, left, -1)
    _fold_edge(frames, 3 * half, right, -1)
    return frames


@njit(cache=True, fastmath=True)
def _fold_edge(rows: np.ndarray, edge: int, overlap: _Edge, sense: int) -> None:
    rotations, shapes, turns = overlap
    half = shapes.shape[2]
    if sense > 0:
        _fold(rows, edge, rows.shape[1], rotations, sense)
    for row in range(len(rows)):
        after, before = rows[row, edge : edge + half], rows[row, edge - half : edge]
        for pair in range(shapes.shape[1]):
            late, early = shapes[0, pair], shapes[1, pair]
            a = b = np.float32(0)
            for j in range(half):
                a += late[j] * after[j]
                b += early[j] * before[j]
            shrink, cross = turns[0, pair], turns[1, pair] * np.float32(sense)
            a, b = shrink * a + cross * b, shrink * b - cross * a
            for j in range(half):
                after[j] += a * late[j]
            for j in range(half):
                before[j] += b * early[j]
    if sense < 0:
        _fold(rows, edge, rows.shape[1], rotations, sense)
