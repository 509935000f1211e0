"""The whole codec on a batch, differentiably. It codes it twice: as it is, and with probed gates."""

import math
from typing import NamedTuple

import numpy as np
import torch
from numba import njit, prange

from streamcodec.entropy import trellis
from streamcodec.models.standard import context, synthesis
from streamcodec.models.standard.bitstream import class_of
from streamcodec.models.standard.context import LEVEL, LOGS, OCTAVE, STEP, ZERO, Fine
from streamcodec.models.standard.geometry import BANDS, PASSES, Plane
from streamcodec.models.standard.network import LATENT_SCALE, MAX_LATENT
from streamcodec.models.standard.tensors import TensorNetworks
from streamcodec.training.standard.batch import Batch
from streamcodec.training.standard.gates import Probe, probe
from streamcodec.training.standard.likelihood import interval_bits, size_bits, symbol_bits

Tensor = torch.Tensor

_LEAST_ACTIVITY = 0.05


class Symbols(NamedTuple):
    """What the Huffman tables are fitted to."""

    counts: Tensor
    odd: Tensor
    scales: Tensor
    sent: Tensor


class Outcome(NamedTuple):
    cells: Tensor
    probe: Probe
    envelope_bits: Tensor
    """By row."""
    opened: Tensor
    """(2, rows, bands)"""
    residual_bits: Tensor
    """(2, rows, bands)"""
    decoded: Tensor
    """(2, rows, hop)"""
    symbols: tuple[Symbols, Symbols]
    """The latents' and the coefficients', in the first coding."""


def binary_ladder(values: Tensor, slope: float) -> Tensor:
    """The SBA. Each value feeds a ladder of stochastic binary units whose thresholds are one apart.

    At most one unit of a ladder is undecided, so the number that fire is a random rounding of the
    value. As the slope anneals to infinity it becomes plain rounding, which is what streams use.
    """
    below = values.detach().floor()
    chance = 0.5 + slope * (values.detach() - below - 0.5)
    fired = (below + (torch.rand_like(values) < chance)).clamp(-MAX_LATENT, MAX_LATENT)
    return values + (fired - values).detach()


def code(networks: TensorNetworks, batch: Batch, slope: float) -> Outcome:
    rows, analysed, band = batch.rows, batch.analysed, networks.indices.band
    values = networks.encode(analysed.energies, analysed.features, rows) * (rows.gain > 0)[:, None]
    latents = binary_ladder(values, slope)
    envelope_bits, latent_symbols = _envelope_bits(networks, batch, values, latents)
    cells = networks.envelope(latents, rows)
    gates = networks.gates(cells)
    tried = probe(gates, batch, networks.geometry.cells_per_band)
    bands = torch.stack([networks.opened(g, rows) for g in (gates, tried.forced.view_as(gates).float() - 0.5)])
    opened = bands.index_select(2, band)

    # The quantiser's effect on the step is modelled below, so nothing else may move it. The networks
    # are told the level in steps; were the step to move, that would be the same level.
    fine = networks.spread(cells, rows.split)
    octaves = (fine.step - fine.step.detach()) / OCTAVE
    fine = fine._replace(step=fine.step.detach())
    level = cells[..., LEVEL] + cells[..., STEP] - cells[..., STEP].detach()
    seen = torch.cat((cells[..., :LEVEL], level[..., None]), dim=2)
    halves, odd = _quantise(networks, batch, seen, fine)
    planes = torch.cat([_planes(networks, batch, fine, own, halves) for own in opened])
    twice = seen.repeat(2, 1, 1), planes, opened.flatten(0, 1), rows.split.repeat(2)

    scales, shape = _scales(networks, *twice).view_as(opened), networks.weights["encoder.shapes"][1]
    counts = (halves.abs() / 2).ceil()
    bits = symbol_bits(counts, odd, scales, shape)
    refined = networks.reconstruct(*twice, halves.repeat(2, 1), batch.fill.repeat(2, 1))
    decoded = synthesis.own_values(torch, fine, opened, refined.view_as(opened), batch.fill)

    # An active coefficient's error follows its step, at a bit an octave, and not its prediction.
    activity = torch.where(halves == 0, (3 - 3 * torch.exp2(-bits.detach())).clamp(max=1), 1) * opened
    first, second = _pairs(batch)
    own_fine = Fine(*(field[second] for field in fine))
    plain = synthesis.plain_values(torch, fine, halves)[first]
    coupled = synthesis.coupled_values(torch, own_fine, opened[:, second], plain, decoded[:, first])
    misses = (analysed.coefficients[second] - coupled).abs() * torch.exp2(own_fine.step / -OCTAVE)
    miss_bits = size_bits(misses, scales[:, second].detach(), shape.detach())
    coupled = torch.lerp(coupled, coupled.detach(), activity[:, second])
    decoded = decoded + _on_seconds(coupled, batch)
    bits = bits * opened + activity * (_on_seconds(miss_bits - miss_bits.detach(), batch) - octaves)
    errors = (decoded.detach() - analysed.coefficients) * activity.clamp(min=_LEAST_ACTIVITY) * opened
    return Outcome(
        cells,
        tried,
        envelope_bits,
        bands,
        bits @ (band[:, None] == torch.arange(BANDS, device=band.device)).float(),
        decoded + errors * (octaves * math.log(2)),
        (latent_symbols, Symbols(counts, odd, scales[0].detach(), opened[0])),
    )


def _pairs(batch: Batch) -> tuple[slice, slice]:
    """The rows of the pairs' first and second channels."""
    return slice(2 * batch.firsts - len(batch.fill), batch.firsts), slice(batch.firsts, None)


def _on_seconds(x: Tensor, batch: Batch) -> Tensor:
    """(..., second channels' rows, n) -> all rows, with zeros for the others."""
    return torch.constant_pad_nd(x, (0, 0, batch.firsts, 0))


def _before(x: Tensor, batch: Batch) -> Tensor:
    """For each row, that of the hop that it may lean on, or zeros."""
    return x.roll(1, 0) * batch.chained.view(-1, *[1] * (x.dim() - 1))


def _envelope_bits(
    networks: TensorNetworks, batch: Batch, values: Tensor, latents: Tensor
) -> tuple[Tensor, Symbols]:
    partners = _on_seconds(latents[_pairs(batch)[0]], batch)
    others = torch.stack((_before(latents, batch), partners), dim=1)
    starts = 0, networks.geometry.first_latents
    passes = [networks.prior(n, latents[:, :s], others, batch.rows) for n, s in enumerate(starts)]
    means, scales = (torch.cat(part, dim=1) for part in zip(*passes, strict=True))
    means = means / LATENT_SCALE
    means = means + (means.round() - means).detach()
    dithered = values + torch.rand_like(values) - 0.5
    shape, sent = networks.weights["encoder.shapes"][0], (batch.rows.gain > 0)[:, None]
    # The dithered cost steers the CAE; the cost of the whole numbers is what the prior must learn.
    counts = (latents.detach() - means.detach()).round().abs()
    steering = interval_bits(dithered - means, scales.detach(), shape.detach())
    bits = symbol_bits(counts, 0.0, scales, shape) + steering - steering.detach()
    return (bits * sent).sum(1), Symbols(counts, 0 * counts, scales.detach(), sent.expand_as(counts))


@torch.no_grad()
def _planes(networks: TensorNetworks, batch: Batch, fine: Fine, opened: Tensor, halves: Tensor) -> Tensor:
    own = context.own_planes(torch, fine, opened, batch.rows.gain)
    logs = (OCTAVE * (halves.abs().clamp(1, len(LOGS) - 1) / 2).log2()).round()
    own[:, Plane.OWN] = torch.where(halves == 0, ZERO, own[:, Plane.STEP] + logs) * opened
    previous = _before(torch.cat((own, _before(own[:, :1], batch)), dim=1), batch)
    partner = _on_seconds(own[_pairs(batch)[0]].flatten(1), batch).view_as(own)
    return context.all_planes(torch, own, previous, partner, networks.indices.place[batch.rows.split])


def _scales(
    networks: TensorNetworks, cells: Tensor, planes: Tensor, opened: Tensor, split: Tensor
) -> Tensor:
    scales = [networks.residual(number, cells, planes, opened, split) for number in range(PASSES)]
    members = [networks.indices.reaches[f"residual.{number}"].members for number in range(PASSES)]
    return torch.cat(scales, dim=1).gather(1, torch.cat(members, dim=1).argsort(dim=1)[split])


@torch.no_grad()
def _quantise(networks: TensorNetworks, batch: Batch, cells: Tensor, fine: Fine) -> tuple[Tensor, Tensor]:
    """Every band as if it were open: the points in half steps, and which had the odd quantiser.

    A stream's classes follow from its earlier passes. Here they follow from a rough rounding.
    """
    (first, second), steps = _pairs(batch), torch.exp2(fine.step / OCTAVE)
    targets = batch.analysed.coefficients / steps
    coupling = fine.coupling[second] * steps[first] / steps[second]

    def rough(x: Tensor) -> Tensor:
        return (2 * x).round() * (x.abs() > 0.55)

    guesses = rough(targets - _on_seconds(coupling * rough(targets[first]) / 2, batch))
    everything = torch.ones_like(targets, dtype=torch.bool)
    planes = _planes(networks, batch, fine, everything, guesses)
    scales = _scales(networks, cells, planes, everything, batch.rows.split).cpu().numpy()
    costs = networks.weights["encoder.costs"].cpu().numpy()

    def search(wanted: Tensor, rows: slice) -> Tensor:
        found = _search(wanted.nan_to_num(0, 0, 0).cpu().numpy(), scales[rows], costs)
        return torch.from_numpy(found).to(wanted.device)

    firsts = search(targets[: batch.firsts], slice(batch.firsts))
    seconds = search(targets[second] - coupling * firsts[0, first] / 2, second)
    halves, odd = torch.cat((firsts, seconds), dim=1)
    return halves, odd


@njit(cache=True, parallel=True)
def _search(targets: np.ndarray, scales: np.ndarray, costs: np.ndarray) -> np.ndarray:
    found = np.empty((2, *targets.shape), np.float32)
    for row in prange(len(targets)):
        _search_row(found, row, targets[row], scales[row], costs)
    return found


@njit(cache=True)
def _search_row(
    found: np.ndarray, row: int, targets: np.ndarray, scales: np.ndarray, costs: np.ndarray
) -> None:
    classes = np.array([class_of(scale + 0.5 if scale == scale else 0) for scale in scales])
    halves, odd = trellis.points(trellis.quantise(targets, classes, costs, trellis.PRICE), classes)
    for i in range(len(targets)):
        found[0, row, i], found[1, row, i] = halves[i], odd[i]
