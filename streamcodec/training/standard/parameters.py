"""The trainable form of the networks: parameters, starting values, and batches of splits."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch

from streamcodec.models.standard.analysis import Analysed
from streamcodec.models.standard.context import CELL_OUTPUTS, OCTAVE, STEP
from streamcodec.models.standard.geometry import BANDS, PASSES, Geometry
from streamcodec.models.standard.header import CONDITIONS, QUALITIES
from streamcodec.models.standard.inference import TorchArrays
from streamcodec.models.standard.network import (
    LINEAR,
    RATE_KNOTS,
    Activation,
    Networks,
    weight_shapes,
)

Tensor = torch.Tensor

_GAIN_KNOTS = 5
# These are a part common to all splits plus each one's own, so that rare splits learn as fast.
_SHARED = [
    f"{layer}.{part}"
    for layer in ("encoder.0", "encoder.2", "inverse.1", "inverse.3", "prior.0.0", "prior.1.0")
    for part in "wb"
] + ["gain"]
_FLOOR_UNITS = torch.tensor([4, 0.1, 0.1])[:, None, None]


class BatchNetworks(TorchArrays, Networks):
    """Float networks over rows that are sorted by split, with `counts` rows of each."""

    def __init__(
        self, weights: Mapping[str, Tensor], geometry: Geometry, counts: list[int]
    ) -> None:
        super().__init__(weights, geometry)
        self._counts = counts
        self._splits = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))

    def layer(self, name: str, x: Tensor, activation: Activation = LINEAR) -> Tensor:
        weight, bias = self.weights[f"{name}.w"], self.weights[f"{name}.b"]
        if weight.dim() == 2:
            x = torch.addmm(bias, x, weight) if x.dim() == 2 else x @ weight + bias
        else:
            parts = zip(x.split(self._counts), weight, bias, strict=True)
            x = torch.cat([rows @ w + b for rows, w, b in parts])
        # Hidden units all but never reach the limit, and a ReLU's gradient is much cheaper.
        return x.relu_() if activation.low == 0 else self.activate(x, activation)

    def activate(self, x: Tensor, activation: Activation) -> Tensor:
        return x if activation is LINEAR else x.clamp(activation.low, activation.high)

    def lookup(self, name: str, quality: Tensor | None = None) -> Tensor:
        table = self.weights[name]
        return table[self._splits] if quality is None else table[self._splits, quality]


def between_knots(knots: Tensor) -> Tensor:
    """Values at evenly spaced qualities, along the last axis -> values at every quality."""
    flat = knots.reshape(1, -1, knots.shape[-1])
    lines = torch.nn.functional.interpolate(flat, QUALITIES, mode="linear", align_corners=True)
    return lines.view(*knots.shape[:-1], QUALITIES)


def weights_of(parameters: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Parameters are kept in units in which one learning rate suits them all."""
    weights = {name: p for name, p in parameters.items() if not name.startswith("shared.")}
    for name in _SHARED:
        weights[name] = weights[name] + parameters[f"shared.{name}"]
    weights = {name: p * OCTAVE if name.endswith(".b") else p for name, p in weights.items()}
    weights["encoder.floor"] = parameters["encoder.floor"] * _FLOOR_UNITS.to(weights["shape"])
    weights["blocks.together"] = parameters["blocks.together"] * 8
    for name in ("encoder.gain", "inverse.gain"):
        weights[name] = (
            between_knots(
                parameters[name] + weights["gain"] * (1 if name == "encoder.gain" else -1)
            )
            .exp2()
            .mT
        )
    return weights


def initial_parameters(
    geometry: Geometry, hops: Sequence[Analysed], noise: Tensor, seed: int
) -> dict[str, Tensor]:
    """A plain transform codec, from which the networks start: they add nothing to it at first."""
    generator = torch.Generator().manual_seed(seed)
    values = {}
    for name, shape in weight_shapes(geometry).items():
        values[name] = torch.zeros(shape)
        if name.endswith(".w"):
            values[name] += torch.randn(shape[-2:], generator=generator) * 0.7 / shape[-2] ** 0.5
    last = [
        "encoder.2",
        "inverse.3",
        "prior.0.1",
        "prior.1.1",
        "rounding.1",
        "decoder.2",
        "rate.1",
        "blocks.1",
    ]
    for name in last + [f"residual.{number}.2" for number in range(PASSES)]:
        values[f"{name}.w"] *= 0.05
    values["decoder.noise"] = noise
    values["shape"] = torch.zeros(2, 3)
    values["rate.1.b"] += torch.linspace(7, 12.5, RATE_KNOTS) + np.log2(geometry.hop / 1024)
    bands = torch.linspace(0, 1, BANDS)[:, None]
    values["encoder.floor"] += (
        torch.stack((-13 - 8 * bands, -0.1 + 0 * bands, 0.25 + 0 * bands)) / _FLOOR_UNITS
    )
    _start_envelope(values, geometry, hops)
    _start_steps(values, geometry)
    values |= {f"shared.{name}": torch.zeros_like(values[name][0]) for name in _SHARED}
    return {name: value.requires_grad_() for name, value in values.items()}


def _start_envelope(
    values: dict[str, Tensor], geometry: Geometry, hops: Sequence[Analysed]
) -> None:
    """The CAE starts as the principal components of the cells' levels."""
    splits, first = len(geometry.tilings), geometry.first_latents
    fineness = torch.linspace(-5.6, -3.6, _GAIN_KNOTS)
    values["gain"] = fineness.expand(splits, geometry.latents, -1).clone()
    values["encoder.gain"], values["inverse.gain"] = torch.zeros(2, *values["gain"].shape)
    networks = BatchNetworks(
        {"encoder.floor": values["encoder.floor"] * _FLOOR_UNITS}, geometry, [1]
    )
    sizes = torch.from_numpy(np.bincount(geometry.tilings[0].cell)).float()
    trust = (sizes / 4).clamp(max=1).sqrt()
    for split in range(splits):
        chosen = [hop for hop in hops if hop.header.split == split] or hops
        energies = torch.from_numpy(np.concatenate([hop.energies for hop in chosen]))
        conditions = torch.from_numpy(np.concatenate([hop.header.conditions(12) for hop in chosen]))
        levels = networks.levels(energies, conditions).flatten(1)
        mean = levels.mean(0)
        centred = (levels - mean) * trust
        variances, vectors = _basis(centred, geometry, split)
        analysis = vectors * trust[:, None]
        values["encoder.3.w"][split] = analysis
        values["encoder.2.b"][split] = -mean.view(BANDS, -1) / OCTAVE
        values["inverse.0.w"][split] = vectors.T / trust
        values["inverse.0.b"][split] = mean / OCTAVE
        scales = (variances.clamp(min=1).sqrt() * 0.8).log2() + fineness[1]
        values["prior.0.1.b"][split, first:] = scales[:first]
        values["prior.1.1.b"][split, geometry.latents - first :] = scales[first:]


def _basis(centred: Tensor, geometry: Geometry, split: int) -> tuple[Tensor, Tensor]:
    """The largest variances, and their directions."""
    variances, vectors = torch.linalg.eigh(centred.T @ centred / len(centred))
    return variances.flip(0)[: geometry.latents], vectors.flip(1)[:, : geometry.latents]


def _start_steps(values: dict[str, Tensor], geometry: Geometry) -> None:
    """Steps start at the band's level to the power 0.75, rising with frequency."""
    cells = geometry.cells_per_band
    splits = len(geometry.tilings)
    weight = values["inverse.3.w"].view(splits, -1, cells, CELL_OUTPUTS)[:, -CONDITIONS - cells :]
    bias = values["inverse.3.b"].view(splits, BANDS, cells, CELL_OUTPUTS)
    weight[..., :2] = 0
    for split, tiling in enumerate(geometry.tilings):
        block = torch.arange(cells) % tiling.blocks[-1]
        together = (block[:, None] == block).float()
        weight[split, :cells, :, STEP] = 0.45 * together / together.sum(0) + 0.3 / cells
    weight[:, cells, :, STEP] = -2.2
    bias[..., STEP] = torch.linspace(-0.3, 0.3, BANDS)[:, None]
    weight[..., 0] = -weight[..., STEP]
    weight[:, :cells, :, 0] += torch.eye(cells)
    bias[..., 0] = -bias[..., STEP]
