"""The MDCT, with a time resolution that may differ between the bass, the middle and the treble.

A frame is two hops long, and its middle half is the hop's own. A fold rotates the samples on
either side of an edge into each other, under the square root of a Hann window; a DCT-IV follows.
Every step is orthogonal, so any overlap goes with any blocks, and synthesis is analysis transposed.

Overlaps and block counts come in threes, one for each range, and get no longer towards the treble.
Coefficients are interleaved: index = bin * blocks + block, so an index is a frequency in any case.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.fft
from numba import njit

from streamcodec.dsp.fourier import circle, dct4_in_place

ByRange = tuple[int, int, int]
NO_OVERLAP = (1, 1, 1)

_CROSSOVER_BINS = 16  # the overlap between two ranges


class Plan(NamedTuple):
    """The tables for a list of overlaps and a list of splits, which calls then name by number."""

    edges: np.ndarray
    """By overlap: the treble's overlap, and how many pairs of `shapes` it has."""
    shapes: np.ndarray
    turns: np.ndarray
    runs: np.ndarray
    """By split: the first bin, last bin and block count of each stretch of like ranges."""
    circles: np.ndarray
    circle_starts: np.ndarray
    """By length."""


def range_edges(hop: int) -> tuple[int, int, int, int]:
    """In bins. At 48 kHz the ranges meet at 1.5 and 3.75 kHz."""
    return 0, hop // 16, hop * 5 // 32, hop


def plan_for(hop: int, overlaps: Sequence[ByRange], splits: Sequence[ByRange]) -> Plan:
    lengthenings = [_lengthening(hop, overlap) for overlap in overlaps]
    pairs = [len(angles) for _, angles in lengthenings]
    shapes = np.zeros((len(overlaps), max(pairs), 2, hop // 2), np.float32)
    turns = np.zeros((len(overlaps), max(pairs), 2), np.float32)
    for number, (own_shapes, angles) in enumerate(lengthenings):
        shapes[number, : len(angles)] = own_shapes
        turns[number, : len(angles)] = np.stack((np.cos(angles) - 1, np.sin(angles)), axis=1)

    runs, ranges = np.zeros((len(splits), 3, 3), np.int64), range_edges(hop)
    lengths = {hop, _CROSSOVER_BINS, *(overlap[-1] for overlap in overlaps)}
    for own_runs, blocks in zip(runs, splits, strict=True):
        firsts = [n for n in range(3) if not n or blocks[n] != blocks[n - 1]]
        for number, (a, b) in enumerate(itertools.pairwise([*firsts, 3])):
            own_runs[number] = ranges[a], ranges[b], blocks[a]
            lengths |= {ranges[b] - ranges[a], (ranges[b] - ranges[a]) // blocks[a]}
    ordered, starts = sorted(lengths), np.zeros(hop + 1, np.int64)
    starts[ordered] = 8 * np.cumsum([0, *ordered[:-1]])
    edges = np.array([(o[-1], count) for o, count in zip(overlaps, pairs, strict=True)])
    return Plan(edges, shapes, turns, runs, np.concatenate([*map(circle, ordered)]), starts)


@njit(cache=True)
def analyse(frame: np.ndarray, left: int, right: int, split: int, plan: Plan) -> np.ndarray:
    """2 * hop samples -> hop coefficients."""
    work, half = frame.copy(), len(frame) // 4
    _fold_edge(work, half, left, plan, 1.0)
    _fold_edge(work, 3 * half, right, plan, 1.0)
    own, runs = work[half : 3 * half], plan.runs[split]
    if not runs[1, 2]:
        _to_blocks(own, runs[0, 2], plan)
        return own
    # An MDCT along frequency turns each range back into time, where it can be cut into blocks.
    _dct(own, plan)
    for run in range(1, 3):
        if runs[run, 2]:
            _fold(own, runs[run, 0], _CROSSOVER_BINS, plan, 1.0)
    for run in range(3):
        if runs[run, 2] > 1:
            part = own[runs[run, 0] : runs[run, 1]]
            _dct(part, plan)
            _to_blocks(part, runs[run, 2], plan)
    return own


@njit(cache=True)
def synthesise(
    coefficients: np.ndarray, left: int, right: int, split: int, plan: Plan
) -> np.ndarray:
    """hop coefficients -> 2 * hop windowed samples. Overlap-add cancels their aliasing."""
    half = len(coefficients) // 2
    frame = np.zeros(4 * half, np.float32)
    own, runs = frame[half : 3 * half], plan.runs[split]
    for n in range(len(own)):
        own[n] = coefficients[n]
    if not runs[1, 2]:
        _from_blocks(own, runs[0, 2], plan)
    else:
        for run in range(3):
            if runs[run, 2] > 1:
                part = own[runs[run, 0] : runs[run, 1]]
                _from_blocks(part, runs[run, 2], plan)
                _dct(part, plan)
        for run in range(1, 3):
            if runs[run, 2]:
                _fold(own, runs[run, 0], _CROSSOVER_BINS, plan, -1.0)
        _dct(own, plan)
    _fold_edge(frame, half, left, plan, -1.0)
    _fold_edge(frame, 3 * half, right, plan, -1.0)
    return frame


@njit(cache=True)
def _dct(x: np.ndarray, plan: Plan) -> None:
    dct4_in_place(x, plan.circles[plan.circle_starts[len(x)] :])


@njit(cache=True)
def _to_blocks(x: np.ndarray, count: int, plan: Plan) -> None:
    work, length = x.copy(), len(x) // count
    for block in range(count):
        if block + 1 < count:
            _fold(work, (block + 1) * length, length, plan, 1.0)
        own = work[block * length : (block + 1) * length]
        _dct(own, plan)
        for n in range(length):
            x[np.uint64(n * count + block)] = own[n]


@njit(cache=True)
def _from_blocks(x: np.ndarray, count: int, plan: Plan) -> None:
    work, length = x.copy(), len(x) // count
    for block in range(count):
        own = x[block * length : (block + 1) * length]
        for n in range(length):
            own[n] = work[np.uint64(n * count + block)]
        _dct(own, plan)
        if block:
            _fold(x, block * length, length, plan, -1.0)


def _angles(overlap: int, length: int) -> np.ndarray:
    """A fold's rotation at each distance from the edge."""
    return np.pi / 4 * np.maximum(1 - (2 * np.arange(length) + 1) / overlap, 0)


def _lengthening(hop: int, overlaps: ByRange) -> tuple[np.ndarray, np.ndarray]:
    """The further rotation that lengthens the treble's fold for the ranges below.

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
    return np.stack((after.T[kept] @ even, (before[kept] @ odd)[:, ::-1]), axis=1), angles[kept]


@njit(cache=True, fastmath=True)
def _fold(x: np.ndarray, edge: int, overlap: int, plan: Plan, sense: float) -> None:
    """In place; a `sense` of -1 unfolds."""
    last = plan.circle_starts[overlap] + overlap - 1
    for j in range(overlap // 2):
        turn = plan.circles[np.uint64(last - 2 * j)]
        keep, cross = turn.real, turn.imag * np.float32(-sense)
        late, early = np.uint64(edge + j), np.uint64(edge - 1 - j)
        x[late], x[early] = keep * x[late] + cross * x[early], keep * x[early] - cross * x[late]


@njit(cache=True, fastmath=True)
def _fold_edge(x: np.ndarray, edge: int, overlap: int, plan: Plan, sense: float) -> None:
    half = len(x) // 4
    if sense > 0:
        _fold(x, edge, plan.edges[overlap, 0], plan, sense)
    after, before = x[edge : edge + half], x[edge - half : edge]
    for pair in range(plan.edges[overlap, 1]):
        late, early = plan.shapes[overlap, pair, 0], plan.shapes[overlap, pair, 1]
        a = b = np.float32(0)
        for j in range(half):
            a += late[j] * after[j]
            b += early[j] * before[j]
        shrink, cross = plan.turns[overlap, pair, 0], plan.turns[overlap, pair, 1]
        cross *= np.float32(sense)
        a, b = shrink * a + cross * b, shrink * b - cross * a
        for j in range(half):
            after[j] += a * late[j]
        for j in range(half):
            before[j] += b * early[j]
    if sense < 0:
        _fold(x, edge, plan.edges[overlap, 0], plan, sense)
