"""What the networks are shown of the coefficients coded so far: planes of integer log levels.

A network sees each entry through SEEN, by how far it is above the step of the coefficient at hand.
The two look-up tables are rounded from floats, but no entry is near enough to a tie to differ
between machines.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from streamcodec.models.standard.geometry import Array, Plane

OCTAVE = 16
"""Levels and step sizes count sixteenths of an octave."""
LIMIT = 255

# What the inverse CAE says of a cell starts with free features, and ends with the fields of `Fine`.
FEATURES = 5
LEVEL, STEP, NOISE, GATE, COUPLING = range(FEATURES, FEATURES + 5)
CELL_OUTPUTS = COUPLING + 1
CELL_INPUTS = LEVEL + 1
"""How many of them the networks that see a coefficient are shown."""

# In a plane, 0 is "not known". These are far enough apart that no shift mixes them up.
ZERO, UNIT, MAX_SHIFT = 2000, 4000, 200
REMEMBERED = Plane.PREVIOUS + 1
"""A hop's first planes become the next one's planes from PREVIOUS on."""

SEEN_CENTRE = 5000
_ABOVE_STEP = np.arange(-SEEN_CENTRE, 2000)
UNROUNDED_SEEN = (4 + 30 * np.log2(1 + 2 ** (_ABOVE_STEP / OCTAVE))).clip(max=LIMIT)
UNROUNDED_SEEN[_ABOVE_STEP < -3200] = 0
UNROUNDED_LOGS = OCTAVE * np.log2(np.arange(1024).clip(1) / 2)
SEEN = UNROUNDED_SEEN.round().astype(np.float32)
LOGS = UNROUNDED_LOGS.round().astype(np.int16)
"""By a magnitude in half steps: how far it is above its step."""


class Fine(NamedTuple):
    """The envelope at each coefficient."""

    level: Array
    """The expected size, against the step."""
    step: Array
    noise: Array
    """The level of the noise that stands in for a shut band."""
    gate: Array
    coupling: Array
    """How much of a pair's first channel is added to the second."""


_FINE, _PLANES = len(Fine._fields), len(Plane)
_STEP, _LEVEL, _PREVIOUS, _PARTNER, _PLACE = map(
    int, (Plane.STEP, Plane.LEVEL, Plane.PREVIOUS, Plane.PARTNER, Plane.PLACE)
)


@njit(cache=True, nogil=True)
def spread(
    cells: np.ndarray,
    bands: np.ndarray,
    split: np.ndarray,
    gain: np.ndarray,
    previous: np.ndarray,
    partner: np.ndarray,
    tables: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By coefficient: the fields of `Fine`, whether its band is open, and the planes.

    No magnitude of its own is known yet, and nothing at all of a silent row. `previous` is zeros
    where there is none. `partner` has no rows for a first channel, and is brought to our level.
    """
    cell, band, place = tables
    rows, hop = len(cells), len(band)
    fine, opened = np.empty((_FINE, rows, hop), np.float32), np.empty((rows, hop), np.bool_)
    planes = np.zeros((rows, _PLANES, hop), np.int16)
    for row in range(rows):
        own, unit = planes[row], UNIT + OCTAVE * gain[row]
        for i, at in enumerate(cell[split[row]]):
            for field in range(_FINE):
                fine[field, row, i] = cells[row, at, FEATURES + field]
            opened[row, i] = bands[row, np.uint64(band[i])]
        if not gain[row]:
            continue
        for i in range(hop):
            step, level, noise = fine[1, row, i], fine[0, row, i], fine[2, row, i]
            own[_STEP, i] = unit + np.int32(step)
            own[_LEVEL, i] = unit + np.int32(step + level if opened[row, i] else noise)
            own[_PLACE, i] = own[_STEP, i] + place[split[row], i]
        for plane in range(REMEMBERED):
            for i in range(hop):
                own[_PREVIOUS + plane, i] = previous[row, plane, i]
        for i in range(hop if len(partner) else 0):
            shift = min(max(own[_LEVEL, i] - partner[row, _LEVEL, i], -MAX_SHIFT), MAX_SHIFT)
            for plane in range(_LEVEL):
                own[_PARTNER + plane, i] = partner[row, plane, i] + shift
    return fine, opened, planes
