"""One training step's batch and loss: bits plus distance, at a price that each quality sets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from streamcodec.models.standard.context import rate_features
from streamcodec.models.standard.geometry import Geometry
from streamcodec.models.standard.header import QUALITIES
from streamcodec.training.standard.batch import Batch
from streamcodec.training.standard.hearing import Hearing
from streamcodec.training.standard.objective import Outcome
from streamcodec.training.standard.parameters import BatchNetworks, between_knots
from streamcodec.training.standard.recipes import Recipe
from streamcodec.training.standard.segments import Segment, SegmentPool

Tensor = torch.Tensor

_MID_SIDE_SHARE = 0.3
_CHAINED_SHARE = 0.4
_HEADER_BITS = 20


@dataclass(frozen=True)
class Drawn:
    segments: list[Segment]
    batch: Batch
    qualities: Tensor
    predicted: Tensor
    """log2 of the bits that the rate network expects of each row."""


def draw_batch(
    weights: Mapping[str, Tensor],
    pool: SegmentPool,
    recipe: Recipe,
    geometry: Geometry,
    rng: np.random.Generator,
) -> Drawn:
    """Each segment gets about the quality at which rate control would really run it."""
    device = weights["shape"].device
    segments = pool.draw(1, recipe.mono_segments) + pool.draw(2, recipe.stereo_segments)
    networks = BatchNetworks(weights, geometry, [1])
    qualities = []
    for segment in segments:
        coefficients = np.concatenate([hop.coefficients for hop in segment.hops])
        conditions = np.concatenate([hop.header.conditions(0) for hop in segment.hops])
        features = rate_features(coefficients, geometry.band_edges, conditions)
        with torch.no_grad():
            knots = networks.rate_knots(torch.from_numpy(features).to(device))
        kbps = between_knots(knots).exp2().mean(0).cpu().numpy() * 48 / geometry.hop
        low, high = recipe.usual_kbps if rng.random() < 0.88 else (5, 300)
        wanted = np.exp(rng.uniform(np.log(low), np.log(high)))
        quality = int((kbps < wanted).sum()) if rng.random() < 0.95 else rng.integers(QUALITIES)
        # Quiet passages are coded at the quality of their surroundings, not at any price.
        qualities.append(int(min(quality, QUALITIES - 1 if wanted > recipe.usual_kbps[1] else rng.integers(16, QUALITIES))))
    chained = (rng.random(len(segments)) < _CHAINED_SHARE).tolist()
    batch = Batch(segments, qualities, chained, geometry, device)
    conditions = batch.conditions.cpu().numpy().copy()
    conditions[:, :2] = segments[0].hops[0].header.conditions(0)[0, :2]
    features = rate_features(batch.coefficients.cpu().numpy(), geometry.band_edges, conditions)
    curves = between_knots(networks.rate_knots(batch.tensor(features)))
    predicted = curves.gather(1, batch.quality[:, None])[:, 0]
    return Drawn(segments, batch, batch.tensor(np.array(qualities)), predicted)


def loss_of(
    drawn: Drawn, outcome: Outcome, hearing: Hearing, recipe: Recipe, guidance: float, rng: np.random.Generator
) -> tuple[Tensor, dict[str, float]]:
    batch, count = drawn.batch, len(drawn.segments)

    def by_segment(values: Tensor, segment: Tensor) -> Tensor:
        return values.new_zeros(count).index_add(0, segment, values)

    mix = batch.tensor(_listening_mix(drawn.segments, rng))
    distance = hearing(mix @ batch.audio, mix @ batch.to_audio(outcome.decoded))
    price = recipe.bits_per_distance * torch.exp2(recipe.price_octaves * (drawn.qualities - 10))
    row_bits = outcome.envelope_bits + outcome.residual_bits
    bits = by_segment(row_bits + _HEADER_BITS, batch.segment)
    cost = bits + price * by_segment(distance, batch.audio_segment)
    # Dividing by the cost makes a per cent saved worth the same at every bitrate.
    rows = by_segment(torch.ones_like(row_bits), batch.segment)
    loss = (cost / (cost.detach() + rows * 0.15 * batch.geometry.hop)).mean()
    miss = (drawn.predicted - (row_bits.detach() + 1).log2()).abs()[batch.fresh].mean()
    figures = {
        "kbps": row_bits.mean() * 48 / batch.geometry.hop,
        "envelope_kbps": outcome.envelope_bits.mean() * 48 / batch.geometry.hop,
        "log_cost": (cost / rows).log().mean(),
        "log_distance": distance.log().mean(),
        "quality": drawn.qualities.float().mean(),
        "level_error": outcome.level_error.mean(),
        "rate_miss": miss,
    }
    total = loss + 0.05 * miss + guidance * outcome.level_error.mean()
    return total, {name: value.item() for name, value in figures.items()}


def _listening_mix(segments: Sequence[Segment], rng: np.random.Generator) -> np.ndarray:
    """Some pairs are heard as mid and side, so that the phase between the channels counts."""
    mix = np.eye(sum(len(segment.audio) for segment in segments), dtype=np.float32)
    top = 0
    for segment in segments:
        if len(segment.audio) == 2 and rng.random() < _MID_SIDE_SHARE:
            mix[top : top + 2, top : top + 2] = [[0.5, 0.5], [0.5, -0.5]]
        top += len(segment.audio)
    return mix
