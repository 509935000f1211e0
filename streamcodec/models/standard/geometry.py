"""How a hop's coefficients are arranged: bands, cells, passes and neighbourhoods.

A band's cells tile it in time and frequency. With one block they are all slices of frequency, with
the most blocks all slices of time. The envelope and the step size are constant within a cell.
"""

import functools
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

HOPS = (1024, 256)
PASSES = 4
_SHORTEST_BLOCK = 128
_BAND_EIGHTHS = [1] * 4 + [2] * 8 + [3] * 5 + [4] * 4 + [5] * 3 + [6] * 3 + [7, 7, 8, 9, 13]
BANDS = len(_BAND_EIGHTHS)
_PASS_OF_RESIDUE = (0, 2, 1, 3)
_OWN_NEIGHBOURS = 12


class Plane(IntEnum):
    """The rows of the array from which the residual network's context is gathered."""

    OWN = 0
    PREVIOUS = 1
    BEFORE_PREVIOUS = 2
    PREVIOUS_STEP = 3
    PARTNER = 4
    PARTNER_STEP = 5
    PLACE = 6
    ZERO = 7


@dataclass(frozen=True)
class Tiling:
    """The arrangement for one number of blocks."""

    blocks: int
    cell: np.ndarray
    """Each coefficient's cell."""
    place: np.ndarray
    """Each coefficient's frequency within its cell, from -16 to 16."""
    members: np.ndarray
    """(PASSES, hop / PASSES): the coefficients of each pass."""
    context: np.ndarray
    """(PASSES, hop / PASSES, n): where in the flattened planes each finds what is known by then."""
    around: np.ndarray
    """(hop, n): each coefficient and its neighbours, with `hop` for one that does not exist."""


@dataclass(frozen=True)
class Geometry:
    hop: int
    cells_per_band: int
    band_edges: np.ndarray
    overlaps: tuple[int, ...]
    tilings: tuple[Tiling, ...]
    """By split: split s has 2 ** s blocks."""
    latents: int
    first_latents: int
    """How many latents go in the first of the envelope's two passes."""

    @property
    def cells(self) -> int:
        return BANDS * self.cells_per_band


@functools.cache
def geometry_of(hop: int) -> Geometry:
    per_band = hop // _SHORTEST_BLOCK
    edges = np.cumsum([0, *_BAND_EIGHTHS]) * per_band
    tilings = tuple(_tiling(edges, 1 << split) for split in range(per_band.bit_length()))
    latents, first = (128, 16) if hop == 1024 else (48, 8)
    return Geometry(hop, per_band, edges, (hop, hop * 3 // 8, hop // 8), tilings, latents, first)


def _tiling(edges: np.ndarray, blocks: int) -> Tiling:
    hop = int(edges[-1])
    per_band = hop // _SHORTEST_BLOCK
    index = np.arange(hop)
    frequency, block = np.divmod(index, blocks)
    band = np.searchsorted(edges, index, "right") - 1
    cell_bins = np.diff(edges)[band] // per_band
    row, within = np.divmod((index - edges[band]) // blocks, cell_bins)
    cell = band * per_band + row * blocks + block
    place = 16 * (2 * within + 1 - cell_bins) // cell_bins

    def neighbour(bins: int, later: int = 0) -> np.ndarray:
        f, b = frequency + bins, block + later
        return np.where((f >= 0) & (f < hop // blocks) & (b >= 0) & (b < blocks), f * blocks + b, hop)

    def shifted(by: int) -> np.ndarray:
        return np.where((index + by >= 0) & (index + by < hop), index + by, hop)

    def in_plane(plane: Plane, where: np.ndarray) -> np.ndarray:
        return np.where(where < hop, plane * hop + where, Plane.ZERO * hop)

    # Odd blocks are staggered, so that the second pass already sees its own frequency in time.
    pass_of = np.append(np.take(_PASS_OF_RESIDUE, (frequency + 2 * block) % PASSES), PASSES)
    in_time = [neighbour(bins, later) for later in (-1, 1) for bins in (-1, 0, 1)]
    references = [
        *(in_plane(Plane.PREVIOUS, shifted(by)) for by in range(-3, 4)),
        *(in_plane(Plane.BEFORE_PREVIOUS, shifted(by)) for by in range(-1, 2)),
        *(in_plane(Plane.PARTNER, neighbour(bins)) for bins in range(-2, 3)),
        *(in_plane(plane, index) for plane in (Plane.PREVIOUS_STEP, Plane.PARTNER_STEP, Plane.PLACE)),
    ]
    members, context = [], []
    for number in range(PASSES):
        residue = _PASS_OF_RESIDUE.index(number)
        nearest = sorted(range(-32, 33), key=lambda d: (_PASS_OF_RESIDUE[(residue + d) % 4] >= number, abs(d)))
        own = [*map(neighbour, nearest[:_OWN_NEIGHBOURS]), *in_time, neighbour(0, -2), neighbour(0, 2)]
        known = [in_plane(Plane.OWN, np.where(pass_of[at] < number, at, hop)) for at in own]
        members.append(np.flatnonzero(pass_of == number))
        context.append(np.stack(known + references, axis=1)[members[-1]])
    around = np.stack([*map(neighbour, (0, -1, 1, -2, 2, -3, 3, -4, 4)), *in_time], axis=1)
    return Tiling(
        blocks,
        cell,
        place.astype(np.float32),
        np.stack(members),
        np.stack(context).astype(np.uint16),
        around.astype(np.uint16),
    )
