"""What a packet states outright about each group of channels, and how the networks are shown it.

A group is a single channel or a pair. Where a stream has pairs, an odd last channel is paired with
silence. A row is one channel of one group; rows run through the first channels, then the second.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from streamcodec.models.standard.geometry import MAX_SPLITS, Array
from streamcodec.models.standard.stereo import REGIONS

QUALITIES = 32
MAX_GAIN = 31
MAX_QUIET = 7
MAX_GAP = 6
UNIT_GAIN = 28
USUAL_HEADER_BITS = 25

HEADER = np.dtype(
    [
        ("left", np.int64),  # the overlaps at the hop's edges, as indices into the geometry's
        ("right", np.int64),
        ("split", np.int64),
        ("quality", np.int64),
        ("gains", np.int64, 2),  # each channel's level in octaves; 0 is silence, and is not coded
        ("quiet", np.int64),  # octaves by which the hop is below the stream's loudness, plus one
        ("angles", np.int64, REGIONS),  # for a pair, each region's rotation
    ]
)

# The columns of the conditions. The flags are 0 or 16.
QUALITY, QUIET, FIRST, SECOND, GAP, _SPLIT = 0, 2, 5, 6, 7, 8
APART = _SPLIT + MAX_SPLITS
CONDITIONS = APART + REGIONS
CHANGES = 4 + MAX_SPLITS


class Rows(NamedTuple):
    split: Array
    quality: Array
    gain: Array
    partner: Array
    """The row of the other channel. The conditions say whether there is one."""
    conditions: Array
    """(rows, CONDITIONS) small integers."""
    changes: Array
    """(rows, CHANGES): how the header differs from the one before, if the hop may lean on that."""

    def part(self, which: slice | Array) -> "Rows":
        return Rows(*[field[which] for field in self])


def groups_of(channels: int) -> tuple[int, int]:
    """How many groups there are, and how many channels each has."""
    return (channels + 1) // 2, min(channels, 2)


def rows_of(headers: np.ndarray, before: np.ndarray, width: int) -> Rows:
    """For groups of `width` channels. `before` has their last headers, silent if not to be used."""
    return Rows(*_rows(headers, before, width))


@njit(cache=True)
def scale_of(gain: int) -> float:
    """What a channel's coefficients were divided by."""
    return 2.0 ** (gain - UNIT_GAIN)


@njit(cache=True, nogil=True)
def _rows(headers: np.ndarray, before: np.ndarray, width: int) -> tuple[np.ndarray, ...]:
    count = width * len(headers)
    numbers = np.empty((4, count), np.int64)
    conditions = np.zeros((count, CONDITIONS), np.float32)
    changes = np.zeros((count, CHANGES), np.float32)
    for row in range(count):
        channel, group = divmod(row, len(headers))
        header, last, own = headers[group], before[group], conditions[row]
        gains, split, quality = header["gains"], header["split"], header["quality"]
        numbers[0, row], numbers[1, row], numbers[2, row] = split, quality, gains[channel]
        numbers[3, row] = (row + len(headers)) % count
        own[QUALITY], own[1] = 2 * quality - 24, abs(2 * quality - 24)
        own[QUIET], own[3], own[4] = 6 * header["quiet"], 8 * header["left"], 8 * header["right"]
        own[_SPLIT + split] = 16
        if gains[1]:
            own[FIRST + channel], own[GAP] = 16, 6 * (gains[1 - channel] - gains[channel])
            for region in range(REGIONS):
                own[APART + region] = 16 * (header["angles"][region] == 0)
        if last["gains"][channel]:
            changes[row, 0], changes[row, 4 + last["split"]] = 16 * (last["split"] == split), 16
            changes[row, 1] = 8 * (gains[channel] - last["gains"][channel])
            changes[row, 2] = 8 * (quality - last["quality"])
            for region in range(REGIONS):
                changes[row, 3] += 4 * (header["angles"][region] != last["angles"][region])
    return numbers[0], numbers[1], numbers[2], numbers[3], conditions, changes
