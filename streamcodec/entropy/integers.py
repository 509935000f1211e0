"""Coding signed integers whose likely size is known for each: Huffman tuples and zero runs.

Each integer has a class, a quarter-octave step of its predicted scale. They are sent from the
highest class down, so that neighbours in the stream have nearly the same distribution. Large ones
take a Huffman code each. Small ones share a code between up to four, as a code cannot be shorter
than a bit. Where most are zero, only the runs between the others are sent, in a Golomb code (the
Huffman code of a geometric source) whose stretches follow the odds. Signs are plain bits.

Each function serves both directions: it writes `values`, or fills them, as `writing` says. All of
it is integer arithmetic. A position past the buffer's end means that the bits were no code.
"""

import numpy as np
from numba import njit

from streamcodec.entropy.bits import get_bits, put_bits
from streamcodec.entropy.huffman import canonical_code, code_lengths, get_symbol, is_prefix_code

CLASSES = 72
UNIT_CLASS = 20
"""The class whose scale is 1."""
MAX_MAGNITUDE = (1 << 22) - 1
HISTOGRAM_BINS = 16
TABLE_SIZE = 625

_FIRST_TUPLE_CLASS = 11
_FIRST_SHIFTED_CLASS = 28
_ONE_BIT = 1 << 16
_FAULT = 1 << 40
_CLASS = np.arange(CLASSES)
_TUPLE = np.select([_CLASS < 19, _CLASS < 22, _CLASS < 26], [4, 3, 2], 1)
_RADIX = np.array([0, 16, 16, 8, 5])  # by tuple length; the top digit means "this or more"
SHIFTS = np.maximum((_CLASS - _FIRST_SHIFTED_CLASS) // 4 + 1, 0)
"""By class: how many low bits of a magnitude are sent as they are."""
_LOWEST_ALIKE = np.array([_CLASS[length == _TUPLE].min() for length in _TUPLE])


Codebook = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""By class: code lengths, the three arrays of `canonical_code`, and the hazards. Those are
(2, CLASSES), in 65536ths of a bit: the information in a zero, and in a one where not zero."""


def design_tables(odds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Code lengths and hazards, from each class's odds of each shifted magnitude."""
    lengths = np.zeros((CLASSES, TABLE_SIZE), np.uint8)
    for number, length in enumerate(_TUPLE):
        top = _RADIX[length] - 1
        digit = np.append(odds[number, :top], odds[number, top:].sum())
        joint = np.ones(1)
        for _ in range(length):
            joint = np.outer(joint, digit).ravel()
        lengths[number, : len(joint)] = code_lengths(np.maximum(joint * 2**15, 1).astype(np.int64))
    stays = np.stack((odds[:, 0], odds[:, 1] / odds[:, 1:].sum(axis=1)))
    return lengths, np.clip(-np.log2(stays) * _ONE_BIT, 1, _ONE_BIT).astype(np.int32)


def make_codebook(lengths: np.ndarray, hazards: np.ndarray) -> Codebook:
    """Raises ValueError for tables that could not code every integer."""
    for row, length in zip(lengths, _TUPLE, strict=True):
        size = _RADIX[length] ** length
        if not (row[:size].all() and not row[size:].any() and is_prefix_code(row)):
            raise ValueError("not a complete Huffman table")
    if hazards.min() < 1 or hazards.max() > _ONE_BIT:
        raise ValueError("hazards out of range")
    codes, per_length, ordered = map(np.stack, zip(*map(canonical_code, lengths), strict=True))
    return lengths, codes, per_length, ordered, hazards.astype(np.int64)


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
    return 0, _FAULT


@njit(cache=True)
def code_symbol(
    buffer: np.ndarray,
    position: int,
    writing: bool,
    symbol: int,
    lengths: np.ndarray,
    codes: np.ndarray,
    per_length: np.ndarray,
    ordered: np.ndarray,
) -> tuple[int, int]:
    if writing:
        return symbol, put_bits(buffer, position, codes[symbol], lengths[symbol])
    symbol, position = get_symbol(buffer, position, per_length, ordered)
    return (symbol, position) if symbol >= 0 else (0, _FAULT)


@njit(cache=True)
def code_integers(
    buffer: np.ndarray,
    position: int,
    writing: bool,
    values: np.ndarray,
    classes: np.ndarray,
    book: Codebook,
) -> int:
    order = _highest_first(classes)
    sizes, classes = np.abs(values)[order], classes[order]
    dense, position = _code_tuples(buffer, position, writing, sizes, classes, book)

    # The rest: which are above zero, which of those are above one, and by how much.
    rest = np.arange(dense, len(sizes))
    for level in range(2):
        above = sizes[rest] > level
        position = _code_runs(buffer, position, writing, above, book[4][level][classes[rest]])
        rest = rest[above]
        sizes[rest] = np.maximum(sizes[rest], level + 1)
    for large in rest:
        extra, position = code_count(buffer, position, writing, sizes[large] - 2)
        sizes[large] = 2 + extra

    for index, size in enumerate(sizes):
        if size:
            negative, position = code_field(
                buffer, position, writing, int(values[order[index]] < 0), 1
            )
            values[order[index]] = -size if negative else size
    return position


@njit(cache=True)
def _highest_first(classes: np.ndarray) -> np.ndarray:
    """A stable counting sort."""
    starts = np.zeros(CLASSES + 1, np.int64)
    for number in classes:
        starts[CLASSES - number] += 1
    starts = np.cumsum(starts)
    order = np.empty(len(classes), np.int64)
    for index, number in enumerate(classes):
        order[starts[CLASSES - 1 - number]] = index
        starts[CLASSES - 1 - number] += 1
    return order


@njit(cache=True)
def _code_tuples(
    buffer: np.ndarray,
    position: int,
    writing: bool,
    sizes: np.ndarray,
    classes: np.ndarray,
    book: Codebook,
) -> tuple[int, int]:
    """Codes `sizes` until they become sparse. Returns how many that was, and the next position."""
    start = 0
    while start < len(sizes) and classes[start] >= _FIRST_TUPLE_CLASS:
        first = classes[start]
        length, shift = _TUPLE[first], SHIFTS[first]
        radix, end = _RADIX[length], min(start + length, len(sizes))
        table = max((2 * classes[start:end].sum() + length) // (2 * length), _LOWEST_ALIKE[first])
        word = 0
        for index in range(end - 1, start - 1, -1):
            word = word * radix + min(sizes[index] >> shift, radix - 1)
        code = book[0][table], book[1][table], book[2][table], book[3][table]
        word, position = code_symbol(buffer, position, writing, word, *code)
        for index in range(start, end):
            word, high = divmod(word, radix)
            if high == radix - 1:
                extra, position = code_count(
                    buffer, position, writing, (sizes[index] >> shift) - high
                )
                high += extra
            low, position = code_field(buffer, position, writing, sizes[index], shift)
            sizes[index] = min(high << shift | low, MAX_MAGNITUDE)
        start = end
    return start, position


@njit(cache=True)
def _code_runs(
    buffer: np.ndarray, position: int, writing: bool, flags: np.ndarray, hazards: np.ndarray
) -> int:
    """Finds each set flag by questions with even odds: first "in this stretch?", then by halves."""
    total = np.zeros(len(flags) + 1, np.int64)
    total[1:] = np.cumsum(hazards)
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
