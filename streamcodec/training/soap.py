"""SOAP (Vyas et al., 2024): Adam run in the eigenbasis of each weight matrix's gradients.

The networks' inputs are strongly correlated, which slows plain Adam, and the matrices are small
enough that the rotations cost little.
"""

from collections.abc import Iterable
from typing import Any

import torch

_MOMENTUM, _SMOOTHING = 0.95, 0.99
_STEPS_PER_BASIS = 25


class Soap(torch.optim.Optimizer):
    """Groups with `rotate` hold matrices, or stacks of them; the rest get plain Adam."""

    def __init__(self, groups: Iterable[dict[str, Any]]) -> None:
        super().__init__(groups, {"lr": 0.0, "rotate": False})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    update = _update(self.state[parameter], parameter.grad, group["rotate"])
                    parameter.sub_(update, alpha=group["lr"])


def _update(state: dict[str, Any], gradient: torch.Tensor, rotate: bool) -> torch.Tensor:
    if not state:
        state.update(count=0, mean=torch.zeros_like(gradient), power=torch.zeros_like(gradient))
    count = state["count"] = state["count"] + 1
    mean = state["mean"].lerp_(gradient, 1 - _MOMENTUM)
    if rotate:
        _follow_basis(state, gradient)
        left, right = state["basis0"], state["basis1"]
        gradient, mean = left.mT @ gradient @ right, left.mT @ mean @ right
    power = state["power"].lerp_(gradient.square(), 1 - _SMOOTHING)
    update = mean / ((power / (1 - _SMOOTHING**count)).sqrt() + 1e-12) / (1 - _MOMENTUM**count)
    update.clamp_(-2, 2)  # just after the basis has turned, `power` may not fit it yet
    return left @ update @ right.mT if rotate else update


def _follow_basis(state: dict[str, Any], gradient: torch.Tensor) -> None:
    count = state["count"]
    for side, outer in enumerate((gradient @ gradient.mT, gradient.mT @ gradient)):
        covariance = state.setdefault(f"covariance{side}", outer).lerp_(outer, 1 - _SMOOTHING)
        if count == 1 or count % _STEPS_PER_BASIS == 0:
            scaled = covariance.double() / (covariance.abs().amax((-2, -1), keepdim=True) + 1e-30)
            state[f"basis{side}"] = torch.linalg.eigh(scaled).eigenvectors.float()
