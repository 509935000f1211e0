"""The networks on torch, for training and for the GPU."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
import torch

from streamcodec.models.standard.context import (
    CELL_INPUTS,
    LEVEL,
    SEEN,
    SEEN_CENTRE,
)
from streamcodec.models.standard.geometry import BANDS, Geometry, Plane, Reach, geometry_of
from streamcodec.models.standard.header import CONDITIONS, FIRST, QUALITIES, SECOND, Rows
from streamcodec.models.standard.network import LINEAR, STACK_DEPTH, Activation, Networks

Tensor = torch.Tensor

_ROUND = 2048


class Indices(NamedTuple):
    """The geometry's tables on a device."""

    band: Tensor
    cell: Tensor
    place: Tensor
    seen: Tensor
    reaches: dict[str, Reach]


@cache
def indices_on(hop: int, device: torch.device) -> Indices:
    def moved(array: np.ndarray, dtype: type) -> Tensor:
        return torch.from_numpy(array.astype(dtype)).to(device)

    geometry = geometry_of(hop)
    with torch.inference_mode(False):  # training may share them
        return Indices(
            moved(geometry.band, np.int64),
            moved(geometry.cell, np.int64),
            moved(geometry.place, np.int16),
            moved(SEEN, np.float32),
            {
                name: Reach(moved(members, np.int64), moved(context, np.int32))
                for name, (members, context) in geometry.reaches.items()
            },
        )


class TensorNetworks(Networks):
    """If `exact`, they round as streams do; otherwise they have gradients."""

    xp = torch

    def __init__(self, weights: Mapping[str, Tensor], geometry: Geometry, exact: bool) -> None:
        if exact:
            wide = ("inverse.gain", "inverse.0.w", "inverse.0.b")
            weights = {name: w.double() if name in wide else w for name, w in weights.items()}
        super().__init__(weights, geometry)
        self._exact = exact
        self.device = weights["encoder.floor"].device
        self.indices = indices_on(geometry.hop, self.device)

    def layer(self, name: str, x: Tensor, rows: Rows | None, activation: Activation) -> Tensor:
        weight, bias = self.weights[f"{name}.w"], self.weights[f"{name}.b"]
        if rows is not None and x.dim() == 3:
            taps = [x]
            if len(weight[0]) > x.shape[2] + CONDITIONS:
                edged = torch.constant_pad_nd(x, (0, 0, 1, 1))
                taps = [edged[:, :-2], x, edged[:, 2:]]
            x = torch.cat((*taps, rows.conditions[:, None].expand(-1, BANDS, -1)), dim=2)
        if rows is None or len(weight) == 1:
            weight, bias = weight.squeeze(0), bias.squeeze(0)
            x = torch.addmm(bias.view(-1), x, weight) if x.dim() == 2 else x @ weight + bias
        elif x.dim() == 3:
            x = torch.baddbmm(
                bias.index_select(0, rows.split), x, weight.index_select(0, rows.split)
            )
        else:  # one product with zeros for the other splits is faster than a matrix for each row
            own = rows.split[:, None] == torch.arange(len(weight), device=self.device)
            x = (own[:, :, None] * x[:, None]).flatten(1) @ weight.flatten(0, 1)
            x = x + bias.flatten(1).index_select(0, rows.split)
        return self.activate(x, activation)

    def activate(self, x: Tensor, activation: Activation) -> Tensor:
        if activation is LINEAR:
            return x
        if activation.whole and self._exact:
            x = x.floor().float()
        return torch.nn.functional.hardtanh(x, activation.low, activation.high)

    def gain(self, name: str, rows: Rows) -> Tensor:
        return (
            self.weights[name].flatten(0, 1).index_select(0, rows.split * QUALITIES + rows.quality)
        )

    def with_partners(self, x: Tensor, rows: Rows) -> Tensor:
        paired = rows.conditions[:, FIRST] + rows.conditions[:, SECOND] > 0
        return torch.cat((x, x.index_select(0, rows.partner) * paired[:, None, None]), dim=2)

    def stack(
        self,
        name: str,
        cells: Tensor,
        planes: Tensor,
        opened: Tensor,
        split: Tensor,
        hidden: Activation,
    ) -> Tensor:
        (members, context), rows = self.indices.reaches[name], len(planes)
        count, members = members.shape[1], members[split]
        if self.device.type == "cpu":
            wanted = opened.gather(1, members).view(-1)
            # A few more make up a round number, as the library compiles a product for each shape.
            chosen = (wanted | ((~wanted).cumsum(0) <= -wanted.sum() % _ROUND)).nonzero()[:, 0]
        else:  # a GPU is faster doing all than finding out which, and a graph needs fixed shapes
            chosen = torch.arange(rows * count, device=self.device)
        numbers = torch.arange(rows, device=self.device)[:, None]

        def of_chosen(x: Tensor) -> Tensor:
            return x.expand(rows, count).reshape(-1).index_select(0, chosen)

        own = of_chosen(split[:, None] * count + torch.arange(count, device=self.device))
        where = context.flatten(0, 1).index_select(0, own)
        where += of_chosen(numbers * planes[0].numel()).int()[:, None]
        offset = of_chosen(planes[:, Plane.STEP].gather(1, members)).int() - SEEN_CENTRE
        entries = planes.view(-1).index_select(0, where.view(-1)).view_as(where) - offset[:, None]
        entries.clamp_(max=len(SEEN) - 1)  # a silent row has no step
        seen = self.indices.seen.index_select(0, entries.view(-1)).view_as(where)
        cell = of_chosen(numbers * cells.shape[1] + self.indices.cell[split].gather(1, members))
        inputs = cells[..., :CELL_INPUTS].flatten(0, 1).index_select(0, cell)
        x = torch.cat((inputs, seen), dim=1)
        for depth in range(STACK_DEPTH):
            x = self.layer(
                f"{name}.{depth}", x, None, hidden if depth < STACK_DEPTH - 1 else LINEAR
            )
        x = torch.cat((x.T[:1] + inputs[:, LEVEL], x.T[1:]))
        if len(chosen) < rows * count:
            x = x.new_zeros(len(x), rows * count).index_copy(1, chosen, x)
        return x.view(-1, rows, count)
