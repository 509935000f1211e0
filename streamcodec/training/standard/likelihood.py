"""The family of distributions that the networks choose among by predicting a scale."""

import torch

from streamcodec.models.standard.bitstream import HIGHEST_SCALE, LOWEST_SCALE
from streamcodec.models.standard.context import OCTAVE

Tensor = torch.Tensor


def survival(size: Tensor, log_scale: Tensor, shape: Tensor) -> Tensor:
    """The chance of a magnitude above `size`: between Gaussian and Laplacian, with a heavy tail."""
    return _log_survival(size, _inverse_scale(log_scale), shape).exp()


def symbol_bits(magnitude: Tensor, log_scale: Tensor, shape: Tensor) -> Tensor:
    """The cost of a whole `magnitude` and its sign."""
    inverse = _inverse_scale(log_scale)
    inner = _log_survival(magnitude - 0.5, inverse, shape)
    outer = _log_survival(magnitude + 0.5, inverse, shape)
    nats = inner + torch.log(1e-9 - torch.expm1(outer - inner))
    return magnitude.clamp(max=1) - nats * 1.442695


def interval_bits(value: Tensor, log_scale: Tensor, shape: Tensor) -> Tensor:
    """The cost of the unit interval around any `value`."""
    size = value.abs()
    near = survival((size - 0.5).abs(), log_scale, shape)
    far = survival(size + 0.5, log_scale, shape)
    return -torch.log2(torch.where(size < 0.5, 2 - near - far, near - far) / 2 + 1e-12)


def _inverse_scale(log_scale: Tensor) -> Tensor:
    bounded = log_scale + (log_scale.clamp(LOWEST_SCALE, HIGHEST_SCALE) - log_scale).detach() * 0.98
    return torch.exp2(bounded / -OCTAVE)


def _log_survival(size: Tensor, inverse_scale: Tensor, shape: Tensor) -> Tensor:
    curve, tail = 0.3 * (2 * shape[0]).exp(), 6 * (2 * shape[1]).exp()
    u = size.clamp(min=0) * inverse_scale
    return -tail * torch.log1p(u * (0.8 / tail + curve / tail * u))
