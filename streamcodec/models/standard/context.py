"""What the networks are shown of the symbols coded so far. All of it is small integers."""

import math
from dataclasses import dataclass

import numpy as np
from numba import njit

from streamcodec.models.dense import TILE
from streamcodec.models.standard.geometry import MAX_SPLITS, Plane, Tiling

OCTAVE = 16
"""Levels and step sizes count sixteenths of an octave."""
LIMIT = 255
CELL_OUTPUTS = 8
"""What the inverse CAE says of a cell: its level in steps, its step size, and free features."""
STEP = 1
REFERENCE_LATENTS = 32
LATENT_SCALE = 4
CHANGES = 4 + MAX_SPLITS

# A magnitude as the networks see it. Zero is kept for "not known".
_MAGNITUDES = np.array([min(8 + math.isqrt(1024 * n), LIMIT) for n in range(64)], np.float32)


@dataclass(frozen=True, slots=True)
class Coded:
    """One channel's hop as both ends know it, for later symbols to lean on."""

    split: int
    quality: int
    gain: int
    latents: np.ndarray
    magnitudes: np.ndarray
    earlier_magnitudes: np.ndarray | None
    steps: np.ndarray
    """Each coefficient's step, gain included."""


@njit(cache=True)
def magnitudes_of(symbols: np.ndarray) -> np.ndarray:
    seen = np.empty(len(symbols), np.float32)
    for i, symbol in enumerate(symbols):
        seen[i] = _MAGNITUDES[min(abs(symbol), len(_MAGNITUDES) - 1)]
    return seen


def planes_for(
    tiling: Tiling, steps: np.ndarray, previous: Coded | None, partner: Coded | None
) -> np.ndarray:
    """Everything but the channel's own magnitudes, which are filled in as they become known."""
    planes = np.zeros((len(Plane), len(steps)), np.float32)
    planes[Plane.PLACE] = tiling.place
    if previous:
        planes[Plane.PREVIOUS] = previous.magnitudes
        planes[Plane.PREVIOUS_STEP] = _difference(previous.steps, steps)
        if previous.earlier_magnitudes is not None:
            planes[Plane.BEFORE_PREVIOUS] = previous.earlier_magnitudes
    if partner:
        planes[Plane.PARTNER] = partner.magnitudes
        planes[Plane.PARTNER_STEP] = _difference(partner.steps, steps)
    return planes


@njit(cache=True)
def _difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.minimum(np.maximum(first - second, -LIMIT), LIMIT)


@njit(cache=True)
def gather(
    cells: np.ndarray, cell: np.ndarray, planes: np.ndarray, index: np.ndarray
) -> np.ndarray:
    """A row a coefficient: the outputs of its cell, then `planes` at each `index`."""
    flat, width = planes.ravel(), np.uint64(cells.shape[1])
    rows = np.empty((len(index), cells.shape[1] + index.shape[1]), np.float32)
    for row in range(len(index)):  # unsigned indices spare a test for negative ones
        own = np.uint64(cell[row])
        for column in range(width):
            rows[row, column] = cells[own, column]
        for column in range(np.uint64(index.shape[1])):
            rows[row, width + np.uint64(column)] = flat[index[row, column]]
    return rows


@njit(cache=True, fastmath=True)
def surroundings(
    cells: np.ndarray, cell: np.ndarray, sizes: np.ndarray, around: np.ndarray
) -> np.ndarray:
    """For the float networks: for each row of `around`, its cell and the `sizes` in and near it."""
    roots = np.zeros(len(sizes) + 1, np.float32)
    summary = np.zeros((len(cells), 3), np.float32)
    for i, size in enumerate(sizes):
        roots[i] = 8 + 32 * np.sqrt(min(size, np.float32(16)))
        summary[cell[i], 0] += roots[i]
        summary[cell[i], 1] += size * size
        summary[cell[i], 2] += 1
    extended = np.empty((len(cells), cells.shape[1] + 2), np.float32)
    for c in range(len(cells)):
        for column in range(cells.shape[1]):
            extended[c, column] = cells[c, column]
        extended[c, -2] = summary[c, 0] / summary[c, 2]
        extended[c, -1] = OCTAVE / 2 * np.log2(summary[c, 1] / summary[c, 2] + np.float32(0.01))
    return gather(extended, cell[around[:, 0]], roots, around)


def latent_context(
    own: Coded, conditions: np.ndarray, previous: Coded | None, partner: Coded | None
) -> tuple[np.ndarray, np.ndarray]:
    """What the envelope's prior sees: a summary row, and (4, latents) values for each latent."""
    nothing = np.zeros_like(own.latents)
    change = [0] * CHANGES
    earlier = nothing
    if previous:
        same = previous.split == own.split
        change[:3] = (
            16 * same,
            16 * (own.gain - previous.gain),
            8 * (own.quality - previous.quality),
        )
        change[4 + previous.split] = 16
        earlier = previous.latents
    return _latent_context(
        conditions, np.array(change), earlier, partner.latents if partner else nothing
    )


@njit(cache=True)
def _latent_context(
    conditions: np.ndarray, change: np.ndarray, earlier: np.ndarray, other: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    count = REFERENCE_LATENTS
    parts = (change, LATENT_SCALE * earlier[:count], LATENT_SCALE * other[:count])
    summary = np.concatenate((conditions, np.concatenate(parts).astype(np.float32)))
    each = np.zeros((4, len(earlier)), np.float32)
    if change[0]:  # under another split the latents mean something else
        each[0], each[1] = LATENT_SCALE * earlier, magnitudes_of(earlier) - 24
    if conditions[6]:
        each[2], each[3] = LATENT_SCALE * other, magnitudes_of(other) - 24
    return np.clip(summary, -LIMIT, LIMIT), np.clip(each, -LIMIT, LIMIT)


@njit(cache=True, fastmath=True)
def rate_features(
    coefficients: np.ndarray, edges: np.ndarray, conditions: np.ndarray
) -> np.ndarray:
    """Each band's level and peakiness, and the conditions: (rows, 2 * bands + conditions)."""
    bands = len(edges) - 1
    features = np.empty((len(coefficients), 2 * bands + conditions.shape[1]), np.float32)
    for row in range(len(coefficients)):
        for band in range(bands):
            sizes = np.abs(coefficients[row, edges[band] : edges[band + 1]]) + np.float32(2e-4)
            typical = 2 * np.log2(np.sqrt(sizes).mean())
            features[row, band] = 4 * typical + 16
            features[row, bands + band] = 24 * (np.log2((sizes * sizes).mean()) / 2 - typical)
    features[:, 2 * bands :] = conditions
    return features


def steps_of(cells: np.ndarray, tiling: Tiling) -> np.ndarray:
    """(rows, hop) step sizes."""
    return np.exp2(cells[..., STEP] / OCTAVE).take(tiling.cell, axis=1)


@njit(cache=True)
def distinct_surroundings(
    cells: np.ndarray,
    cell: np.ndarray,
    sizes: np.ndarray,
    around: np.ndarray,
    reach: int,
    least: float,
) -> tuple[np.ndarray, np.ndarray]:
    """`surroundings` without repeats, and each coefficient's row in it.

    Those of a cell that see no size above `least`, in the first `reach` places, share a row.
    """
    chosen = np.zeros((len(sizes) + TILE, around.shape[1]), around.dtype)
    rows, shared, count = np.empty(len(sizes), np.int64), np.full(len(cells), -1), 0
    for i in range(len(sizes)):
        quiet = True
        for column in range(reach):
            if around[i, column] < len(sizes) and sizes[around[i, column]] > least:
                quiet = False
                break
        if quiet and shared[cell[i]] >= 0:
            rows[i] = shared[cell[i]]
            continue
        if quiet:
            shared[cell[i]] = count
        for column in range(around.shape[1]):
            chosen[count, column] = around[i, column]
        rows[i], count = count, count + 1
    return surroundings(cells, cell, sizes, chosen[: count + -count % TILE]), rows
