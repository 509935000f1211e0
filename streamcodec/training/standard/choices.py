"""Learning which blocks and overlaps really cost least.

Clips differ in cost far more than choices do. So some clips are coded twice, under different
choices, and the network learns to predict the difference between the two.
"""

import numpy as np
import torch

from streamcodec.models.standard.tensors import TensorNetworks

Tensor = torch.Tensor

_TWIN_DARING = 5, 12, 150  # the last is all but blind
_GROSS = 10  # per cent; past it, differences count for less
_REPLAYS = 12
_MAX_REMEMBERED_HOPS = 1_000_000
_DECAY = 30


class Chooser:
    """The network's choices for a batch of clips, with noise of `daring` per cent on the costs.

    The last clips are `twins` of the first ones, and dare more.
    """

    def __init__(
        self,
        networks: TensorNetworks,
        clips: int,
        twins: int,
        daring: float,
        rng: np.random.Generator,
    ) -> None:
        self._networks, self._twins, self._rng = networks, twins, rng
        more = np.r_[np.zeros(clips - twins), rng.choice(_TWIN_DARING, twins)]
        self._spread = (daring + more)[:, None, None]
        geometry = networks.geometry
        self._leaning = rng.normal(size=(clips, len(geometry.splits), len(geometry.overlaps)))

    def pick(self, features: np.ndarray, left: np.ndarray, outer: bool) -> tuple[np.ndarray, ...]:
        """A hop's splits and right overlaps. At an `outer` edge, twins cover the same samples."""
        inputs = torch.from_numpy(features), torch.from_numpy(left.copy())
        costs = self._networks.block_costs(*inputs).numpy()
        costs -= 0.7 * self._spread * (self._leaning + self._rng.gumbel(size=costs.shape))
        if outer and self._twins:
            right = costs[: self._twins].min(axis=1).argmin(axis=1)
            costs[-self._twins :] += 1e6 * (np.arange(costs.shape[2]) != right[:, None])[:, None]
        return np.divmod(costs.reshape(len(costs), -1).argmin(axis=1), costs.shape[2])


class Trials:
    """Recent pairs of codings of the same audio, from the last `steps` steps at most."""

    def __init__(self, steps: int) -> None:
        self._steps = steps
        self._kept: list[Tensor] = []
        self._added = 0

    def loss(
        self,
        networks: TensorNetworks,
        features: Tensor,
        picks: Tensor,
        pairs: Tensor,
        costs: Tensor,
    ) -> Tensor:
        """Takes in a step's (twins, 2) `pairs` of segments, and replays some old and new ones.

        Two codings differ by the sum of what each choice loses against the best one then.
        """
        count, hops = len(pairs), picks.shape[1]
        logs = costs.log()[pairs] * 100 * hops
        self._add(features[pairs], picks[pairs], (logs[:, 0] - logs[:, 1]).nan_to_num(0, 0, 0))
        known = min(self._added * count, len(self._kept[0]))
        drawn = torch.randint(known, (_REPLAYS * count + 48,), device=networks.device)
        features, picks, measured = (kept[drawn] for kept in self._kept)

        left, right, split = picks.view(-1, 3).T
        predicted = networks.block_costs(features.flatten(0, 2), left)
        chosen = predicted.flatten(1).gather(1, (split * predicted.shape[2] + right)[:, None])
        first, second = (chosen[:, 0] - predicted.amin((1, 2))).view(-1, 2, hops).sum(2).T
        predicted, measured = (
            hops * _GROSS * (x / hops / _GROSS).asinh() for x in (first - second, measured)
        )
        miss = torch.nn.functional.smooth_l1_loss(predicted, measured, beta=30)
        size = sum(networks.weights[f"blocks.{n}.w"].square().sum() for n in range(3))
        # The less there is to learn from, the more the network is held back.
        return miss + _DECAY * size / (known + 200)

    def _add(self, *parts: Tensor) -> None:
        count, _, hops = parts[0].shape[:3]
        steps = min(self._steps, _MAX_REMEMBERED_HOPS // (count * hops))
        self._kept = self._kept or [x.new_empty(steps * count, *x.shape[1:]) for x in parts]
        for kept, part in zip(self._kept, parts, strict=True):
            kept.view(steps, *part.shape)[self._added % steps] = part
        self._added += 1
