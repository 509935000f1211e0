"""Bit fields in byte arrays, most significant bit first. Positions count bits."""

import numpy as np
from numba import njit


@njit(cache=True)
def put_bits(buffer: np.ndarray, position: int, value: int, width: int) -> int:
    """Writes into a zeroed `buffer` and returns the next position. Bits past its end are lost."""
    for shift in range(width - 1, -1, -1):
        if position >> 3 < len(buffer):
            buffer[position >> 3] |= ((value >> shift) & 1) << (7 - (position & 7))
        position += 1
    return position


@njit(cache=True)
def get_bits(buffer: np.ndarray, position: int, width: int) -> tuple[int, int]:
    """Returns the value and the next position. Bits past the end read as zero."""
    value = 0
    for _ in range(width):
        value <<= 1
        if position >> 3 < len(buffer):
            value |= (buffer[position >> 3] >> (7 - (position & 7))) & 1
        position += 1
    return value, position
