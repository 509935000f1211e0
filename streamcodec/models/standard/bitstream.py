"""Payloads being written or read, one for each stream of a batch.

The same calls do both, so the two ends cannot disagree: each takes the values to write, or zeros
that it fills in. A stream's groups follow one another within each call.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from streamcodec.entropy import trellis
from streamcodec.entropy.integers import (
    CLASSES,
    UNIT_CLASS,
    Codebook,
    Codes,
    code_field,
    code_integers,
)
from streamcodec.models.standard.context import LOGS, OCTAVE, ZERO
from streamcodec.models.standard.fields import code_headers
from streamcodec.models.standard.geometry import Geometry, Plane
from streamcodec.models.standard.network import LATENT_SCALE, MAX_LATENT

_CLASS_WIDTH = OCTAVE // 4
LOWEST_SCALE = -UNIT_CLASS * _CLASS_WIDTH
HIGHEST_SCALE = LOWEST_SCALE + CLASSES * _CLASS_WIDTH - 1
_MIN_CHECK_BITS = 8
_OWN, _STEP = int(Plane.OWN), int(Plane.STEP)


class Tables(NamedTuple):
    fields: Codes
    envelope: Codebook
    residual: Codebook


class Targets(NamedTuple):
    """What an encoder wants to send of one channel of each group."""

    values: np.ndarray
    """(groups, hop), in steps."""
    costs: np.ndarray
    prices: np.ndarray
    """By group. These two are for `trellis.quantise`."""


_NO_TARGETS = Targets(np.zeros((0, 0), np.float32), np.zeros((0, 0, 0), np.float32), np.zeros(0))


class Bitstream:
    def __init__(
        self, tables: Tables, buffers: np.ndarray, limits: np.ndarray, writing: bool
    ) -> None:
        self._tables = tables
        self._limits = limits
        self._cursor = buffers, np.zeros(len(buffers), np.int64), writing

    @classmethod
    def writer(cls, tables: Tables, max_bytes: np.ndarray) -> "Bitstream":
        return cls(tables, np.zeros((len(max_bytes), max_bytes.max()), np.uint8), max_bytes, True)

    @classmethod
    def reader(cls, tables: Tables, payloads: Sequence[bytes]) -> "Bitstream":
        sizes = [*map(len, payloads)]
        longest = max(sizes)
        joined = bytearray().join([payload.ljust(longest, b"\0") for payload in payloads])
        buffers = np.frombuffer(joined, np.uint8).reshape(len(sizes), longest)
        return cls(tables, buffers, np.array(sizes), False)

    def headers(
        self, headers: np.ndarray, before: np.ndarray, width: int, geometry: Geometry
    ) -> None:
        choices = len(geometry.splits), len(geometry.overlaps)
        code_headers(
            *self._cursor, self._limits, headers, before, width, choices, self._tables.fields
        )

    def latents(
        self,
        latents: np.ndarray,
        start: int,
        means: np.ndarray,
        scales: np.ndarray,
        gain: np.ndarray,
    ) -> None:
        """As many of each group's latents from `start` on as there are `means`."""
        _code_latents(*self._cursor, latents, start, means, scales, gain, self._tables.envelope)

    def coefficients(
        self,
        halves: np.ndarray,
        planes: np.ndarray,
        members: np.ndarray,
        split: np.ndarray,
        opened: np.ndarray,
        scales: np.ndarray,
        targets: Targets | None,
    ) -> None:
        """The opened `members` of each group's split, into `halves` and the group's own plane."""
        book, wanted = self._tables.residual, targets or _NO_TARGETS
        _code_coefficients(
            *self._cursor, halves, planes, members, split, opened, scales, *wanted, book
        )

    def finish(self) -> tuple[np.ndarray, np.ndarray]:
        """Each payload's size, and whether it is sound: within its limit, or read as written."""
        return _finish(*self._cursor, self._limits)

    def payload(self, stream: int, size: int) -> bytes:
        return self._cursor[0][stream, :size].tobytes()


@njit(cache=True, inline="always")
def class_of(log_scale: float) -> int:
    bounded = int(min(max(np.floor(log_scale), LOWEST_SCALE), HIGHEST_SCALE))
    return (bounded - LOWEST_SCALE) // _CLASS_WIDTH


@njit(cache=True, nogil=True)
def _code_latents(
    buffers: np.ndarray,
    positions: np.ndarray,
    writing: bool,
    latents: np.ndarray,
    start: int,
    means: np.ndarray,
    scales: np.ndarray,
    gain: np.ndarray,
    book: Codebook,
) -> None:
    count = means.shape[1]
    (counts, classes), centres = np.empty((2, count), np.int64), np.empty(count)
    for group in range(len(latents)):
        stream, own = group * len(buffers) // len(latents), latents[group, start:]
        if not gain[group]:
            own[:] = 0
            continue
        for i in range(count):
            centres[i] = np.floor(means[group, i] + 0.5) / LATENT_SCALE
            counts[i] = writing * round(own[i] - centres[i])
            classes[i] = class_of(scales[group, i])
        position = positions[stream]
        positions[stream] = code_integers(buffers[stream], position, writing, counts, classes, book)
        for i in range(count):
            own[i] = min(max(counts[i] + centres[i], -MAX_LATENT), MAX_LATENT)


@njit(cache=True, nogil=True)
def _code_coefficients(
    buffers: np.ndarray,
    positions: np.ndarray,
    writing: bool,
    halves: np.ndarray,
    planes: np.ndarray,
    members: np.ndarray,
    split: np.ndarray,
    opened: np.ndarray,
    scales: np.ndarray,
    targets: np.ndarray,
    costs: np.ndarray,
    prices: np.ndarray,
    book: Codebook,
) -> None:
    places, classes = np.empty(members.shape[1], np.uint16), np.empty(members.shape[1], np.int64)
    wanted = np.empty(members.shape[1], np.float32)
    for group in range(len(halves)):
        stream, count = group * len(buffers) // len(halves), 0
        for member, at in enumerate(members[split[group]]):
            if opened[group, at]:
                places[count], classes[count] = at, class_of(scales[group, member])
                wanted[count], count = targets[group, at] if writing else 0, count + 1
        own = classes[:count]
        if writing:
            counts = trellis.quantise(wanted[:count], own, costs, prices[group])
        else:
            counts = np.zeros(count, np.int64)
        position = positions[stream]
        positions[stream] = code_integers(buffers[stream], position, writing, counts, own, book)
        for n, point in enumerate(trellis.points(counts, own)[0]):
            size = planes[group, _STEP, places[n]] + LOGS[min(abs(point), len(LOGS) - 1)]
            halves[group, places[n]], planes[group, _OWN, places[n]] = (
                point,
                size if point else ZERO,
            )


@njit(cache=True, nogil=True)
def _finish(
    buffers: np.ndarray, positions: np.ndarray, writing: bool, limits: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The bits left over in the last byte, and eight more, check the rest.

    Most damage already shows as a wrong length. This catches what does not, above all a changed
    gain, which would be a blast of noise.
    """
    sizes, sound = np.zeros(len(buffers), np.int64), np.zeros(len(buffers), np.bool_)
    for stream, position in enumerate(positions):
        sizes[stream] = size = (position + _MIN_CHECK_BITS + 7) // 8 if position else 0
        if size > limits[stream] or (size < limits[stream] and not writing):
            continue
        width, digest, parity = 8 * size - position, 0x811C9DC5, 0
        for index in range((position + 7) // 8):
            byte = buffers[stream, index] >> max(8 * index + 8 - position, 0)
            digest, parity = (digest ^ byte) * 0x01000193 & 0xFFFFFFFF, parity ^ byte  # FNV-1a
        for shift in (4, 2, 1):
            parity ^= parity >> shift
        check = (digest >> 16 << 1 | parity & 1) % (1 << width)
        sound[stream] = code_field(buffers[stream], position, writing, check, width)[0] == check
    return sizes, sound
