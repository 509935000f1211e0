"""The whole codec on a batch, differentiably. When probing, it runs again with other gates."""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from numba import njit

from streamcodec.entropy import trellis
from streamcodec.models.standard import synthesis
from streamcodec.models.standard.bitstream import LOWEST_SCALE, class_of
from streamcodec.models.standard.context import (
    FEATURES,
    LEVEL,
    LOGS,
    MAX_SHIFT,
    OCTAVE,
    STEP,
    UNIT,
    ZERO,
    Fine,
)
from streamcodec.models.standard.geometry import BANDS, PASSES, Plane
from streamcodec.models.standard.tensors import TensorNetworks
from streamcodec.training.standard.batch import Batch
from streamcodec.training.standard.gates import Probe, probe
from streamcodec.training.standard.latents import code_latents
from streamcodec.training.standard.likelihood import Symbols, size_bits, symbol_bits

Tensor = torch.Tensor

_LEAST_ACTIVITY = 0.05
_SEARCHED_ROWS = 128
_searchers = ThreadPoolExecutor(4)


class Outcome(NamedTuple):
    cells: Tensor
    probe: Probe | None
    envelope_bits: Tensor
    """By row."""
    opened: Tensor
    """(codings, rows, bands)"""
    residual_bits: Tensor
    """(codings, rows, bands)"""
    decoded: Tensor
    """(codings, rows, hop)"""
    symbols: tuple[Symbols, Symbols]
    """The latents' and the coefficients', in the first coding."""


def code(networks: TensorNetworks, batch: Batch, slope: float, probing: bool = False) -> Outcome:
    rows, analysed, band = batch.rows, batch.analysed, networks.indices.band
    latents, envelope_bits, latent_symbols = code_latents(networks, batch, slope)
    cells = networks.envelope(latents, rows)
    gates = networks.gates(cells)
    tried = probe(gates, batch, networks.geometry.cells_per_band) if probing else None
    choices = [gates, tried.forced.view_as(gates).float() - 0.5] if tried else [gates]
    bands, codings = torch.stack([networks.opened(own, rows) for own in choices]), len(choices)
    opened = bands.index_select(2, band)

    # What a change of step does is modelled below, so no other gradient may reach it. The level is
    # said in steps, and its gradient is that of the level itself.
    fields = cells[..., FEATURES:].permute(2, 0, 1)
    fine = Fine(*fields.gather(2, networks.indices.cell[rows.split].expand(len(fields), -1, -1)))
    octaves = (fine.step - fine.step.detach()) / OCTAVE
    fine = fine._replace(step=fine.step.detach())
    level = cells[..., LEVEL] + cells[..., STEP] - cells[..., STEP].detach()
    seen = torch.cat((cells[..., :LEVEL], level[..., None]), dim=2)
    halves, odd = _quantise(networks, batch, seen, fine, opened.any(0))
    planes = torch.cat([planes_of(networks, batch, fine, own, halves) for own in opened])
    inputs = seen.repeat(codings, 1, 1), planes, opened.flatten(0, 1), rows.split.repeat(codings)

    scales, shape = (
        _scales(networks, *inputs).view_as(opened),
        networks.weights["encoder.shapes"][1],
    )
    counts = (halves.abs() / 2).ceil()
    bits = symbol_bits(counts, odd, scales, shape)
    refined = networks.reconstruct(
        *inputs, halves.repeat(codings, 1), batch.fill.repeat(codings, 1)
    )
    decoded = synthesis.own_values(torch, fine, opened, refined.view_as(opened), batch.fill)

    # An active coefficient's error follows its step, at a bit an octave, and not its prediction.
    activity = (
        torch.where(halves == 0, (3 - 3 * torch.exp2(-bits.detach())).clamp(max=1), 1) * opened
    )
    first, second = batch.pairs
    own_fine = Fine(*(field[second] for field in fine))
    plain = synthesis.plain_values(torch, fine, halves)[first]
    coupled = synthesis.coupled_values(torch, own_fine, opened[:, second], plain, decoded[:, first])
    misses = (analysed.coefficients[second] - coupled).abs() * torch.exp2(own_fine.step / -OCTAVE)
    miss_bits = size_bits(misses, scales[:, second].detach(), shape.detach())
    coupled = torch.lerp(coupled, coupled.detach(), activity[:, second])
    decoded = decoded + batch.on_seconds(coupled)
    bits = bits * opened + activity * (batch.on_seconds(miss_bits - miss_bits.detach()) - octaves)
    errors = (
        (decoded.detach() - analysed.coefficients) * activity.clamp(min=_LEAST_ACTIVITY) * opened
    )
    return Outcome(
        cells,
        tried,
        envelope_bits,
        bands,
        by_band(networks, bits),
        decoded + errors * (octaves * math.log(2)),
        (latent_symbols, Symbols(counts, odd, scales[0].detach(), opened[0])),
    )


def by_band(networks: TensorNetworks, x: Tensor) -> Tensor:
    """Sums the last axis, of coefficients."""
    return x @ (networks.indices.band[:, None] == torch.arange(BANDS, device=x.device)).float()


@torch.no_grad()
def planes_of(
    networks: TensorNetworks, batch: Batch, fine: Fine, opened: Tensor, halves: Tensor
) -> Tensor:
    """What `context.spread` and the bitstream make a hop at a time, for all of a batch at once."""
    rows, (first, second) = batch.rows, batch.pairs
    logs = OCTAVE * (halves.abs().clamp(1, len(LOGS) - 1) / 2).log2()
    step = (UNIT + OCTAVE * rows.gain[:, None] + fine.step).round()
    level = step + torch.where(opened, fine.level, fine.noise - fine.step).round()
    magnitude = torch.where(halves == 0, ZERO, step + logs.round()) * opened
    own = torch.stack((magnitude, step, level), dim=1).short() * (rows.gain > 0)[:, None, None]
    previous = batch.before(torch.cat((own, batch.before(own[:, :1])), dim=1))
    shift = (own[second, Plane.LEVEL] - own[first, Plane.LEVEL]).clamp(-MAX_SHIFT, MAX_SHIFT)
    partner = batch.on_seconds((own[first, : Plane.LEVEL] + shift[:, None]).flatten(1))
    place = (own[:, Plane.STEP] + networks.indices.place[rows.split])[:, None]
    return torch.cat((own, previous, partner.view(len(own), 2, -1), place, 0 * place), dim=1)


def _scales(
    networks: TensorNetworks, cells: Tensor, planes: Tensor, opened: Tensor, split: Tensor
) -> Tensor:
    scales = [networks.residual(number, cells, planes, opened, split) for number in range(PASSES)]
    members = [networks.indices.reaches[f"residual.{number}"].members for number in range(PASSES)]
    return torch.cat(scales, dim=1).gather(1, torch.cat(members, dim=1).argsort(dim=1)[split])


@torch.no_grad()
def _quantise(
    networks: TensorNetworks, batch: Batch, cells: Tensor, fine: Fine, opened: Tensor
) -> tuple[Tensor, Tensor]:
    """The opened coefficients' points in half steps, and which had the odd quantiser.

    A stream's classes follow from its earlier passes. Here they follow from a rough rounding.
    """
    (first, second), steps = batch.pairs, torch.exp2(fine.step / OCTAVE)
    targets = batch.analysed.coefficients / steps * opened
    coupling = fine.coupling[second] * steps[first] / steps[second]

    def rough(x: Tensor) -> Tensor:
        return (2 * x).round() * (x.abs() > 0.55)

    guesses = rough(targets - batch.on_seconds(coupling * rough(targets[first]) / 2))
    planes = planes_of(networks, batch, fine, opened, guesses)
    scales = _scales(networks, cells, planes, opened, batch.rows.split)
    known = scales.where(opened, LOWEST_SCALE).cpu().numpy()
    costs = networks.weights["encoder.costs"].cpu().numpy()

    def search(wanted: Tensor, rows: slice) -> Tensor:
        inputs = wanted.nan_to_num(0, 0, 0).cpu().numpy(), known[rows]
        found = np.empty((2, *wanted.shape), np.float32)
        starts = range(0, len(wanted), _SEARCHED_ROWS)
        list(_searchers.map(lambda start: _search(found, start, *inputs, costs), starts))
        return torch.from_numpy(found).to(wanted.device)

    firsts = search(targets[: batch.firsts], slice(batch.firsts))
    seconds = search(targets[second] - coupling * firsts[0, first] / 2, second)
    halves, odd = torch.cat((firsts, seconds), dim=1)
    return halves, odd


@njit(cache=True, nogil=True)
def _search(
    found: np.ndarray, start: int, targets: np.ndarray, scales: np.ndarray, costs: np.ndarray
) -> None:
    for row in range(start, min(start + _SEARCHED_ROWS, len(targets))):
        classes = np.array([class_of(x + 0.5 if x == x else 0) for x in scales[row]])
        counts = trellis.quantise(targets[row], classes, costs, trellis.PRICE)
        halves, odd = trellis.points(counts, classes)
        for i in range(len(halves)):
            found[0, row, i], found[1, row, i] = halves[i], odd[i]
