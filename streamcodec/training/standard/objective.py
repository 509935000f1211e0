"""The whole codec on a batch of segments, differentiably: bits, and distance to the ear."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch

from streamcodec.models.standard import context
from streamcodec.models.standard.context import CELL_OUTPUTS, LATENT_SCALE, OCTAVE, STEP, Coded
from streamcodec.models.standard.geometry import BANDS, PASSES, Plane
from streamcodec.models.standard.network import MAX_LATENT
from streamcodec.training.standard.batch import Batch
from streamcodec.training.standard.likelihood import interval_bits, symbol_bits
from streamcodec.training.standard.parameters import BatchNetworks

Tensor = torch.Tensor

_FIRST_THRESHOLD_WIDTH = 0.5


@dataclass(frozen=True)
class Outcome:
    """By row of the batch."""

    envelope_bits: Tensor
    residual_bits: Tensor
    decoded: Tensor
    level_error: Tensor
    """The envelope's mean squared error in octaves, which guides the first steps of training."""
    idleness: Tensor
    """How far the steps are above any that could send a coefficient."""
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


def code(weights: Mapping[str, Tensor], batch: Batch, slope: float) -> Outcome:
    networks = BatchNetworks(weights, batch.geometry, batch.counts)
    conditions, quality = batch.conditions, batch.quality
    levels = networks.levels(batch.energies, conditions)
    values = networks.encode(levels, batch.of_partners(levels), conditions, quality)
    latents = binary_ladder(values, slope)
    outline = networks.outline(latents, quality)
    cells = networks.envelope(outline, batch.of_partners(outline), conditions)
    level_error = ((cells[..., 0] + cells[..., STEP] - levels.detach().flatten(1)) / OCTAVE).square()

    # A predictor that is near its best gains nothing from a change of step, so none flows back.
    step = cells[..., STEP]
    level = cells[..., 0] + step - step.detach()
    cells = torch.cat((level[..., None], step.detach()[..., None], cells[..., 2:]), dim=2)
    features = batch.by_coefficient(cells)
    steps = batch.by_coefficient(torch.exp2(step / OCTAVE)[..., None])[..., 0]

    sizes = batch.coefficients.abs() / steps
    target = sizes - networks.rounding(_surroundings(batch, features.detach(), sizes)).view_as(sizes)
    magnitudes, below, crossing = _quantise(target)

    coded = batch.coded(latents.detach().round(), magnitudes, step.detach())
    envelope_bits, latent_symbols = _envelope_bits(networks, batch, coded, values, latents)
    scales = _residual_scales(networks, batch, coded, features)
    shape = weights["shape"][1]
    bits = symbol_bits(magnitudes, scales, shape)
    with torch.no_grad():
        other = 2 * below + 1 - magnitudes
        rise = (symbol_bits(other, scales, shape) - bits) * (other - magnitudes)

    shift, noise = (x.view_as(sizes) for x in networks.reconstruction(_surroundings(batch, features, magnitudes)))
    sent = magnitudes.clamp(max=1) + crossing * (below == 0)
    decoded = batch.coefficients.sign() * (magnitudes + crossing + sent * shift) * steps
    fill = batch.noise(weights["decoder.noise"].detach().cpu().numpy(), int(torch.randint(1 << 30, ())))
    decoded = decoded + (1 - sent) * noise * (fill * steps.detach())
    return Outcome(
        envelope_bits,
        (bits + crossing * rise).sum(1),
        decoded,
        level_error.mean(1),
        _idleness(step, levels.detach(), quality),
        [latent_symbols, (magnitudes, scales.detach())],
    )


def _idleness(step: Tensor, levels: Tensor, quality: Tensor) -> Tensor:
    """A band that sends only zeros has no gradient, so it would stay shut at every bitrate.

    This pulls it back towards the step at which such a band usually opens, in squared octaves.
    """
    band = torch.arange(BANDS, device=step.device).clamp(min=10)
    usual = (0.2 * (band - 10) - 0.32 * (quality[:, None] - 16)).clamp(max=2.5)
    above = (step.view_as(levels) - levels.amax(2, keepdim=True)) / OCTAVE
    return (above - usual[..., None]).relu().square().mean((1, 2))


def _quantise(target: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Whole magnitudes, the one below each nearest threshold, and a zero that has their gradient.

    Most values lie far under the first threshold, where a straight-through gradient would claim
    that a smaller step helps them. So there the gradient is kept close to the threshold.
    """
    below = target.detach().floor().clamp(min=0)
    offset = target - below - 0.5
    ramp = torch.where(below > 0, offset, (offset / _FIRST_THRESHOLD_WIDTH).clamp(-0.5, 0.5))
    return below + (offset.detach() >= 0), below, ramp - ramp.detach()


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
    means, scales = torch.cat([networks.prior(n, summary, each, known) for n in (0, 1)], 2).unbind(1)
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
