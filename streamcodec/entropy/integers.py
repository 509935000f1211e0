"""Coding signed integers whose likely size is known for each: Huffman tuples and zero runs.

Each integer has a class, a quarter-octave step of its predicted scale. They are sent from the
highest class down, so that neighbours in the stream have nearly the same distribution. Large ones
take a Huffman code each. Small ones share a code between up to six, as a code cannot be shorter
than a bit. Where most are zero, only the runs between the others are sent, in a Golomb code (the
Huffman code of a geometric source) whose stretches follow the odds. Signs are plain bits.
A codebook for the counts of `trellis` has its tables once for each state of that machine.

Each function serves both directions: it writes `values`, or fills them, as `writing` says. All of
it is integer arithmetic. A position past the buffer's end means that the bits were no code.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from streamcodec.entropy.bits import get_bits, put_bits
from streamcodec.entropy.huffman import canonical_code, code_lengths, get_symbol, is_prefix_code

CLASSES = 72
UNIT_CLASS = 20
"""The class whose scale is 1."""
MAX_MAGNITUDE = (1 << 22) - 1
HISTOGRAM_BINS = 32
NEXT_STATE = np.array([[0, 2], [2, 0], [1, 3], [3, 1]])
"""The trellis, by state and parity. The last two states have the odd quantiser."""
STATES = len(NEXT_STATE)
FAULT = 1 << 40
"""A position past the end of any buffer."""

_FIRST_TUPLE_CLASS = 11
_FIRST_SHIFTED_CLASS = 36
_ONE_BIT = 1 << 16
_CLASS = np.arange(CLASSES)
_TUPLE = np.repeat([0, 6, 4, 3, 2, 1], np.diff([0, _FIRST_TUPLE_CLASS, 16, 19, 22, 28, CLASSES]))
_RADIX = np.array([0, HISTOGRAM_BINS, 16, 8, 5, 3, 3])  # by length; the top digit is "or more"
# A class has a table for each length up to its own, as too few integers may be left for that.
_TABLES = [(number, length) for number in _CLASS for length in range(1, _TUPLE[number] + 1)]
_FIRST_TABLE = np.cumsum(_TUPLE) - _TUPLE
_TABLE_COUNT = len(_TABLES)
TABLE_SIZES = np.array([_RADIX[length] ** length for _, length in _TABLES])
SHIFTS = np.maximum((_CLASS - _FIRST_SHIFTED_CLASS) // 4 + 1, 0)
"""By class: how many low bits of a magnitude are sent as they are."""


class Codes(NamedTuple):
    """Huffman codes, a row each: their lengths, and the three arrays of `canonical_code`."""

    lengths: np.ndarray
    codes: np.ndarray
    per_length: np.ndarray
    ordered: np.ndarray


class Codebook(NamedTuple):
    tuples: Codes
    """By state, then by table."""
    hazards: np.ndarray
    """(2, CLASSES), in 65536ths of a bit: the information in a zero, and in a one if not zero."""


def design_tables(odds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each state's code lengths, table after table, and the hazards.

    `odds` has those of each shifted size, by quantiser and class.
    """
    states = STATES if len(odds) > 1 else 1
    tables: list[list[np.ndarray]] = [[] for _ in range(states)]
    for number, length in _TABLES:
        radix, own = _RADIX[length], odds[:, number]
        digits = np.column_stack((own[:, : radix - 1], own[:, radix - 1 :].sum(axis=1)))
        for start in range(states):
            joint, state = np.ones(1), np.full(1, start)
            for _ in range(length):
                joint = (digits[state >> 1].T * joint).ravel()
                state = NEXT_STATE[state][:, np.arange(radix) & 1].T.ravel() % states
            tables[start].append(code_lengths(np.maximum(joint * 2**15, 1).astype(np.int64)))
    lengths = np.stack([*map(np.concatenate, tables)])
    stays = np.stack((odds[0, :, 0], odds[0, :, 1] / odds[0, :, 1:].sum(axis=1)))
    return lengths, np.clip(-np.log2(stays) * _ONE_BIT, 1, _ONE_BIT).astype(np.int32)


def make_codes(lengths: np.ndarray, sizes: np.ndarray) -> Codes:
    """Raises ValueError unless each row codes just the symbols below its size."""
    used = np.arange(lengths.shape[1]) < sizes[:, None]
    if not (np.array_equal(lengths > 0, used) and all(map(is_prefix_code, lengths))):
        raise ValueError("not a complete Huffman table")
    return Codes(lengths, *map(np.stack, zip(*map(canonical_code, lengths), strict=True)))


def make_codebook(lengths: np.ndarray, hazards: np.ndarray) -> Codebook:
    """Raises ValueError for tables that could not code every integer."""
    if hazards.min() < 1 or hazards.max() > _ONE_BIT:
        raise ValueError("hazards out of range")
    sizes = np.tile(TABLE_SIZES, len(lengths))
    rows = np.zeros((len(sizes), sizes.max()), np.uint8)
    rows[np.arange(sizes.max()) < sizes[:, None]] = lengths.ravel()
    return Codebook(make_codes(rows, sizes), hazards.astype(np.int64))


@njit(cache=True)
def code_field(
    buffer: np.ndarray, position: int, writing: bool, value: int, width: int
) -> tuple[int, int]:
    if writing:
        return value & ((1 << width) - 1), put_bits(buffer, position, value, width)
    return get_bits(buffer, position, width)


@njit(cache=True)
def code_count(buffer: np.ndarray, position: int, writing: bool, value: int) -> tuple[int, int]:
    """Any whole number, small ones cheaply (Exp-Golomb)."""
    for width in range(23):
        last, position = code_field(buffer, position, writing, int(value + 1 < 2 << width), 1)
        if last:
            low, position = code_field(buffer, position, writing, value + 1, width)
            return (1 << width) + low - 1, position
    return 0, FAULT


@njit(cache=True, inline="always")
def code_symbol(
    buffer: np.ndarray, position: int, writing: bool, symbol: int, codes: Codes, row: int
) -> tuple[int, int]:
    if writing:
        code, length = int(codes.codes[row, symbol]), int(codes.lengths[row, symbol])
        return symbol, put_bits(buffer, position, code, length)
    symbol, position = get_symbol(buffer, position, codes.per_length[row], codes.ordered[row])
    return (symbol, position) if symbol >= 0 else (0, FAULT)


@njit(cache=True)
def code_integers(
    buffer: np.ndarray,
    position: int,
    writing: bool,
    values: np.ndarray,
    classes: np.ndarray,
    book: Codebook,
) -> int:
    order, dense = coding_order(classes)
    sizes = np.empty(len(values), np.int64)
    for at, value in enumerate(values):
        sizes[at] = abs(value)
    position = _code_tuples(buffer, position, writing, sizes, classes, order[:dense], book)

    # The rest: which are above zero, which of those are above one, and by how much.
    rest = order[dense:].copy()
    for level in range(2):
        above, totals = np.empty(len(rest), np.bool_), np.zeros(len(rest) + 1, np.int64)
        for place, at in enumerate(rest):
            above[place] = sizes[at] > level
            totals[place + 1] = totals[place] + book.hazards[level, classes[at]]
        position, count = _code_runs(buffer, position, writing, above, totals), 0
        for place, at in enumerate(rest):
            if above[place]:
                rest[count], sizes[at], count = at, max(sizes[at], level + 1), count + 1
        rest = rest[:count]
    for at in rest:
        extra, position = code_count(buffer, position, writing, int(sizes[at]) - 2)
        sizes[at] = min(2 + extra, MAX_MAGNITUDE)

    for at in order:
        if sizes[at]:
            negative, position = code_field(buffer, position, writing, int(values[at] < 0), 1)
            values[at] = -sizes[at] if negative else sizes[at]
    return position


@njit(cache=True)
def coding_order(classes: np.ndarray) -> tuple[np.ndarray, int]:
    """The highest classes first (a stable counting sort), and how many are not sparse."""
    starts = np.zeros(CLASSES + 1, np.int64)
    for number in classes:
        starts[CLASSES - number] += 1
    for rank in range(CLASSES):
        starts[rank + 1] += starts[rank]
    dense = starts[CLASSES - _FIRST_TUPLE_CLASS]
    order = np.empty(len(classes), np.int64)
    for index, number in enumerate(classes):
        order[starts[CLASSES - 1 - number]] = index
        starts[CLASSES - 1 - number] += 1
    return order, dense


@njit(cache=True)
def _code_tuples(
    buffer: np.ndarray,
    position: int,
    writing: bool,
    sizes: np.ndarray,
    classes: np.ndarray,
    order: np.ndarray,
    book: Codebook,
) -> int:
    start, state, codes = 0, 0, book.tuples
    last_state = len(codes.lengths) // _TABLE_COUNT - 1
    while start < len(order):
        first = classes[order[start]]
        length, shift = min(_TUPLE[first], len(order) - start), SHIFTS[first]
        radix, end = _RADIX[length], start + length
        word = total = 0
        for place in range(end - 1, start - 1, -1):
            word = word * radix + min(sizes[order[place]] >> shift, radix - 1)
            total += classes[order[place]]
        table = _FIRST_TABLE[(2 * total + length) // (2 * length)] + length - 1
        table += _TABLE_COUNT * (state & last_state)
        word, position = code_symbol(buffer, position, writing, word, codes, table)
        for place in range(start, end):
            size = sizes[order[place]]
            word, high = divmod(word, radix)
            if high == radix - 1:
                extra, position = code_count(buffer, position, writing, (size >> shift) - high)
                high += extra
            low, position = code_field(buffer, position, writing, size, shift)
            sizes[order[place]] = size = min(high << shift | low, MAX_MAGNITUDE)
            state = NEXT_STATE[state, size & 1]
        start = end
    return position


@njit(cache=True)
def _code_runs(
    buffer: np.ndarray, position: int, writing: bool, flags: np.ndarray, total: np.ndarray
) -> int:
    """Finds each set flag by questions with even odds: first "in this stretch?", then by halves.

    `total` is the running sum of the flags' hazards.
    """
    start = 0
    while start < len(flags):
        found = start
        while writing and found < len(flags) and not flags[found]:
            found += 1
        hit = 0
        while not hit and start < len(flags):
            end = _nearest(total, total[start] + _ONE_BIT, start + 1, len(flags))
            hit, position = code_field(buffer, position, writing, int(found < end), 1)
            if not hit:
                start = end
        if hit:
            while end - start > 1:
                span = total[end] - total[start]
                # The first flag is likelier to come early, so the even cut is before the middle.
                half = span // 2 - span * span // (12 * _ONE_BIT)
                middle = _nearest(total, total[start] + half, start + 1, end - 1)
                early, position = code_field(buffer, position, writing, int(found < middle), 1)
                start, end = (start, middle) if early else (middle, end)
            flags[start] = True
            start += 1
    return position


@njit(cache=True)
def _nearest(total: np.ndarray, wanted: int, low: int, high: int) -> int:
    """The index from `low` to `high` at which the rising `total` is closest to `wanted`."""
    while low < high:
        middle = (low + high) // 2
        if total[middle] + total[middle + 1] < 2 * wanted:
            low = middle + 1
        else:
            high = middle
    return low
