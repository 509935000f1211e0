"""A step's loss: bits plus distance to the ear, at a price that each quality sets."""

from typing import NamedTuple

import numpy as np
import torch

from streamcodec.models.standard.context import LEVEL, NOISE, OCTAVE, STEP
from streamcodec.models.standard.geometry import BANDS, geometry_of
from streamcodec.models.standard.header import USUAL_HEADER_BITS
from streamcodec.models.standard.tensors import TensorNetworks
from streamcodec.training.run import matmul_precision
from streamcodec.training.standard.batch import Batch
from streamcodec.training.standard.coding import Outcome, by_band
from streamcodec.training.standard.gates import by_segment, gated_cost
from streamcodec.training.standard.hearing import Hearing, times_of
from streamcodec.training.standard.parameters import between_knots
from streamcodec.training.standard.playback import Playback
from streamcodec.training.standard.recipes import Recipe
from streamcodec.training.standard.segments import MARGIN_FRAMES, SEGMENT_FRAMES

Tensor = torch.Tensor


class Loss(NamedTuple):
    total: Tensor
    costs: Tensor
    """By segment, in bits."""
    figures: dict[str, Tensor]


class Objective:
    def __init__(self, recipe: Recipe, device: torch.device) -> None:
        self._recipe = recipe
        geometry, hop = geometry_of(recipe.hop), recipe.hop
        with matmul_precision("highest"):
            self._playback = Playback(geometry, device)
        edges_hz = geometry.band_edges * 24_000 / hop
        self._hearing = Hearing(recipe.colour_weight, recipe.noise_weight, edges_hz).to(device)
        middles = MARGIN_FRAMES + np.arange(hop // 2, SEGMENT_FRAMES, hop)
        apart = np.abs(middles[:, None] - times_of(SEGMENT_FRAMES + 2 * MARGIN_FRAMES))
        nearness = (max(hop, 512) - apart).clip(min=0)
        self._to_hops = torch.tensor(nearness / nearness.sum(axis=0), dtype=torch.float32).to(
            device
        )
        self._cell_sizes = torch.tensor(np.diff(geometry.band_edges) / geometry.cells_per_band)
        self._cell_sizes = self._cell_sizes.float().to(device)

    def __call__(
        self, networks: TensorNetworks, batch: Batch, outcome: Outcome, guidance: float
    ) -> Loss:
        """`guidance` holds the envelope to the true levels, which helps the first steps."""
        recipe, rows, (segments, hops) = self._recipe, batch.rows, batch.segments.picks.shape[:2]

        def summed(x: Tensor) -> Tensor:
            return by_segment(x.view(len(batch.audio), hops, -1), segments).sum((1, 2))

        decoded = self._playback.audio(batch, outcome.decoded)
        with matmul_precision("highest"):  # near transparency, it looks at very small differences
            heard = self._hearing(batch.audio, decoded)
        distances = (self._to_hops @ heard).view_as(outcome.residual_bits)
        prices = recipe.bits_per_distance * torch.exp2(recipe.price_octaves * (rows.quality - 10))
        bits, heard = (
            by_segment(x.view(len(x), -1, hops, BANDS), segments)
            for x in (outcome.residual_bits, prices[:, None] * distances)
        )
        coded = plain = (bits[0] + heard[0]).sum((1, 2))
        if outcome.probe:
            moved = (outcome.decoded.detach().diff(dim=0) * batch.scales[:, None]).square()
            moved = by_segment(by_band(networks, moved).view(-1, hops, BANDS), segments)
            mixed, wrong = gated_cost(bits, heard, moved, outcome.probe, recipe.hop)
            coded = mixed + recipe.gate_weight * wrong
        side_bits = summed(outcome.envelope_bits + USUAL_HEADER_BITS)
        costs = (plain + side_bits).detach()

        levels = networks.sketch(*batch.analysed[1:], rows).detach()[..., :-1] / OCTAVE
        level, step, noise = (
            outcome.cells[..., n].view_as(levels) / OCTAVE for n in (LEVEL, STEP, NOISE)
        )
        excess = (step - levels.amax(2, keepdim=True) - recipe.largest_step_octaves).relu()
        excess = excess.square().sum(2) * self._cell_sizes * (0.1 + 0.9 * outcome.opened[0])
        level_error = ((level + step - levels).square() + (noise - levels).square()).mean() / 2

        # Dividing by the cost makes a per cent saved worth the same at every bitrate.
        counts = summed(torch.ones_like(prices))
        own = coded + side_bits + summed(excess * (rows.gain > 0)[:, None])
        total = (own / (costs + counts * 0.15 * recipe.hop)).mean()

        row_bits = (outcome.envelope_bits + outcome.residual_bits[0].sum(1)).detach()
        curves = between_knots(networks.rate_knots(batch.analysed.features, rows))
        misses = (curves.gather(1, rows.quality[:, None])[:, 0] - (row_bits + 1).log2()).abs()
        rate_miss = (misses * (~batch.chained & (rows.gain > 0))).mean()
        figures = {
            "loss": (costs / counts).log().mean(),
            "kbps": row_bits.mean() * 48 / recipe.hop,
            "envelope_kbps": outcome.envelope_bits.mean() * 48 / recipe.hop,
            "log_distance": (summed(distances[0]) / counts).log().mean(),
            "quality": rows.quality.float().mean(),
            "open_bands": outcome.opened[0].float().mean() * BANDS,
            "level_error": level_error,
            "rate_miss": rate_miss,
        }
        return Loss(total + 0.05 * rate_miss + guidance * level_error, costs, figures)
