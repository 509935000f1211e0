"""The family of distributions that the networks choose among by predicting a scale."""

from typing import NamedTuple

import torch

from streamcodec.entropy.integers import CLASSES, HISTOGRAM_BINS, UNIT_CLASS
from streamcodec.models.standard.bitstream import HIGHEST_SCALE, LOWEST_SCALE
from streamcodec.models.standard.context import OCTAVE

Tensor = torch.Tensor

_NATS_AT_SCALE = 2.36


class Symbols(NamedTuple):
    """What the Huffman tables are fitted to."""

    counts: Tensor
    odd: Tensor
    scales: Tensor
    sent: Tensor


def survival(size: Tensor, log_scale: Tensor, shape: Tensor) -> Tensor:
    """The chance of a magnitude above `size`: between Gaussian and Laplacian, with a heavy tail."""
    return _log_survival(size, _inverse_scale(log_scale), shape).exp()


def size_bits(size: Tensor, log_scale: Tensor, shape: Tensor) -> Tensor:
    """A cost that rises smoothly with any `size`, as the real one does."""
    return _log_survival(size, _inverse_scale(log_scale), shape) * -1.442695


def lower_edge(count: Tensor, odd: Tensor | float, shape: Tensor) -> Tensor:
    """The least size that a count stands for, in the even or the `odd` quantiser."""
    first = (2 * shape[2]).sigmoid() * (1 - odd) + (2 * shape[3] - 0.8).sigmoid() * odd
    return torch.where(count > 1, count - 0.5 - odd / 2, count * first)


def symbol_bits(count: Tensor, odd: Tensor | float, log_scale: Tensor, shape: Tensor) -> Tensor:
    """The cost of a whole `count` and its sign."""
    inverse = _inverse_scale(log_scale)
    inner = _log_survival(lower_edge(count, odd, shape), inverse, shape)
    outer = _log_survival(lower_edge(count + 1, odd, shape), inverse, shape)
    nats = inner + torch.log(1e-9 - torch.expm1(outer - inner))
    return count.clamp(max=1) - nats * 1.442695


def class_scales(like: Tensor) -> Tensor:
    """(CLASSES, 1): the log scale in the middle of each class."""
    return (torch.arange(CLASSES, device=like.device)[:, None] + 0.5 - UNIT_CLASS) * (OCTAVE / 4)


def count_costs(shape: Tensor) -> Tensor:
    """The bits by class, quantiser and count, for the trellis."""
    counts, odd = (torch.arange(n).to(shape) for n in (HISTOGRAM_BINS, 2))
    bits = symbol_bits(counts, odd[:, None], class_scales(shape)[:, None], shape)
    return bits.clamp(max=1000)  # a model file has them as half floats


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
    """Only the last of `shape` widens it, and that is not trained: classes keep their sense."""
    curve, tail = (2 * shape[0]).sigmoid(), 6 * (2 * shape[1]).exp()
    u = size * inverse_scale / shape[4].detach().exp2()
    return -tail * torch.log1p(_NATS_AT_SCALE / tail * u * (1 - curve + curve * u))
