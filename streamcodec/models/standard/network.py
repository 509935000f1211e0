"""The networks, written once for training and for streaming.

Activations count sixteenths and stop at 255. The layers named in EXACT stand between bytes and
symbols: when streaming, they have integer activations and weights on a grid, so their float32
sums are exact in any order, on any machine. The others may round as they like.
"""

from collections.abc import Mapping

import torch

from streamcodec.models.standard.context import (
    CELL_OUTPUTS,
    LATENT_SCALE,
    LIMIT,
    OCTAVE,
    REFERENCE_LATENTS,
)
from streamcodec.models.standard.geometry import BANDS, PASSES, Geometry
from streamcodec.models.standard.header import CONDITIONS, QUALITIES

EXACT = ("inverse", "prior", "residual")
RATE_KNOTS = 7
MAX_LATENT = 4095
Tensor = torch.Tensor


def layer_shapes(geometry: Geometry) -> dict[str, tuple[int, int, bool, bool]]:
    """Each layer's inputs and outputs, whether it differs by split, and its bias by band."""
    cells, first, rest = geometry.cells_per_band, geometry.first_latents, geometry.latents
    tiling = geometry.tilings[0]
    summary = CONDITIONS + 8 + 2 * REFERENCE_LATENTS
    context = CELL_OUTPUTS + tiling.context.shape[2]
    around = CELL_OUTPUTS + 2 + tiling.around.shape[1]
    width = 96 if geometry.hop == 1024 else 48
    shapes = {
        "encoder.0": (6 * cells + CONDITIONS, width * 2 // 3, True, True),
        "encoder.1": (2 * width, width * 2 // 3, False, False),
        "encoder.2": (width * 2 // 3, cells, True, True),
        "encoder.3": (geometry.cells, geometry.latents, True, False),
        "inverse.0": (geometry.latents, geometry.cells, True, False),
        "inverse.1": (6 * cells + CONDITIONS, width, True, True),
        "inverse.2": (3 * width, width, False, True),
        "inverse.3": (width + cells + CONDITIONS, cells * CELL_OUTPUTS, True, True),
        "prior.0.0": (summary, 64, True, False),
        "prior.0.1": (64, 2 * first, True, False),
        "prior.1.0": (summary + first, 96, True, False),
        "prior.1.1": (96, 2 * (rest - first), True, False),
        "rounding.0": (around, 24, False, False),
        "rounding.1": (24, 1, False, False),
        "decoder.0": (around, 32, False, False),
        "decoder.1": (32, 16, False, False),
        "decoder.2": (16, 2, False, False),
        "rate.0": (2 * BANDS + CONDITIONS, 64, False, False),
        "rate.1": (64, RATE_KNOTS, False, False),
    }
    for number in range(PASSES):
        shapes[f"residual.{number}.0"] = (context, 56, False, False)
        shapes[f"residual.{number}.1"] = (56, 24, False, False)
        shapes[f"residual.{number}.2"] = (24, 1, False, False)
    return shapes


def weight_shapes(geometry: Geometry) -> dict[str, tuple[int, ...]]:
    """Every tensor that `Networks` needs. Those that differ by split have it as their first axis."""
    splits = len(geometry.tilings)
    shapes: dict[str, tuple[int, ...]] = {
        "encoder.floor": (3, BANDS, 1),
        "encoder.gain": (splits, QUALITIES, geometry.latents),
        "inverse.gain": (splits, QUALITIES, geometry.latents),
        "prior.each": (splits, 4, geometry.latents),
    }
    for name, (inputs, outputs, by_split, by_band) in layer_shapes(geometry).items():
        shapes[f"{name}.w"] = (splits,) * by_split + (inputs, outputs)
        shapes[f"{name}.b"] = (splits,) * by_split + (BANDS,) * by_band + (outputs,)
    return shapes


class Networks:
    """Rows are channel-hops. `split` picks the weights that depend on the number of blocks."""

    def __init__(self, weights: Mapping[str, Tensor], geometry: Geometry) -> None:
        self.weights = weights
        self.geometry = geometry

    def linear(self, name: str, x: Tensor) -> Tensor:
        raise NotImplementedError

    def lookup(self, name: str, quality: Tensor | int | None = None) -> Tensor:
        """Each row's entry in a table by split, and by quality if one is given."""
        raise NotImplementedError

    def settle(self, x: Tensor, low: int = 0) -> Tensor:
        """An exact layer's activation."""
        raise NotImplementedError

    def levels(self, energies: Tensor, conditions: Tensor) -> Tensor:
        """(rows, cells) -> (rows, bands, cells a band), on a floor that sinks as quality rises."""
        base, by_quality, by_quiet = self.weights["encoder.floor"]
        floor = base + by_quality * conditions[:, 0, None, None]
        floor = floor + by_quiet * (conditions[:, 2] + conditions[:, 7].relu())[:, None, None]
        energies = energies.view(len(energies), BANDS, -1)
        return (energies + floor.exp2()).log2() * (OCTAVE / 2)

    def encode(self, levels: Tensor, partners: Tensor, conditions: Tensor, quality: Tensor | int) -> Tensor:
        """The CAE: (rows, latents) values for the SBA. `partners` is the other channel's levels."""
        x = self.linear("encoder.0", _band_inputs(levels, partners, conditions)).relu_()
        x = self.linear("encoder.1", _taps(x)).relu_()
        x = (levels + self.linear("encoder.2", x)).flatten(1)
        return self.linear("encoder.3", x) * self.lookup("encoder.gain", quality)

    def outline(self, latents: Tensor, quality: Tensor | int) -> Tensor:
        """The inverse CAE's first layer: rough levels. Streaming runs it in float64."""
        x = self.linear("inverse.0", latents * self.lookup("inverse.gain", quality))
        return self.settle(x, -LIMIT).float().view(len(x), BANDS, -1)

    def envelope(self, outline: Tensor, partners: Tensor, conditions: Tensor) -> Tensor:
        """The rest of the inverse CAE: (rows, cells, CELL_OUTPUTS)."""
        x = self.settle(self.linear("inverse.1", _band_inputs(outline, partners, conditions)))
        x = self.settle(self.linear("inverse.2", _taps(x)))
        x = torch.cat((x, outline, conditions[:, None].expand(-1, BANDS, -1)), dim=2)
        return self.settle(self.linear("inverse.3", x), -LIMIT).view(len(x), -1, CELL_OUTPUTS)

    def prior(self, number: int, summary: Tensor, each: Tensor, known: Tensor) -> Tensor:
        """(rows, 2, latents of pass `number`): their means in quarters, and their log scales."""
        first = self.geometry.first_latents
        if number:
            summary = torch.cat((summary, (known * LATENT_SCALE).clamp(-LIMIT, LIMIT)), dim=1)
        x = self.settle(self.linear(f"prior.{number}.0", summary))
        x = self.linear(f"prior.{number}.1", x).view(len(x), 2, -1)
        each = (each * self.lookup("prior.each"))[..., slice(first, None) if number else slice(first)]
        return self.settle(x + each[:, :2] + each[:, 2:], -LIMIT)

    def residual(self, number: int, context: Tensor) -> Tensor:
        """A row a coefficient of pass `number` -> its log scale, in steps."""
        x = self.settle(self.linear(f"residual.{number}.0", context))
        x = self.settle(self.linear(f"residual.{number}.1", x))
        return self.linear(f"residual.{number}.2", x)[:, 0] + context[:, 0]

    def rounding(self, surroundings: Tensor) -> Tensor:
        """How much of a step the encoder takes off each magnitude before rounding it."""
        x = self.linear("rounding.1", self.linear("rounding.0", surroundings).relu_())
        return (x[:, 0] / 32).tanh() * 0.35 + 0.1

    def reconstruction(self, surroundings: Tensor) -> tuple[Tensor, Tensor]:
        """In steps: what to add to a magnitude above zero, and the noise to put in place of zero."""
        x = self.linear("decoder.1", self.linear("decoder.0", surroundings).relu_()).relu_()
        shift, noise = self.linear("decoder.2", x).T
        noise = noise + surroundings[:, 0].clamp(max=-OCTAVE * 1.5)
        return (shift / 32).tanh() * 0.6, (noise / OCTAVE).clamp(max=0.5).exp2()

    def rate_knots(self, features: Tensor) -> Tensor:
        """log2 of a channel-hop's bits at evenly spaced qualities, for rate control."""
        return self.linear("rate.1", self.linear("rate.0", features).relu_()) / OCTAVE


def _taps(x: Tensor) -> Tensor:
    """Each band beside its two neighbours: a product with this is a convolution."""
    padded = torch.constant_pad_nd(x, (0, 0, 1, 1))
    return torch.cat((padded[:, :-2], x, padded[:, 2:]), dim=2)


def _band_inputs(own: Tensor, partners: Tensor, conditions: Tensor) -> Tensor:
    taps = _taps(torch.cat((own, partners), dim=2))
    return torch.cat((taps, conditions[:, None].expand(-1, BANDS, -1)), dim=2)
