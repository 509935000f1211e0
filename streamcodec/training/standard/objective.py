"""The whole codec on a batch of segments, differentiably: bits, and distance to the ear."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from streamcodec.models.standard import context
from streamcodec.models.standard.context import LATENT_SCALE, OCTAVE, STEP, Coded
from streamcodec.models.standard.geometry import BANDS, Plane
from streamcodec.models.standard.network import MAX_LATENT
from streamcodec.training.standard.batch import Batch
from streamcodec.training.standard.likelihood import interval_bits, symbol_bits
from streamcodec.training.standard.parameters import BatchNetworks

Tensor = torch.Tensor

_FIRST_THRESHOLD_WIDTH = 0.4
_PROBED_SHARE = 0.3


@dataclass(frozen=True)
class Outcome:
    """By row of the batch."""

    envelope_bits: Tensor
    residual_bits: Tensor
    decoded: Tensor
    level_error: Tensor
    """The envelope's mean squared error in octaves, which guides the first steps of training."""
    idleness: Tensor
    """How far the steps are too large to send anything, in squared octaves."""
    symbols: list[tuple[Tensor, Tensor]]
    """Magnitudes with their predicted scales: the latents', then the coefficients'."""


def binary_ladder(values: Tensor, slope: float) -> Tensor:
    """The SBA. Each value feeds a ladder of stochastic binary units whose thresholds are one apart.

    At most one unit of a ladder is undecided, so the number that fire is a random rounding of the
    value. As the slope anneals to infinity it becomes plain rounding, which is what streams use.
    """
    below = values.detach().floor()
    chance = 0.5 + slope * (values.detach() - below - 0.5)
    fired = (below + (torch.rand_like(values) < chance)).clamp(-MAX_LATENT, MAX_LATENT)
    return values + (fired - values).detach()


def code(
    weights: Mapping[str, Tensor], batch: Batch, slope: float, opening: float | None = None
) -> Outcome:
    networks = BatchNetworks(weights, batch.geometry, batch.counts)
    conditions, quality = batch.conditions, batch.quality
    levels = networks.levels(batch.energies, conditions)
    values = networks.encode(levels, batch.of_partners(levels), conditions, quality)
    latents = binary_ladder(values, slope)
    outline = networks.outline(latents, quality)
    cells = networks.envelope(outline, batch.of_partners(outline), conditions)
    level_error = (
        (cells[..., 0] + cells[..., STEP] - levels.detach().flatten(1)) / OCTAVE
    ).square()

    excess, due = _excess(cells[..., STEP], levels.detach(), quality, opening or 0)
    held = excess * due * (opening is not None)
    step = cells[..., STEP] - held
    # A predictor that is near its best gains nothing from a change of step, so none flows back.
    level = cells[..., 0] + cells[..., STEP] - step.detach()
    cells = torch.cat((level[..., None], step.detach()[..., None], cells[..., 2:]), dim=2)
    features = batch.by_coefficient(cells)
    steps = batch.by_coefficient(torch.exp2(step / OCTAVE)[..., None])[..., 0]

    sizes = batch.coefficients.abs() / steps
    target = sizes - networks.rounding(_surroundings(batch, features.detach(), sizes)).view_as(
        sizes
    )
    magnitudes, below, crossing = _quantise(target)

    coded = batch.coded(latents.detach().round(), magnitudes, step.detach())
    envelope_bits, latent_symbols = _envelope_bits(networks, batch, coded, values, latents)
    scales = _residual_scales(networks, batch, coded, features)
    shape = weights["shape"][1]
    bits = symbol_bits(magnitudes, scales, shape)
    with torch.no_grad():
        other = 2 * below + 1 - magnitudes
        rise = (symbol_bits(other, scales, shape) - bits) * (other - magnitudes)

    shift, noise = (
        x.view_as(sizes)
        for x in networks.reconstruction(_surroundings(batch, features, magnitudes))
    )
    heard = _probed(magnitudes, crossing, target.detach())
    sent = torch.where(below == 0, heard, 1)
    decoded = batch.coefficients.sign() * (heard + sent * shift) * steps
    fill = batch.noise(
        weights["decoder.noise"].detach().cpu().numpy(), int(torch.randint(1 << 30, ()))
    )
    decoded = decoded + (1 - sent) * noise * (fill * steps.detach())
    return Outcome(
        envelope_bits,
        (bits + crossing * rise).sum(1),
        decoded,
        level_error.mean(1),
        (excess / OCTAVE).square().mean(1),
        [latent_symbols, (magnitudes, scales.detach())],
    )


def _excess(step: Tensor, levels: Tensor, quality: Tensor, opening: float) -> tuple[Tensor, Tensor]:
    """By cell: how far its step is above the largest sensible one, and if it is due to open.

    A few coefficients sound worse than none, so gradients keep a band of zeros shut long past the
    price at which coding it well would pay. Such bands are held open while the networks
    learn to open them. The profile, in octaves, has the slope of the bands that open by themselves.
    """
    band = torch.arange(BANDS, device=step.device).clamp(min=10)
    usual = 0.16 * (band - 10) - 0.31 * (quality[:, None] - 16) - opening
    due = usual < 0.25
    largest = torch.where(due, (usual + 0.7).clamp(max=0), 2.5) * OCTAVE + levels.amax(2)
    excess = (step.view_as(levels) - largest[..., None]).relu()
    return excess.flatten(1), due[..., None].expand_as(levels).flatten(1)


def _quantise(target: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Whole magnitudes, the one below each nearest threshold, and a zero that has their gradient.

    Most values lie far under the first threshold, where a straight-through gradient would claim
    that a smaller step helps them. So there the gradient is kept close to the threshold.
    """
    below = target.detach().floor().clamp(min=0)
    offset = target - below - 0.5
    ramp = torch.where(below > 0, offset, (offset / _FIRST_THRESHOLD_WIDTH).clamp(-0.5, 0.5))
    return below + (offset.detach() >= 0), below, ramp - ramp.detach()


def _probed(magnitudes: Tensor, crossing: Tensor, target: Tensor) -> Tensor:
    """Magnitudes as the ear gets them: a few near the first threshold are caught part-way over.

    Distance bends between noise and a sent value, so its slopes at the two ends understate what
    sending gains. Its slope at a random place between them does not.
    """
    near = (target - 0.5).abs() < _FIRST_THRESHOLD_WIDTH / 2
    place = torch.rand_like(target) / _PROBED_SHARE
    first = torch.where(near & (place < 1), place + crossing / _PROBED_SHARE, magnitudes)
    return torch.where(target < 1, first, magnitudes + crossing)


def _surroundings(batch: Batch, features: Tensor, sizes: Tensor) -> Tensor:
    nothing = np.zeros((batch.geometry.cells, 0), np.float32)
    rows = zip(batch.tilings, sizes.detach().cpu().numpy(), strict=True)
    around = np.stack([context.surroundings(nothing, t.cell, row, t.around) for t, row in rows])
    return torch.cat((features, batch.tensor(around)), dim=2).flatten(0, 1)


def _envelope_bits(
    networks: BatchNetworks, batch: Batch, coded: Sequence[Coded], values: Tensor, latents: Tensor
) -> tuple[Tensor, tuple[Tensor, Tensor]]:
    rows = zip(coded, batch.conditions.cpu().numpy(), batch.references(coded), strict=True)
    contexts = [context.latent_context(own, conditions, *refs) for own, conditions, refs in rows]
    summary, each = (batch.tensor(np.stack(part)) for part in zip(*contexts, strict=True))
    known = latents[:, : batch.geometry.first_latents]
    means, scales = torch.cat([networks.prior(n, summary, each, known) for n in (0, 1)], 2).unbind(
        1
    )
    means = means / LATENT_SCALE
    means = means + (means.round() - means).detach()
    dithered = values + torch.rand_like(values) - 0.5
    shape = networks.weights["shape"][0]
    # The dithered cost steers the CAE; the cost of the whole numbers is what the prior must learn.
    magnitudes = (latents.detach() - means.detach()).round().abs()
    steering = interval_bits(dithered - means, scales.detach(), shape.detach())
    bits = symbol_bits(magnitudes, scales, shape) + steering - steering.detach()
    return bits.sum(1), (magnitudes, scales.detach())


def _residual_scales(
    networks: BatchNetworks, batch: Batch, coded: Sequence[Coded], features: Tensor
) -> Tensor:
    nothing = np.zeros((1, 0), np.float32)
    planes = []
    for tiling, own, references in zip(batch.tilings, coded, batch.references(coded), strict=True):
        planes.append(context.planes_for(tiling, own.steps, *references))
        planes[-1][Plane.OWN] = own.magnitudes
    members = batch.tensor(np.stack([tiling.members for tiling in batch.tilings]))
    order = members.flatten(1)
    by_pass = features.gather(1, order[..., None].expand_as(features)).view(*members.shape, -1)
    scales = []
    for number, own_features in enumerate(by_pass.unbind(1)):
        rows = zip(batch.tilings, planes, strict=True)
        known = np.stack([context.gather(nothing, t.cell, p, t.context[number]) for t, p in rows])
        inputs = torch.cat((own_features, batch.tensor(known)), dim=2)
        scales.append(networks.residual(number, inputs.flatten(0, 1)).view(len(order), -1))
    return torch.empty_like(features[..., 0]).scatter(1, order, torch.cat(scales, dim=1))
