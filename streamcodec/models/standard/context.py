"""What the networks are shown of the coefficients coded so far: planes of integer log levels.

A network sees each entry through SEEN, by how far it is above the step of the coefficient at hand.
The two look-up tables are rounded from floats, but no entry is near enough to a tie to differ
between machines.
"""

from types import ModuleType
from typing import NamedTuple

import numpy as np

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
ZERO, _UNIT, _MAX_SHIFT = 2000, 4000, 200
REMEMBERED = Plane.PREVIOUS + 1
"""A hop's first planes become the next one's planes from PREVIOUS on."""

SEEN_CENTRE = 5000
_ABOVE_STEP = np.arange(-SEEN_CENTRE, 2000)
UNROUNDED_SEEN = np.where(_ABOVE_STEP < -3200, 0, 4 + 30 * np.log2(1 + 2 ** (_ABOVE_STEP / OCTAVE)))
UNROUNDED_LOGS = OCTAVE * np.log2(np.arange(1024).clip(1) / 2)
SEEN = UNROUNDED_SEEN.clip(max=LIMIT).round().astype(np.float32)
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


def own_planes(xp: ModuleType, fine: Fine, opened: Array, gain: Array) -> Array:
    """(rows, 3, hop), with no magnitudes known yet. Nothing is known of a silent row."""
    level = xp.where(opened, fine.step + fine.level, fine.noise)
    planes = xp.stack((level, fine.step, level), 1) + (OCTAVE * gain + _UNIT + 0.5)[:, None, None]
    planes[:, Plane.OWN] = 0
    return xp.asarray(planes * (gain > 0)[:, None, None], dtype=xp.int16)


def all_planes(xp: ModuleType, own: Array, previous: Array, partner: Array, place: Array) -> Array:
    """`previous` and `partner` are zeros where there is none. The partner is brought to our level."""
    shift = (own[:, Plane.LEVEL] - partner[:, Plane.LEVEL]).clip(-_MAX_SHIFT, _MAX_SHIFT)
    partner, place = partner[:, : Plane.LEVEL] + shift[:, None], own[:, Plane.STEP] + place
    return xp.concatenate((own, previous, partner, place[:, None], 0 * place[:, None]), 1)
