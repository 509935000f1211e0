"""What a payload holds, in order. One walk through it serves the encoder and the decoder."""

from typing import NamedTuple

import numpy as np

from streamcodec.models.base import State
from streamcodec.models.standard import context
from streamcodec.models.standard.bitstream import Bitstream, Targets
from streamcodec.models.standard.compiled import CompiledNetworks
from streamcodec.models.standard.context import REMEMBERED, Fine
from streamcodec.models.standard.geometry import PASSES, Geometry
from streamcodec.models.standard.header import HEADER, groups_of, rows_of

HISTORY = ("headers", "latents", "planes")


def no_history(streams: int, channels: int, geometry: Geometry) -> State:
    """What a chained hop may lean on, as it is at a fresh start."""
    groups, width = groups_of(channels)
    return {
        "headers": np.zeros((streams, groups), HEADER),
        "latents": np.zeros((streams, groups, width, geometry.latents), np.float32),
        "planes": np.zeros((streams, groups, width, REMEMBERED, geometry.hop), np.int16),
    }


def forget(history: State, streams: np.ndarray) -> None:
    history["headers"]["gains"][streams] = 0
    history["latents"][streams] = history["planes"][streams] = 0


class Channel(NamedTuple):
    """One channel of each group, once its envelope is known."""

    cells: np.ndarray
    fine: Fine
    opened: np.ndarray
    planes: np.ndarray
    halves: np.ndarray
    """The coefficients in half steps. They and their plane are filled in by `Walk.residual`."""


class Walk:
    """Codes the headers, then `envelope`, then each channel's `residual`, into a new `history`."""

    def __init__(
        self, bits: Bitstream, networks: CompiledNetworks, headers: np.ndarray, before: State
    ) -> None:
        """`headers` has the groups of every stream. A reader passes zeros, here and below."""
        self._bits = bits
        self._networks = networks
        streams, groups, self._width, _ = before["latents"].shape
        self._latents, self._planes = (
            before[name].reshape(streams * groups, *before[name].shape[2:]) for name in HISTORY[1:]
        )
        bits.headers(headers, last := before["headers"].ravel(), self._width, networks.geometry)
        self.rows = rows_of(headers, last, self._width)
        self.split = self.rows.split[: len(headers)]
        self.channels: list[Channel] = []
        self.history = {name: np.empty_like(before[name]) for name in HISTORY[1:]}
        self.history["headers"] = headers.reshape(streams, groups)

    def envelope(self, latents: np.ndarray) -> None:
        """(rows, latents) values for the SBA, which are replaced by what it makes of them."""
        networks = self._networks
        others = np.zeros((len(self.split), 2, latents.shape[1]), np.float32)
        for channel in range(self._width):
            part = self._part(channel)
            rows, own = self.rows.part(part) if self._width > 1 else self.rows, latents[part]
            others[:, 0] = self._latents[:, channel]
            references = networks.references(others, rows)
            for start in (0, networks.geometry.first_latents):
                means, scales = networks.prior(own[:, :start], references, rows)
                self._bits.latents(own, start, means, scales, rows.gain)
            others[:, 1] = own
            self._remember("latents", channel, own)
        self._cells = networks.envelope(latents, self.rows)
        self._opened = networks.opened(networks.gates(self._cells), self.rows)

    def next_channel(self) -> Channel:
        number, geometry = len(self.channels), self._networks.geometry
        part, previous = self._part(number), np.ascontiguousarray(self._planes[:, number])
        partner = self.channels[0].planes if number else previous[:0]
        tables, cells = (geometry.cell, geometry.band, geometry.place), self._cells[part]
        fine, opened, planes = context.spread(
            cells, self._opened[part], self.split, self.rows.gain[part], previous, partner, tables
        )
        halves = np.zeros(opened.shape, np.float32)
        self.channels.append(Channel(cells, Fine(*fine), opened, planes, halves))
        return self.channels[-1]

    def residual(self, targets: Targets | None = None) -> None:
        """The coefficients of the latest channel, a pass at a time."""
        (cells, _, opened, planes, halves), split = self.channels[-1], self.split
        for number in range(PASSES):
            scales = self._networks.residual(number, cells, planes, opened, split)
            members = self._networks.geometry.reaches[f"residual.{number}"].members
            self._bits.coefficients(halves, planes, members, split, opened, scales, targets)
        self._remember("planes", len(self.channels) - 1, planes[:, :REMEMBERED])

    def _part(self, channel: int) -> slice:
        return slice(channel * len(self.split), (channel + 1) * len(self.split))

    def _remember(self, name: str, channel: int, rows: np.ndarray) -> None:
        target = self.history[name][:, :, channel]
        target[:] = rows.reshape(target.shape)
