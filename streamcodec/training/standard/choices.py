"""Learning which blocks and overlaps really cost least.

Clips differ in cost far more than choices do. So some clips are coded twice, under different
choices, and the network learns to predict the difference between the two.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from streamcodec.models.standard.analysis import analyse
from streamcodec.models.standard.blocks import situation_features
from streamcodec.models.standard.geometry import Geometry
from streamcodec.training.standard.parameters import BatchNetworks
from streamcodec.training.standard.segments import Clip, Segment

_TWIN_DARING = 8, 15, 150  # the last is all but blind
_GROSS = 10  # per cent; past it, differences count for less
_REPLAYED_HOPS = 384
_DECAY = 30


@dataclass(frozen=True)
class Choices:
    features: np.ndarray
    """(clips, hops, features)"""
    picks: np.ndarray
    """(clips, hops, 3): left overlap, right overlap and split."""

    def segments(self, clips: Sequence[Clip], geometry: Geometry) -> list[Segment]:
        return [
            Segment(
                clip.audio / np.float32(clip.loudness),
                clip.loudness,
                [
                    analyse(
                        clip.frame(n, geometry.hop), left, right, split, clip.loudness, geometry
                    )
                    for n, (left, right, split) in enumerate(picks)
                ],
            )
            for clip, picks in zip(clips, self.picks.tolist(), strict=True)
        ]


@torch.no_grad()
def choose(
    networks: BatchNetworks,
    clips: Sequence[Clip],
    kbps: np.ndarray,
    chained: np.ndarray,
    twins: int,
    daring: float,
    rng: np.random.Generator,
) -> Choices:
    """The network's choices, with noise of `daring` per cent on the costs, and more for twins."""
    geometry, count = networks.geometry, len(clips)
    device = networks.weights["shape"].device
    shape = count, len(geometry.tilings), len(geometry.overlaps)
    spread = np.where(
        np.arange(count) < count - twins, daring, daring + rng.choice(_TWIN_DARING, count)
    )[:, None, None]
    leaning = rng.normal(size=shape)
    sounds = np.stack([clip.features for clip in clips], axis=1)
    left, split = np.ones(count, np.int64), np.zeros(count, np.int64)
    features, picks = [], []
    for number, sound in enumerate(sounds):
        situations = [
            situation_features(left[n], split[n] if chained[n] and number > 1 else None, kbps[n])
            for n in range(count)
        ]
        features.append(np.concatenate((sound, situations), axis=1))
        inputs = (torch.from_numpy(x).to(device) for x in (features[-1], left))
        costs = networks.block_costs(*inputs).cpu().numpy()
        costs += spread * (leaning + rng.gumbel(size=shape)) * -0.7
        if number in (0, len(sounds) - 1):  # twins must cover the same samples
            outer = costs[:twins].min(axis=1).argmin(axis=1)
            costs[-twins:] += 1e6 * (np.arange(shape[2]) != outer[:, None])[:, None]
        split, right = np.divmod(costs.reshape(count, -1).argmin(axis=1), shape[2])
        picks.append(np.stack((left, right, split), axis=1))
        left = right
    return Choices(np.stack(features[1:], axis=1), np.stack(picks[1:], axis=1))


class Trials:
    """Recent pairs of codings of the same audio."""

    def __init__(self, remembered: int) -> None:
        self._pairs = deque[tuple[np.ndarray, np.ndarray, float]](maxlen=remembered)

    def add(self, choices: Choices, costs: torch.Tensor, twins: int) -> None:
        logs = costs.log().cpu().numpy() * 100 * choices.picks.shape[1]
        for first in range(twins):
            pair = [first, first - twins]
            if np.isfinite(difference := logs[first] - logs[first - twins]):
                self._pairs.append((choices.features[pair], choices.picks[pair], difference))

    def loss(self, networks: BatchNetworks, rng: np.random.Generator) -> torch.Tensor:
        """Two codings differ by the sum of what each choice loses against the best one then."""
        hops = self._pairs[0][1].shape[1]
        drawn = [
            self._pairs[n] for n in rng.integers(len(self._pairs), size=_REPLAYED_HOPS // hops + 16)
        ]
        device = networks.weights["shape"].device
        features, picks, measured = (
            torch.tensor(np.array(x), device=device) for x in zip(*drawn, strict=True)
        )
        left, right, split = picks.view(-1, 3).T
        costs = networks.block_costs(features.flatten(0, 2), left)
        lost = costs[torch.arange(len(costs)), split, right] - costs.amin((1, 2))
        first, second = lost.view(-1, 2, hops).sum(2).T
        predicted, measured = (
            hops * _GROSS * (x / hops / _GROSS).asinh() for x in (first - second, measured.float())
        )
        miss = torch.nn.functional.smooth_l1_loss(predicted, measured, beta=30)
        size = sum(networks.weights[f"blocks.{n}.w"].square().sum() for n in (0, 1))
        # The less there is to learn from, the more the network is held back.
        return miss + _DECAY * size / (len(self._pairs) + 200)
