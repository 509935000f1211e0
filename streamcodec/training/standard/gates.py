"""Learning which bands are worth coding.

A few coefficients sound worse than none, so no gradient leads from a shut band to a well coded one.
Batches are therefore coded a second time with every third band forced the other way, and the
gates learn from what that did to the cost of the band and its two neighbours.
"""

from typing import NamedTuple

import torch

from streamcodec.models.standard.geometry import BANDS
from streamcodec.models.standard.header import APART
from streamcodec.models.standard.stereo import REGION_BANDS
from streamcodec.training.standard.batch import Batch

Tensor = torch.Tensor

_GROSS_BITS = 0.4  # for each coefficient of a hop
_LOGIT = 32  # of a cell's gate
_REGION_OF_BAND = torch.bucketize(torch.arange(BANDS), torch.tensor(REGION_BANDS[1:]), right=True)


class Probe(NamedTuple):
    """(channels, hops, bands) each."""

    logits: Tensor
    forced: Tensor
    """The second coding's gates: true for open."""


def probe(gates: Tensor, batch: Batch, cells_per_band: int) -> Probe:
    """A probed band is open or shut for the whole segment, as flicker has a cost of its own."""
    segments, hops = batch.segments.picks.shape[:2]
    gates = gates.view(-1, hops, BANDS)
    pairs, own = len(gates) - segments, gates >= 0
    phase, side, both, coin = torch.rand(4, segments, BANDS, device=gates.device)
    probed = torch.arange(BANDS, device=gates.device) % 3 == (3 * phase[:, :1]).long()
    # Left and right may only pay together; a first and a second channel are judged one by one.
    apart = batch.rows.conditions[::hops, APART:][:segments, _REGION_OF_BAND.to(gates.device)] > 0
    both, second = (both < 0.4) & apart, side < 0.5
    second[:-pairs] = False
    chosen = probed & (both | ~second), (probed & (both | second))[-pairs:]

    target = torch.where(own.all(1), False, by_channel(coin < 0.5, pairs) | ~own.any(1))
    lead = torch.cat((target[: segments - pairs], target[-pairs:]))
    target = by_channel(torch.where(second, lead, target[:segments]), pairs)
    forced = torch.where(torch.cat(chosen)[:, None], target[:, None], own)
    return Probe(gates / (_LOGIT * cells_per_band), forced)


def by_channel(x: Tensor, pairs: int) -> Tensor:
    """By segment -> by channel."""
    return torch.cat((x, x[-pairs:]))


def by_segment(x: Tensor, segments: int) -> Tensor:
    """Sums (..., channels, hops, bands) over each segment's channels."""
    firsts, seconds = x.split((segments, x.shape[-3] - segments), dim=-3)
    return firsts + torch.constant_pad_nd(seconds, (0, 0, 0, 0, segments - seconds.shape[-3], 0))


def gated_cost(
    bits: Tensor, heard: Tensor, moved: Tensor, tried: Probe, hop: int
) -> tuple[Tensor, Tensor]:
    """From both codings' (2, segments, hops, bands) costs: each segment's, and its gates' loss.

    The ear spreads a hop's effect in time, so the hops share a change in the `heard` cost by the
    energy that the probe `moved` in each. A click then gets the credit for opening.
    The second coding counts as far as its gates are in doubt, so that a band is ready to change.
    Shutting a band that plainly must be open can cost any amount, so such changes are tamed.
    """
    _, segments, hops, _ = (costs := bits + heard).shape
    pairs, flipped = len(tried.logits) - segments, tried.forced != (tried.logits >= 0)
    near_bands = (_distances(BANDS, costs.device) <= 1).float()
    near_hops = 0.25 ** (_distances(hops, costs.device) * hop / 640).square().clamp(max=8)
    with torch.no_grad():
        flips, gross = by_segment(flipped.float(), segments), _GROSS_BITS * hop
        by_energy = (heard[1] - heard[0]) @ near_bands / (near_hops @ moved + 1e-20)
        change = (bits[1] - bits[0]) @ near_bands + moved * (
            near_hops @ (by_energy * flips.any(1, True))
        )
        change = change / flips.clamp(min=1)
        tamed = gross * (change / gross).tanh()
        opening_costs = by_channel(tamed, pairs) * flipped * (2.0 * tried.forced - 1)
        doubt = by_segment((-2 * tried.logits.abs()).sigmoid() * flipped, segments).sum(1)
        share = (doubt / flips.sum(1).clamp(min=1)).clamp(min=0.02) * flips.any(1)
        share = share / ((change.abs() * (flips > 0)).amax(1) / gross).clamp(min=1) @ near_bands
    wrong = opening_costs.abs() * torch.nn.functional.softplus(opening_costs.sign() * tried.logits)
    mixed = torch.lerp(costs[0], costs[1], share[:, None])
    return mixed.sum((1, 2)), by_segment(wrong, segments).sum((1, 2))


def _distances(count: int, device: torch.device) -> Tensor:
    places = torch.arange(count, device=device)
    return (places[:, None] - places).abs()
