"""SOAP (Vyas et al., 2024): Adam run in the eigenbasis of each weight matrix's gradients.

The networks' inputs are strongly correlated, which slows plain Adam, and the matrices are small
enough that the rotations cost little. The next bases are worked out on a thread meanwhile.
"""

from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import torch

Tensor = torch.Tensor

_MOMENTUM, _SMOOTHING = 0.95, 0.99
_STEPS_PER_BASIS = 64
_STEPS_PER_COVARIANCE = 2
_LONGEST_ROTATED = 320


class Soap(torch.optim.Optimizer):
    """A group is one parameter: with `rotate` a stack of matrices, and otherwise plain Adam's."""

    def __init__(self, groups: Iterable[dict[str, Any]]) -> None:
        super().__init__(groups, {"lr": 0.0, "rotate": False, "decay": 0.0, "count": 0})
        self._worker = ThreadPoolExecutor(2)
        self._coming: list[tuple[dict[str, Any], int, Future[Tensor]]] = []
        for group in self.param_groups:
            [parameter] = group["params"]
            state = self.state[parameter]
            state.update(mean=torch.zeros_like(parameter), power=torch.zeros_like(parameter))
            for side, length in enumerate(parameter.shape[1:] if group["rotate"] else ()):
                if length <= _LONGEST_ROTATED:
                    unit = torch.eye(length).to(parameter).repeat(len(parameter), 1, 1)
                    state.update({f"basis{side}": unit, f"covariance{side}": 0 * unit})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        groups = [group for group in self.param_groups if group["params"][0].grad is not None]
        parameters = [group["params"][0] for group in groups]
        states = [self.state[parameter] for parameter in parameters]
        count = self.param_groups[0]["count"] = self.param_groups[0]["count"] + 1
        if count % _STEPS_PER_COVARIANCE == 0:
            for state, parameter in zip(states, parameters, strict=True):
                _follow(state, parameter.grad)
        if count % _STEPS_PER_BASIS == 0 or (
            1 < count < _STEPS_PER_BASIS and count.bit_count() == 1
        ):
            self._turn(states)

        gradients = [_rotated(state, p.grad) for state, p in zip(states, parameters, strict=True)]
        means, powers = [s["mean"] for s in states], [s["power"] for s in states]
        torch._foreach_lerp_(means, gradients, 1 - _MOMENTUM)
        torch._foreach_lerp_(powers, torch._foreach_mul(gradients, gradients), 1 - _SMOOTHING)
        spreads = torch._foreach_sqrt(powers)
        torch._foreach_add_(spreads, 1e-13)
        updates = torch._foreach_div(means, spreads)
        torch._foreach_mul_(updates, (1 - _SMOOTHING**count) ** 0.5 / (1 - _MOMENTUM**count))
        torch._foreach_clamp_min_(updates, -2)  # just after a turn, `power` may not fit the basis
        torch._foreach_clamp_max_(updates, 2)
        steps = [_rotated(s, update, back=True) for s, update in zip(states, updates, strict=True)]
        torch._foreach_mul_(steps, [group["lr"] for group in groups])
        torch._foreach_mul_(parameters, [1 - group["lr"] * group["decay"] for group in groups])
        torch._foreach_sub_(parameters, steps)

    def _turn(self, states: list[dict[str, Any]]) -> None:
        for state, side, basis in self._coming:
            mean = _rotated(state, state["mean"], back=True)
            state[f"basis{side}"] = basis.result().to(mean)
            state["mean"] = _rotated(state, mean)
        self._coming = [
            (state, side, self._worker.submit(_basis, state[f"covariance{side}"].double().cpu()))
            for state in states
            for side in (0, 1)
            if f"covariance{side}" in state
        ]


def _rotated(state: dict[str, Any], x: Tensor, back: bool = False) -> Tensor:
    if (left := state.get("basis0")) is not None:
        x = torch.bmm(left if back else left.mT, x)
    if (right := state.get("basis1")) is not None:
        x = torch.bmm(x, right.mT if back else right)
    return x


def _follow(state: dict[str, Any], gradient: Tensor) -> None:
    for side, rows in enumerate((gradient, gradient.mT) if gradient.dim() == 3 else ()):
        if f"covariance{side}" in state:
            state[f"covariance{side}"].baddbmm_(rows, rows.mT, beta=_SMOOTHING)


def _basis(covariance: Tensor) -> Tensor:
    scaled = covariance / (covariance.abs().amax((-2, -1), keepdim=True) + 1e-30)
    return torch.linalg.eigh(scaled).eigenvectors.float()
