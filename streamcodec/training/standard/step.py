"""One training step's batch and loss: bits plus distance, at a price that each quality sets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from streamcodec.models.standard.context import rate_features
from streamcodec.models.standard.geometry import Geometry
from streamcodec.models.standard.header import QUALITIES
from streamcodec.training.standard.batch import Batch
from streamcodec.training.standard.choices import Choices, choose
from streamcodec.training.standard.hearing import Hearing
from streamcodec.training.standard.objective import Outcome
from streamcodec.training.standard.parameters import BatchNetworks, between_knots
from streamcodec.training.standard.recipes import Recipe
from streamcodec.training.standard.segments import ClipPool, Segment

Tensor = torch.Tensor

_MID_SIDE_SHARE = 0.3
_CHAINED_SHARE = 0.4
_HEADER_BITS = 20


@dataclass(frozen=True)
class Drawn:
    """The last `recipe.twins` segments repeat the first ones' audio under other blocks."""

    segments: list[Segment]
    choices: Choices
    batch: Batch
    qualities: Tensor
    predicted: Tensor
    """log2 of the bits that the rate network expects of each row."""


def draw_batch(
    weights: Mapping[str, Tensor],
    pool: ClipPool,
    recipe: Recipe,
    geometry: Geometry,
    rng: np.random.Generator,
    daring: float,
) -> Drawn:
    """Each segment gets about the quality at which rate control would really run it."""
    networks = BatchNetworks(weights, geometry, [1])
    while True:
        clips = pool.draw(1, recipe.mono_clips) + pool.draw(2, recipe.stereo_clips)
        clips = [clips[n] for n in rng.permutation(len(clips))]
        limits = [recipe.usual_kbps if rng.random() < 0.88 else (5, 300) for _ in clips]
        kbps = np.exp(rng.uniform(*np.log(limits).T))
        chained = rng.random(len(clips)) < _CHAINED_SHARE
        sources = [*range(len(clips)), *range(recipe.twins)]
        clips, kbps, chained = [clips[n] for n in sources], kbps[sources], chained[sources]
        choices = choose(networks, clips, kbps, chained, recipe.twins, daring, rng)
        segments = choices.segments(clips, geometry)
        if all(len(h.coefficients) == len(s.audio) for s in segments for h in s.hops):
            break
    firsts = [
        _quality(networks, segments[n], kbps[n], recipe, rng) for n in range(max(sources) + 1)
    ]
    qualities = [firsts[n] for n in sources]
    batch = Batch(segments, qualities, chained.tolist(), geometry, weights["shape"].device)
    conditions = batch.conditions.cpu().numpy().copy()
    conditions[:, :2] = segments[0].hops[0].header.conditions(0)[0, :2]
    curves = _rate_curves(networks, batch.coefficients.cpu().numpy(), conditions)
    predicted = curves.gather(1, batch.quality[:, None])[:, 0]
    return Drawn(segments, choices, batch, batch.tensor(np.array(qualities)), predicted)


def _rate_curves(
    networks: BatchNetworks, coefficients: np.ndarray, conditions: np.ndarray
) -> Tensor:
    features = rate_features(coefficients, networks.geometry.band_edges, conditions)
    return between_knots(
        networks.rate_knots(torch.from_numpy(features).to(networks.weights["shape"]))
    )


@torch.no_grad()
def _quality(
    networks: BatchNetworks, segment: Segment, kbps: float, recipe: Recipe, rng: np.random.Generator
) -> int:
    coefficients = np.concatenate([hop.coefficients for hop in segment.hops])
    conditions = np.concatenate([hop.header.conditions(0) for hop in segment.hops])
    bits = _rate_curves(networks, coefficients, conditions).exp2().mean(0)
    quality = int((bits * 48 / recipe.hop < kbps).sum())
    if rng.random() < 0.05:
        quality = int(rng.integers(QUALITIES))
    # Quiet passages are coded at the quality of their surroundings, not at any price.
    return min(
        quality, QUALITIES - 1 if kbps > recipe.usual_kbps[1] else int(rng.integers(16, QUALITIES))
    )


def loss_of(
    drawn: Drawn,
    outcome: Outcome,
    hearing: Hearing,
    recipe: Recipe,
    guidance: float,
    rng: np.random.Generator,
) -> tuple[Tensor, Tensor, dict[str, float]]:
    """The loss, each segment's cost, and figures for the log."""
    batch, count = drawn.batch, len(drawn.segments)

    def by_segment(values: Tensor, segment: Tensor) -> Tensor:
        return values.new_zeros(count).index_add(0, segment, values)

    mix = batch.tensor(_listening_mix(drawn.segments, recipe.twins, rng))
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
    total = (
        loss
        + 0.05 * miss
        + recipe.idleness_weight * outcome.idleness.mean()
        + guidance * outcome.level_error.mean()
    )
    return total, cost.detach(), {name: value.item() for name, value in figures.items()}


def _listening_mix(segments: Sequence[Segment], twins: int, rng: np.random.Generator) -> np.ndarray:
    """Some pairs are heard as mid and side, so that the phase between the channels counts."""
    mix = np.eye(sum(len(segment.audio) for segment in segments), dtype=np.float32)
    top = 0
    mixed = np.resize(rng.random(len(segments) - twins) < _MID_SIDE_SHARE, len(segments))
    for segment, mid_side in zip(segments, mixed, strict=True):
        if len(segment.audio) == 2 and mid_side:
            mix[top : top + 2, top : top + 2] = [[0.5, 0.5], [0.5, -0.5]]
        top += len(segment.audio)
    return mix
