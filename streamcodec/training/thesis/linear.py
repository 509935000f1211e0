"""Gradients through the streaming code's own transforms."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

Transform = Callable[[np.ndarray], np.ndarray]


def apply_linear(x: torch.Tensor, transform: Transform, adjoint: Transform) -> torch.Tensor:
    """`transform(x)` for a linear numpy function, whose gradient is its `adjoint`."""
    return _Linear.apply(x, transform, adjoint)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, transform: Transform, adjoint: Transform) -> Any:
        ctx.adjoint = adjoint
        return torch.from_numpy(transform(x.detach().cpu().numpy())).to(x.device)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> Any:
        [gradient] = gradients
        return torch.from_numpy(ctx.adjoint(gradient.cpu().numpy())).to(gradient.device), None, None
