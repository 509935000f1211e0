"""The tuned inference path: normalisation folded into the weights, convolutions by Winograd.

F(4, 3) gets four neighbouring outputs of a 3-tap filter from six products in place of twelve.
Activations are kept as (phase, tile, channel), where bin = 4 * tile + phase. Both Winograd
transforms then mix whole rows, so a layer is three matrix products into buffers that are reused.
"""

from dataclasses import dataclass

import torch
from torch import nn

from streamcodec.models.thesis.network import FRAME, LEAK

_PHASES = 4
_POINTS = 6
_TILES = FRAME // _PHASES
_MAX_CHANNELS = 128


def _powers(count: int) -> torch.Tensor:
    """Evaluates a polynomial of `count` terms at 1, 0, -1, 2, -1/2 and infinity."""
    points = torch.tensor([1, 0, -1, 2, -0.5], dtype=torch.float64)
    at_infinity = torch.eye(count, dtype=torch.float64)[-1:]
    return torch.cat((points[:, None] ** torch.arange(count), at_infinity))


@dataclass(frozen=True)
class Layer:
    kernel: torch.Tensor
    """(6, inputs, outputs), already transformed; in the last layer (3, outputs, inputs)."""
    bias: torch.Tensor
    edge_bias: torch.Tensor
    """(2, outputs): the first and last bin see padding that batch norm had not shifted."""


@torch.no_grad()
def fold(network: nn.Sequential, device: torch.device, gain: float = 1.0) -> list[Layer]:
    """The layers of a plain encoder or decoder, with its output multiplied by `gain`."""
    layers = []
    norm = None
    for module in network:
        if isinstance(module, nn.BatchNorm1d):
            norm = module
        elif isinstance(module, nn.Conv1d | nn.ConvTranspose1d):
            taps, bias, edge_bias = _fold_norm(module, norm)
            if module is network[-1]:
                parts = (taps.transpose(1, 2) * gain, bias * gain, edge_bias * gain)
            else:
                parts = (torch.einsum("pt,tio->pio", _powers(3), taps), bias, edge_bias)
            layers.append(Layer(*(part.to(device, torch.float32).contiguous() for part in parts)))
            norm = None
    return layers


def _fold_norm(
    conv: nn.Conv1d | nn.ConvTranspose1d, norm: nn.BatchNorm1d | None
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The (3, inputs, outputs) taps, bias and edge bias of `norm` followed by `conv`."""
    assert conv.bias is not None
    weight = conv.weight.double()
    forward = isinstance(conv, nn.Conv1d)
    taps = weight.permute(2, 1, 0) if forward else weight.permute(2, 0, 1).flip(0)
    shifts = taps.new_zeros(3, taps.shape[2])
    if norm is not None:
        assert norm.running_mean is not None
        assert norm.running_var is not None
        scale = norm.weight.double() / (norm.running_var.double() + norm.eps).sqrt()
        shifts = (norm.bias - norm.running_mean * scale) @ taps
        taps = taps * scale[:, None]
    return taps, conv.bias + shifts.sum(0), -shifts[::2]


class Workspace:
    """The buffers in which one stream runs its networks."""

    def __init__(self, device: torch.device) -> None:
        self._to_points = (
            torch.linalg.inv(_powers(_POINTS)).T.to(device, torch.float32).contiguous()
        )
        self._to_phases = _powers(_PHASES).T.to(device, torch.float32).contiguous()
        size = _POINTS * _TILES * _MAX_CHANNELS
        self._memory = torch.zeros(2, size, dtype=torch.float32, device=device)

    def run(self, layers: list[Layer], x: torch.Tensor) -> torch.Tensor:
        """(2048, inputs) -> (2048, outputs)."""
        side = 0
        tiles = self._buffer(side, x.shape[1])
        tiles[1:5] = x.view(_TILES, _PHASES, -1).transpose(0, 1)
        for layer in layers[:-1]:
            _, inputs, outputs = layer.kernel.shape
            # Rows 0 and 5 are the bins on either side of each tile.
            tiles[0, 1:], tiles[0, 0] = tiles[4, :-1], 0
            tiles[5, :-1], tiles[5, -1] = tiles[1, 1:], 0
            points, products = self._buffer(1 - side, inputs), self._buffer(side, outputs)
            torch.mm(self._to_points, tiles.flatten(1), out=points.flatten(1))
            torch.bmm(points, layer.kernel, out=products)
            products[0].add_(layer.bias)  # the value at point 1 reaches every phase once
            side = 1 - side
            tiles = self._buffer(side, outputs)
            torch.mm(self._to_phases, products.flatten(1), out=tiles[1:5].flatten(1))
            tiles[1, 0].add_(layer.edge_bias[0])
            tiles[4, -1].add_(layer.edge_bias[1])
            nn.functional.leaky_relu_(tiles[1:5], LEAK)
        return _narrow_layer(layers[-1], tiles[1:5].flatten(0, 1))

    def _buffer(self, side: int, channels: int) -> torch.Tensor:
        return self._memory[side, : _POINTS * _TILES * channels].view(_POINTS, _TILES, channels)


def _narrow_layer(layer: Layer, x: torch.Tensor) -> torch.Tensor:
    """With so few outputs the transforms cost more than they save: one product, then shifts."""
    products = torch.mm(layer.kernel.flatten(0, 1), x.T).view(3, -1, _PHASES, _TILES)
    before, y, after = products.permute(0, 3, 2, 1).reshape(3, FRAME, -1)
    y[1:].add_(before[:-1])
    y[:-1].add_(after[1:])
    y[:: FRAME - 1].add_(layer.edge_bias)
    return y.add_(layer.bias)
