"""How a hop's coefficients are arranged: bands, cells, passes and neighbourhoods.

A band's cells tile it in time and frequency. With one block they are all slices of frequency, with
the most blocks all slices of time. The envelope and the step size are constant within a cell.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from streamcodec.dsp.mdct import ByRange, Plan, plan_for, range_edges

Array = Any
"""numpy's or torch's."""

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
_LATENTS = {1024: (144, 16), 256: (56, 8)}
MAX_SPLITS = 6
MAX_OVERLAPS = 5
PASSES = 4
_SHORTEST_BLOCK = 128
_BAND_EIGHTHS = [1] * 4 + [2] * 8 + [3] * 5 + [4] * 4 + [5] * 3 + [6] * 3 + [7, 7, 8, 9, 13]
BANDS = len(_BAND_EIGHTHS)
_PASS_OF_RESIDUE = (0, 2, 1, 3)
_OWN_NEIGHBOURS = 12


class Plane(IntEnum):
    """The rows of the array from which a coefficient's context is gathered."""

    OWN = 0
    STEP = 1
    LEVEL = 2
    PREVIOUS = 3
    PREVIOUS_STEP = 4
    PREVIOUS_LEVEL = 5
    BEFORE_PREVIOUS = 6
    PARTNER = 7
    PARTNER_STEP = 8
    PLACE = 9
    NOTHING = 10


class Reach(NamedTuple):
    """What a network that sees a coefficient at a time is run on, by split."""

    members: Array
    """(splits, n): the coefficients."""
    context: Array
    """(splits, n, inputs): where each finds its inputs in the flattened planes."""


@dataclass(frozen=True)
class Geometry:
    hop: int
    cells_per_band: int
    band_edges: np.ndarray
    band: np.ndarray
    """Each coefficient's band."""
    overlaps: tuple[ByRange, ...]
    splits: tuple[ByRange, ...]
    transform: Plan
    trial_transform: Plan
    """Even blocks of each size with full overlaps, which the choice of blocks is judged by."""
    stride: np.ndarray
    """(splits, hop): each coefficient's number of blocks, which is how far off its next bin is."""
    cell: np.ndarray
    place: np.ndarray
    """(splits, hop): each coefficient's frequency within its cell, from -16 to 16."""
    reaches: dict[str, Reach]
    """By network."""
    latents: int
    first_latents: int
    """How many latents go in the first of the envelope's two passes."""

    @property
    def cells(self) -> int:
        return BANDS * self.cells_per_band


@functools.cache
def geometry_of(hop: int) -> Geometry:
    per_band, index = hop // _SHORTEST_BLOCK, np.arange(hop)
    edges = np.cumsum([0, *_BAND_EIGHTHS]) * per_band
    band = np.searchsorted(edges, index, "right") - 1
    stride = np.repeat(_SPLITS[hop], np.diff(range_edges(hop)), axis=1)
    cell_bins = np.diff(edges)[band] // per_band
    row, within = np.divmod((index - edges[band]) // stride, cell_bins)
    by_split = zip(*map(_reaches, stride), strict=True)
    names = [*(f"residual.{number}" for number in range(PASSES)), "decoder"]
    counts = [1 << doublings for doublings in range(per_band.bit_length())]
    trials = [(hop // n,) * 3 for n in counts], [(n,) * 3 for n in counts]
    return Geometry(
        hop,
        per_band,
        edges,
        band,
        _OVERLAPS[hop],
        _SPLITS[hop],
        plan_for(hop, _OVERLAPS[hop], _SPLITS[hop]),
        plan_for(hop, *trials),
        stride.copy(),
        (band * per_band + row * stride + index % stride).astype(np.uint16, order="C"),
        (16 * (2 * within + 1 - cell_bins) // cell_bins).astype(np.int16, order="C"),
        {name: _stacked(reaches) for name, reaches in zip(names, by_split, strict=True)},
        *_LATENTS[hop],
    )


def _stacked(reaches: Sequence[Reach]) -> Reach:
    return Reach(*(np.array(part, np.uint16) for part in zip(*reaches, strict=True)))


def _reaches(blocks: np.ndarray) -> list[Reach]:
    """For one split: each pass of the residual network, then the decoder's network."""
    hop = len(blocks)
    index = np.arange(hop)
    frequency, block = np.divmod(index, blocks)

    def neighbour(bins: int, later: int = 0) -> np.ndarray:
        f, b = frequency + bins, block + later
        return np.where(
            (f >= 0) & (f < hop // blocks) & (b >= 0) & (b < blocks), f * blocks + b, hop
        )

    def shifted(by: int) -> np.ndarray:
        return np.where((index + by >= 0) & (index + by < hop), index + by, hop)

    def in_plane(plane: Plane, where: np.ndarray) -> np.ndarray:
        return np.where(where < hop, plane * hop + where, Plane.NOTHING * hop)

    # Odd blocks are staggered, so that the second pass already sees its own frequency in time.
    pass_of = np.append(np.take(_PASS_OF_RESIDUE, (frequency + 2 * block) % PASSES), PASSES)
    in_time = [neighbour(bins, later) for later in (-1, 1) for bins in (-1, 0, 1)]
    references = [
        *(in_plane(Plane.PREVIOUS, shifted(by)) for by in range(-3, 4)),
        *(in_plane(Plane.BEFORE_PREVIOUS, shifted(by)) for by in range(-1, 2)),
        *(in_plane(Plane.PARTNER, neighbour(bins)) for bins in range(-2, 3)),
        *(
            in_plane(plane, index)
            for plane in (
                Plane.PREVIOUS_STEP,
                Plane.PREVIOUS_LEVEL,
                Plane.PARTNER_STEP,
                Plane.PLACE,
            )
        ),
    ]
    reaches = []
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
        members = np.flatnonzero(pass_of == number)
        reaches.append(Reach(members, np.stack((known if number else []) + references, 1)[members]))
    around = [in_plane(Plane.OWN, at) for at in (*map(neighbour, range(-6, 7)), *in_time)]
    return [*reaches, Reach(index, np.stack([*around, in_plane(Plane.PARTNER, index)], axis=1))]
