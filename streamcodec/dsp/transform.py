"""The analysis window and the DCT-IV, shared by streaming and training."""

import functools
import math

import torch


def hann(length: int) -> torch.Tensor:
    """The periodic Hann window: the only form whose half-overlapped copies sum to one."""
    return torch.hann_window(length, periodic=True, dtype=torch.float32)


def dct4(x: torch.Tensor) -> torch.Tensor:
    """Orthonormal DCT-IV along the last axis, whose length is even. It is its own inverse."""
    before, after = _twiddles(x.shape[-1], x.device)
    z = torch.fft.fft(torch.complex(x[..., ::2], x.flip(-1)[..., ::2]) * before) * after
    return torch.stack((z.real, -z.imag.flip(-1)), dim=-1).flatten(-2)


@functools.cache
def _twiddles(length: int, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    # Cached tensors outlive the call, so they must stay usable under autograd.
    with torch.inference_mode(False):
        n = torch.arange(length // 2, dtype=torch.float64)
        before = torch.exp(-1j * math.pi * (n + 0.25) / length)
        after = torch.exp(-1j * math.pi * n / length) * math.sqrt(2 / length)
        return before.to(device, torch.complex64), after.to(device, torch.complex64)
