"""Where training from nothing starts: a plain transform codec, with networks that add nothing."""

from collections.abc import Sequence

import numpy as np
import scipy.fft
import torch

from streamcodec.models.standard.context import (
    CELL_OUTPUTS,
    COUPLING,
    GATE,
    LEVEL,
    NOISE,
    OCTAVE,
    STEP,
)
from streamcodec.models.standard.geometry import BANDS, PASSES, Geometry
from streamcodec.models.standard.header import CONDITIONS, QUALITIES, QUALITY
from streamcodec.models.standard.network import RATE_KNOTS, weight_shapes
from streamcodec.models.standard.tensors import TensorNetworks
from streamcodec.training.standard.batch import Batch

Tensor = torch.Tensor

_LAST_LAYERS = (
    "encoder.3",
    "inverse.4",
    "prior.0.2",
    "prior.1.2",
    "decoder.2",
    "rate.1",
    "blocks.2",
)


def plain_weights(geometry: Geometry, noise: Tensor, seed: int) -> dict[str, Tensor]:
    """All but the CAE's two linear maps, which `fit_envelope` sets."""
    generator = torch.Generator().manual_seed(seed)
    weights = {name: torch.zeros(shape) for name, shape in weight_shapes(geometry).items()}
    for name, weight in weights.items():
        if name.endswith(".w"):
            weight += (
                torch.randn(weight.shape[1:], generator=generator) * 0.7 / len(weight[0]) ** 0.5
            )
    for name in (*_LAST_LAYERS, *(f"residual.{number}.2" for number in range(PASSES))):
        weights[f"{name}.w"] *= 0.05
    weights["decoder.noise"] = noise
    weights["encoder.shapes"][0, 4] = 1  # plain rounding gives more zeros than the trellis does
    weights["rate.1.b"] += OCTAVE * (
        torch.linspace(7, 12.5, RATE_KNOTS) + np.log2(geometry.hop / 1024)
    )
    bands = torch.linspace(0, 1, BANDS)[:, None]
    weights["encoder.floor"] += torch.stack((-13 - 8 * bands, -0.1 + 0 * bands, 0.25 + 0 * bands))
    weights["encoder.gain"] += torch.linspace(-5.6, -3.6, QUALITIES).exp2()[:, None]
    weights["inverse.gain"] += 1 / weights["encoder.gain"]
    _start_steps(weights, geometry)
    return weights


def fit_envelope(weights: dict[str, Tensor], geometry: Geometry, batches: Sequence[Batch]) -> None:
    """The CAE starts as the principal components of the levels, and cosines of the likeness."""
    networks, first = TensorNetworks(weights, geometry, exact=False), geometry.first_latents
    sketches = torch.cat([networks.sketch(*batch.analysed[1:], batch.rows) for batch in batches])
    splits = torch.cat([torch.where(b.rows.gain > 0, b.rows.split, -1) for b in batches])
    trust = (torch.from_numpy(np.bincount(geometry.cell[0])).float() / 4).clamp(max=1).sqrt()
    cosines = torch.from_numpy(scipy.fft.dct(np.eye(BANDS), norm="ortho")[:, :first]).float()
    for split in range(len(geometry.splits)):
        levels = sketches[splits == split if (splits == split).any() else splits >= 0, :, :-1]
        mean = torch.constant_pad_nd(levels.mean(0), (0, 1))
        variances, vectors = level_basis(
            (levels - levels.mean(0)).flatten(1) * trust, geometry, split
        )
        analysis = weights["encoder.4.w"][split].zero_().view(*mean.shape, -1)
        synthesis = weights["inverse.0.w"][split].zero_().view(-1, *mean.shape).permute(1, 2, 0)
        for matrix, scale in ((analysis, trust), (synthesis, 1 / trust)):
            matrix[:, :-1, :-first] = (vectors * scale[:, None]).view(BANDS, len(mean[0]) - 1, -1)
            matrix[:, -1, -first:] = cosines
        weights["encoder.3.b"][split], weights["inverse.0.b"][split] = -mean, mean.ravel()
        sizes = torch.cat((variances.clamp(min=1).sqrt() * 0.8, torch.full((first,), 12)))
        scales = OCTAVE * (sizes * weights["encoder.gain"][0, 8]).log2()
        for number, own in enumerate((scales[:first], scales[first:])):
            weights[f"prior.{number}.2.b"][split, 0, len(own) : 2 * len(own)] = own


def level_basis(centred: Tensor, geometry: Geometry, split: int) -> tuple[Tensor, Tensor]:
    """The largest variances, and their directions."""
    variances, vectors = torch.linalg.eigh(centred.T @ centred / len(centred))
    count = geometry.latents - geometry.first_latents
    return variances.flip(0)[:count], vectors.flip(1)[:, :count]


def _start_steps(weights: dict[str, Tensor], geometry: Geometry) -> None:
    """Steps start at the band's level to the power 0.75. Bands open where they send something."""
    cells, splits = geometry.cells_per_band, len(geometry.splits)
    weight = weights["inverse.4.w"].view(splits, -1, cells, CELL_OUTPUTS)
    bias = weights["inverse.4.b"].view(splits, BANDS, cells, CELL_OUTPUTS)
    weight[..., LEVEL:] = 0
    own, conditions = weight[:, -CONDITIONS - 2 * (cells + 1) :], weight[:, -CONDITIONS:]
    for split, blocks in enumerate(geometry.splits):
        block = torch.arange(cells) % blocks[-1]
        together = (block[:, None] == block).float()
        own[split, :cells, :, STEP] = 0.45 * together / together.sum(0) + 0.3 / cells
    conditions[:, QUALITY, :, STEP] = -2.2
    own[:, :cells, :, NOISE] = torch.eye(cells)
    own[:, cells, :, COUPLING] = 1
    bias[..., STEP] = OCTAVE * torch.linspace(-0.6, 0.3, BANDS)[:, None]
    for part in (weight, bias):
        part[..., LEVEL] = part[..., NOISE] - part[..., STEP]
        part[..., GATE] = 2 * part[..., LEVEL]
    bias[..., GATE] += 2 * OCTAVE
