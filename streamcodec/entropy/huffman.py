"""Canonical Huffman codes.

A Huffman code gives frequent symbols short bit strings, none of which starts another. A canonical
one is fixed by its code lengths alone: sort the symbols by length, then by value, and count upwards
in binary, appending a zero whenever the length grows. So a table is stored or sent as lengths, and
the decoder only needs to know how many codes there are of each. A length of 0 means "no code".

Everything here is integer arithmetic, so every machine reads the same symbols from the same bytes.
"""

import heapq

import numpy as np
from numba import njit

from streamcodec.entropy.bits import get_bits, put_bits

MAX_LENGTH = 15


@njit(cache=True)
def code_lengths(counts: np.ndarray) -> np.ndarray:
    """Code lengths, at most MAX_LENGTH, for the symbols whose count is above zero."""
    size = len(counts)
    weights = counts.astype(np.int64)
    used = np.flatnonzero(weights)
    lengths = np.zeros(size, np.uint8)
    if len(used) < 2:
        lengths[used] = 1
        return lengths
    if len(used) > 1 << MAX_LENGTH:
        raise ValueError("too many symbols for one Huffman code")
    while True:
        heap = [(weights[symbol], int(symbol)) for symbol in used]
        heapq.heapify(heap)
        parent = np.zeros(2 * size, np.int64)
        node = size
        while len(heap) > 1:
            (left_weight, left), (right_weight, right) = heapq.heappop(heap), heapq.heappop(heap)
            parent[left] = parent[right] = node
            heapq.heappush(heap, (left_weight + right_weight, node))
            node += 1
        depth = np.zeros(2 * size, np.int64)
        for inner in range(node - 2, size - 1, -1):
            depth[inner] = depth[parent[inner]] + 1
        leaves = depth[parent[used]] + 1
        if leaves.max() <= MAX_LENGTH:
            lengths[used] = leaves
            return lengths
        weights = (weights + 1) >> 1  # flatter counts make a shallower tree


@njit(cache=True)
def is_prefix_code(lengths: np.ndarray) -> bool:
    """Whether codes of these lengths exist (Kraft's inequality)."""
    room = 1 << MAX_LENGTH
    for length in lengths:
        if length > MAX_LENGTH:
            return False
        if length:
            room -= 1 << (MAX_LENGTH - length)
    return room >= 0


@njit(cache=True)
def canonical_code(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each symbol's code, how many codes have each length, and the symbols in code order."""
    codes = np.zeros(len(lengths), np.int32)
    per_length = np.zeros(MAX_LENGTH + 1, np.int32)
    ordered = np.zeros(len(lengths), np.int32)
    code = rank = 0
    for length in range(1, MAX_LENGTH + 1):
        for symbol in range(len(lengths)):
            if lengths[symbol] == length:
                codes[symbol] = code
                ordered[rank] = symbol
                per_length[length] += 1
                code += 1
                rank += 1
        code <<= 1
    return codes, per_length, ordered


@njit(cache=True)
def get_symbol(
    buffer: np.ndarray, position: int, per_length: np.ndarray, ordered: np.ndarray
) -> tuple[int, int]:
    """The next symbol, or -1 where the bits are no code, and the next position."""
    offset = rank = 0
    for length in range(1, MAX_LENGTH + 1):
        bit, position = get_bits(buffer, position, 1)
        offset = offset << 1 | bit
        if offset < per_length[length]:
            return ordered[rank + offset], position
        offset -= per_length[length]
        rank += per_length[length]
    return -1, position


@njit(cache=True)
def put_symbols(buffer: np.ndarray, position: int, symbols: np.ndarray, lengths: np.ndarray) -> int:
    """Writes `symbols` and returns the next position."""
    codes, _, _ = canonical_code(lengths)
    for symbol in symbols:
        position = put_bits(buffer, position, codes[symbol], lengths[symbol])
    return position


@njit(cache=True)
def get_symbols(buffer: np.ndarray, position: int, symbols: np.ndarray, lengths: np.ndarray) -> int:
    """Fills `symbols` and returns the next position, or -1 where the bits are no code."""
    _, per_length, ordered = canonical_code(lengths)
    for index in range(len(symbols)):
        symbol, position = get_symbol(buffer, position, per_length, ordered)
        if symbol < 0:
            return -1
        symbols[index] = symbol
    return position
