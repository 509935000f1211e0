"""The bytes of a thesis packet. docs/formats.md gives the layout."""

import binascii
import math
from dataclasses import dataclass

import numpy as np
import torch
from numba import njit

from streamcodec.entropy.bits import get_bits, put_bits
from streamcodec.entropy.huffman import code_lengths, get_symbols, is_prefix_code, put_symbols
from streamcodec.errors import FormatError
from streamcodec.models.thesis.network import CODE_CHANNELS, FRAME

SYMBOLS = FRAME * CODE_CHANNELS // 8
_MAX_STAGE_BYTES = 2 * SYMBOLS
_NORM_STEPS_PER_OCTAVE = 1024
_NORM_FLOOR_OCTAVES = -56


@dataclass(frozen=True)
class StageCode:
    """What one stage sends for one channel."""

    norm_code: int
    symbols: np.ndarray
    """The SBA's bits, packed: uint8 (SYMBOLS,), two bins a byte."""


SILENT = StageCode(0, np.zeros(SYMBOLS, np.uint8))


def to_symbols(bits: torch.Tensor) -> np.ndarray:
    """(FRAME, 4) zeros and ones -> (SYMBOLS,) bytes."""
    return np.packbits(bits.cpu().numpy() > 0)


def to_bits(symbols: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(np.unpackbits(symbols)).view(FRAME, CODE_CHANNELS)


def quantise_norm(norm: float) -> int:
    """16 bits on a log scale, which float16's range cannot match. Zero stands for silence."""
    if norm <= 2.0**_NORM_FLOOR_OCTAVES:
        return 0
    return min(round((math.log2(norm) - _NORM_FLOOR_OCTAVES) * _NORM_STEPS_PER_OCTAVE), 0xFFFF)


def norm_of(code: int) -> float:
    return 2.0 ** (code / _NORM_STEPS_PER_OCTAVE + _NORM_FLOOR_OCTAVES)


def pack(codes: list[StageCode], tables: np.ndarray) -> bytes:
    """`codes` run through the stages of each channel; `tables` has a row of lengths a stage."""
    buffer = np.zeros(len(codes) * _MAX_STAGE_BYTES, np.uint8)
    position = 0
    for index, code in enumerate(codes):
        table = tables[index % len(tables)]
        position = _put_stage(buffer, position, code.norm_code, code.symbols, table)
    body = buffer[: (position + 7) // 8].tobytes()
    return body + _check(body)


def unpack(payload: bytes, tables: np.ndarray, channels: int) -> list[StageCode]:
    body = payload[:-2]
    if payload[-2:] != _check(body):
        raise FormatError("the payload fails its checksum")
    buffer = np.frombuffer(body, np.uint8)
    position = 0
    codes = []
    for table in list(tables) * channels:
        symbols = np.zeros(SYMBOLS, np.uint8)
        norm_code, position = _get_stage(buffer, position, symbols, table)
        if position < 0:
            raise FormatError("the payload holds an invalid Huffman code")
        codes.append(StageCode(norm_code, symbols))
    if (position + 7) // 8 != len(body):
        raise FormatError(f"the payload is not that of {channels} channel(s)")
    return codes


def _check(body: bytes) -> bytes:
    # One flipped bit in a norm would be a blast of noise, so the payload guards itself.
    return binascii.crc_hqx(body, 0xFFFF).to_bytes(2, "big")


@njit(cache=True)
def _put_stage(
    buffer: np.ndarray, position: int, norm_code: int, symbols: np.ndarray, shipped: np.ndarray
) -> int:
    position = put_bits(buffer, position, norm_code, 16)
    if norm_code == 0:
        return position
    count = len(symbols)
    while count and symbols[count - 1] == 0:
        count -= 1
    position = put_bits(buffer, position, count, 11)
    counts = np.bincount(symbols[:count], minlength=256)
    own = code_lengths(counts)
    own_cost = 256 + 4 * np.count_nonzero(own) + (counts * own).sum()
    use_own = own_cost < (counts * shipped).sum()
    position = put_bits(buffer, position, int(use_own), 1)
    if use_own:
        for length in own:
            position = put_bits(buffer, position, 16 + length if length else 0, 5 if length else 1)
    return put_symbols(buffer, position, symbols[:count], own if use_own else shipped)


@njit(cache=True)
def _get_stage(
    buffer: np.ndarray, position: int, symbols: np.ndarray, shipped: np.ndarray
) -> tuple[int, int]:
    """Fills `symbols`. Returns the norm's code and the next position, which is -1 on a fault."""
    norm_code, position = get_bits(buffer, position, 16)
    if norm_code == 0:
        return 0, position
    count, position = get_bits(buffer, position, 11)
    use_own, position = get_bits(buffer, position, 1)
    lengths = shipped.copy()
    if use_own:
        for symbol in range(256):
            present, position = get_bits(buffer, position, 1)
            lengths[symbol], position = get_bits(buffer, position, 4 * present)
    if count > len(symbols) or not is_prefix_code(lengths):
        return 0, -1
    return norm_code, get_symbols(buffer, position, symbols[:count], lengths)
