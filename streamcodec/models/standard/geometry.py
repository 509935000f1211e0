"""How a hop's coefficients are arranged: bands, cells, passes and neighbourhoods.

A band's cells tile it in time and frequency. With one block they are all slices of frequency, with
the most blocks all slices of time. The envelope and the step size are constant within a cell.
"""

import functools
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from streamcodec.dsp.mdct import ByRange, range_edges

# By hop: the choices of block counts, and of overlaps, for the bass, the middle and the treble.
_SPLITS = {
    1024: ((1, 1, 1), (1, 1, 4), (1, 2, 4), (2, 2, 4), (4, 4, 4), (8, 8, 8)),
    256: ((1, 1, 1), (2, 2, 2)),
}
_OVERLAPS = {
    1024: (
        (1024, 1024, 1024),
        (1024, 1024, 256),
        (1024, 512, 256),
        (512, 512, 256),
        (128, 128, 128),
    ),
    256: ((256, 256, 256), (96, 96, 96), (32, 32, 32)),
}
MAX_SPLITS = 6
MAX_OVERLAPS = 5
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
    """The arrangement for one split: a number of blocks in each range."""

    blocks: ByRange
    stride: np.ndarray
    """Each coefficient's number of blocks, which is how far off its next bin is."""
    cell: np.ndarray
    """Each coefficient's cell."""
    place: np.ndarray
    """Each coefficient's frequency within its cell, from -16 to 16."""
    members: np.ndarray
    """(PASSES, hop / PASSES): the coefficients of each pass."""
    member_cells: np.ndarray
    context: np.ndarray
    """(PASSES, hop / PASSES, n): where in the flattened planes each finds what is known by then."""
    around: np.ndarray
    """(hop, n): each coefficient and its neighbours, with `hop` for one that does not exist."""


@dataclass(frozen=True)
class Geometry:
    hop: int
    cells_per_band: int
    band_edges: np.ndarray
    overlaps: tuple[ByRange, ...]
    tilings: tuple[Tiling, ...]
    """By split."""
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
    tilings = tuple(_tiling(edges, blocks) for blocks in _SPLITS[hop])
    latents, first = (128, 16) if hop == 1024 else (48, 8)
    return Geometry(hop, per_band, edges, _OVERLAPS[hop], tilings, latents, first)


def _tiling(edges: np.ndarray, counts: ByRange) -> Tiling:
    hop = int(edges[-1])
    blocks = np.repeat(counts, np.diff(range_edges(hop)))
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
        return np.where(
            (f >= 0) & (f < hop // blocks) & (b >= 0) & (b < blocks), f * blocks + b, hop
        )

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
        *(
            in_plane(plane, index)
            for plane in (Plane.PREVIOUS_STEP, Plane.PARTNER_STEP, Plane.PLACE)
        ),
    ]
    members, context = [], []
    for number in range(PASSES):
        residue = _PASS_OF_RESIDUE.index(number)
        nearest = sorted(
            range(-32, 33), key=lambda d: (_PASS_OF_RESIDUE[(residue + d) % 4] >= number, abs(d))
        )
        own = [
            *map(neighbour, nearest[:_OWN_NEIGHBOURS]),
            *in_time,
            neighbour(0, -2),
            neighbour(0, 2),
        ]
        known = [in_plane(Plane.OWN, np.where(pass_of[at] < number, at, hop)) for at in own]
        members.append(np.flatnonzero(pass_of == number))
        context.append(np.stack(known + references, axis=1)[members[-1]])
    around = np.stack([*map(neighbour, (0, -1, 1, -2, 2, -3, 3, -4, 4)), *in_time], axis=1)
    return Tiling(
        counts,
        blocks,
        cell,
        place.astype(np.float32),
        np.stack(members),
        cell[np.stack(members)],
        np.stack(context).astype(np.uint16),
        around.astype(np.uint16),
    )
