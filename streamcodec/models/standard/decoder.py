"""Decoding a hop with a model of the standard design."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numba import njit

from streamcodec.models.standard import context
from streamcodec.models.standard.analysis import groups_of
from streamcodec.models.standard.bitstream import Bitstream, Tables
from streamcodec.models.standard.header import Header
from streamcodec.models.standard.inference import HopNetworks
from streamcodec.models.standard.syntax import (
    FIELD_BITS,
    NO_HEADER,
    GroupWalk,
    History,
    code_header,
)
from streamcodec.models.standard.synthesis import NOISE_FRAMES, noise_under, to_frames

_FADE_DB_PER_S = 120
_NOISE_APART = NOISE_FRAMES // 4  # between groups
_MAX_RMS = 2.5  # of normalised coefficients, which were under 1.5 before quantisation


@dataclass(frozen=True, slots=True)
class Symbols:
    """All that a payload says of one group. It is the same on every machine."""

    header: Header
    latents: np.ndarray
    cells: np.ndarray
    residual: np.ndarray


class StandardDecoder:
    def __init__(
        self, networks: Sequence[HopNetworks], tables: Tables, sample_rate: int, channels: int
    ) -> None:
        self._networks = networks
        self._tables = tables
        self._geometry = networks[0].geometry
        self._channels = channels
        self._groups = groups_of(channels)
        self._history = History()
        self._spectra: dict[int, tuple[Header, np.ndarray]] = {}
        self._fade = np.float32(10 ** (-_FADE_DB_PER_S * self._geometry.hop / sample_rate / 20))
        self._position = 0
        self._rng = np.random.default_rng(0)

    def decode(self, payload: bytes, fresh: bool) -> np.ndarray:
        groups = self.read(payload, fresh)
        self._spectra = {
            n: (g.header, self._reconstruct(g, self._position + n * _NOISE_APART))
            for n, g in groups.items()
        }
        return self._frame()

    def conceal(self) -> np.ndarray:
        """The last hop's spectrum with random signs, fading."""
        self._spectra = {
            number: (replace(header, left=header.right), rows * self._signs(rows) * self._fade)
            for number, (header, rows) in self._spectra.items()
        }
        return self._frame()

    def read(self, payload: bytes, fresh: bool) -> dict[int, Symbols]:
        """The symbols of each group that is not silent."""
        before = History() if fresh else self._history
        self._history = History()
        if not payload:
            return {}
        geometry, groups = self._geometry, {}
        stream = Bitstream.reader(self._tables, payload)
        quality = stream.near(0, before.quality, FIELD_BITS)
        history = History(quality)
        for number, channels in enumerate(self._groups):
            earlier, pair = before.groups.get(number), channels.stop - channels.start == 2
            header = code_header(stream, NO_HEADER, pair, geometry, earlier)
            if rows := len(header.gains):
                walk = GroupWalk(stream, self._networks[header.split], header, quality, earlier)
                latents = np.zeros((rows, geometry.latents), np.int64)
                residual = np.zeros((rows, geometry.hop), np.int64)
                groups[number] = Symbols(header, latents, walk.envelope(latents), residual)
                history.groups[number] = walk.residual(residual)
        stream.finish()
        self._history = history
        return groups

    def _reconstruct(self, group: Symbols, start: int) -> np.ndarray:
        header, tiling = group.header, self._geometry.tilings[group.header.split]
        values = group.residual.astype(np.float32)
        networks, around = self._networks[header.split], tiling.around
        fills = noise_under(networks.noise, start, header, self._geometry)
        for cells, own, fill in zip(group.cells, values, fills, strict=True):
            seen, places = context.distinct_surroundings(
                cells, tiling.cell, np.abs(own), around, around.shape[1], 0.0
            )
            _fill(own, fill, places, *networks.predict_reconstruction(seen))
        values *= context.steps_of(group.cells, tiling)
        excess = np.sqrt(np.vdot(values, values) / values.size) / _MAX_RMS
        rows = np.zeros((1 if header.angles is None else 2, values.shape[1]), np.float32)
        rows[: len(values)] = values * (header.scales / max(excess, 1))
        return rows

    def _signs(self, like: np.ndarray) -> np.ndarray:
        return np.copysign(1, self._rng.random(like.shape, np.float32) - np.float32(0.5))

    def _frame(self) -> np.ndarray:
        self._position += self._geometry.hop
        frame = np.zeros((2 * self._geometry.hop, self._channels), np.float32)
        for number, (header, rows) in self._spectra.items():
            frame[:, self._groups[number]] = to_frames(rows, header, self._geometry).T
        return frame


@njit(cache=True)
def _fill(
    values: np.ndarray, fill: np.ndarray, places: np.ndarray, shift: np.ndarray, noise: np.ndarray
) -> None:
    for i, value in enumerate(values):
        moved = np.copysign(abs(value) + shift[places[i]], value)
        values[i] = moved if value else noise[places[i]] * fill[i]
