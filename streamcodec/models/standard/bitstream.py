"""A payload being written or read. The same calls do both, so the two ends cannot disagree."""

import zlib
from dataclasses import dataclass

import numpy as np
from numba import njit

from streamcodec.entropy import integers
from streamcodec.entropy.integers import CLASSES, UNIT_CLASS, Codebook
from streamcodec.errors import FormatError
from streamcodec.models.standard.context import OCTAVE
from streamcodec.models.standard.geometry import MAX_OVERLAPS, MAX_SPLITS

_CLASS_WIDTH = OCTAVE // 4
LOWEST_SCALE = -UNIT_CLASS * _CLASS_WIDTH
HIGHEST_SCALE = LOWEST_SCALE + CLASSES * _CLASS_WIDTH - 1
FIELD_SIZES = {"layout": MAX_SPLITS * MAX_OVERLAPS**2, "quiet": 8, "gap": 8}
_MIN_CHECK_BITS = 3


@dataclass(frozen=True)
class Tables:
    envelope: Codebook
    residual: Codebook
    fields: dict[str, tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]


@njit(cache=True)
def classes_of(log_scales: np.ndarray) -> np.ndarray:
    classes = np.empty(len(log_scales), np.int64)
    for i, scale in enumerate(log_scales):
        bounded = int(min(max(np.floor(scale), LOWEST_SCALE), HIGHEST_SCALE))
        classes[i] = (bounded - LOWEST_SCALE) // _CLASS_WIDTH
    return classes


class Bitstream:
    """Each method takes the value to write, which a reader ignores, and returns the value coded."""

    def __init__(self, tables: Tables, buffer: np.ndarray, writing: bool) -> None:
        self.tables = tables
        self.writing = writing
        self.position = 0
        self._buffer = buffer

    @classmethod
    def writer(cls, tables: Tables, max_bytes: int) -> "Bitstream":
        return cls(tables, np.zeros(max_bytes, np.uint8), writing=True)

    @classmethod
    def reader(cls, tables: Tables, payload: bytes) -> "Bitstream":
        return cls(tables, np.frombuffer(bytearray(payload), np.uint8), writing=False)

    @property
    def size(self) -> int:
        """The payload's bytes if it ended here."""
        return (self.position + _MIN_CHECK_BITS + 7) // 8

    def bits(self, value: int, width: int) -> int:
        value, self.position = integers.code_field(
            self._buffer, self.position, self.writing, value, width
        )
        return value

    def near(self, value: int, reference: int | None, width: int) -> int:
        """A `width`-bit value, as its distance from `reference` if there is one."""
        if reference is None:
            return self.bits(value, width)
        folded = 2 * abs(value - reference) - (value > reference)
        folded, self.position = integers.code_count(
            self._buffer, self.position, self.writing, folded
        )
        return (reference + ((folded + 1) // 2 if folded & 1 else -folded // 2)) % (1 << width)

    def symbol(self, field: str, value: int) -> int:
        code = self.tables.fields[field]
        value, self.position = integers.code_symbol(
            self._buffer, self.position, self.writing, value, *code
        )
        return value

    def integers(self, values: np.ndarray, log_scales: np.ndarray, book: Codebook) -> np.ndarray:
        """A reader passes zeros, which are filled in."""
        classes = classes_of(log_scales)
        self.position = integers.code_integers(
            self._buffer, self.position, self.writing, values, classes, book
        )
        if not self.writing and self.size > len(self._buffer):
            raise FormatError("the payload ends too soon")
        return values

    def finish(self) -> bytes:
        """The bits left over in the last byte, and a few more, check the rest.

        Most damage already shows as a wrong length. This catches what does not, above all a
        changed gain, which would be a blast of noise.
        """
        if not self.writing and self.size != len(self._buffer):
            raise FormatError("the payload has the wrong length")
        width = 8 * self.size - self.position
        body = int.from_bytes(self._buffer[: self.size].tobytes()) >> width
        check = (zlib.crc32(body.to_bytes(self.size)) << 1 | body.bit_count() & 1) % (1 << width)
        if self.bits(check, width) != check:
            raise FormatError("the payload fails its check")
        return self._buffer[: self.position // 8].tobytes()
