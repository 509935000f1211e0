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
    for name in HISTORY:
        history[name][streams] = 0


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
        self._before = {n: before[n].reshape(len(headers), *before[n].shape[2:]) for n in HISTORY}
        bits.headers(headers, self._before["headers"], self._width, networks.geometry)
        self.rows = rows_of(headers, self._before["headers"], self._width)
        self.split = self.rows.split[: len(headers)]
        self._parts = [slice(n * len(headers), (n + 1) * len(headers)) for n in range(self._width)]
        self.channels: list[Channel] = []
        self.history = {name: np.empty_like(before[name]) for name in HISTORY}
        self.history["headers"] = headers.reshape(streams, groups)

    def envelope(self, latents: np.ndarray) -> None:
        """The SBA's counts: (rows, latents)."""
        networks, first = self._networks, self._networks.geometry.first_latents
        others = np.zeros((len(self.split), 2, latents.shape[1]), np.float32)
        for channel, part in enumerate(self._parts):
            rows, own = self.rows.part(part), latents[part]
            others[:, 0] = self._before["latents"][:, channel]
            for number, start in enumerate((0, first)):
                means, scales = networks.prior(number, own[:, :start], others, rows)
                self._bits.latents(own, start, means, scales, rows.gain)
            others[:, 1] = own
            self._remember("latents", channel, own)
        self._cells = networks.envelope(latents, self.rows)
        opened = networks.opened(networks.gates(self._cells), self.rows)
        self._opened = opened.take(networks.geometry.band, axis=1)

    def next_channel(self) -> Channel:
        number, geometry = len(self.channels), self._networks.geometry
        part, previous = self._parts[number], self._before["planes"][:, number]
        cells, opened, gain = self._cells[part], self._opened[part], self.rows.gain[part]
        fine = self._networks.spread(cells, self.split)
        own = context.own_planes(np, fine, opened, gain)
        partner = self.channels[0].planes if number else np.zeros_like(own)
        planes = context.all_planes(np, own, previous, partner, geometry.place[self.split])
        halves = np.zeros(opened.shape, np.float32)
        self.channels.append(Channel(cells, fine, opened, planes, halves))
        return self.channels[-1]

    def residual(self, targets: Targets | None = None) -> None:
        """The coefficients of the latest channel, a pass at a time."""
        cells, _, opened, planes, halves = self.channels[-1]
        for number in range(PASSES):
            scales = self._networks.residual(number, cells, planes, opened, self.split)
            members = self._networks.geometry.reaches[f"residual.{number}"].members[self.split]
            self._bits.coefficients(halves, planes, members, opened, scales, targets)
        self._remember("planes", len(self.channels) - 1, planes[:, :REMEMBERED])

    def _remember(self, name: str, channel: int, rows: np.ndarray) -> None:
        target = self.history[name][:, :, channel]
        target[:] = rows.reshape(target.shape)
