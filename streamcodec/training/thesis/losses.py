"""The thesis's four losses. Frames are (batch, samples) in time, unless they are called spectra."""

import functools
from typing import NamedTuple

import torch

from streamcodec.dsp.transform import dct4
from streamcodec.models.thesis.network import FRAME
from streamcodec.training.thesis.linear import apply_linear

_MEL_BANDS = 64
_MFCC_COUNT = 40
_HIGH_PASS_CUTOFF = 0.4  # of the sample rate
_HIGH_PASS_TAPS = 51  # a Blackman window of this length gives a transition band of about 0.08


class Weights(NamedTuple):
    squared_error: float
    sparsity: float
    high_pass: float
    mfcc: float


def total(
    spectra: torch.Tensor,
    decoded: torch.Tensor,
    bits: torch.Tensor,
    weights: Weights,
    sample_rate: int,
) -> torch.Tensor:
    """All four losses of the whole `spectra` that `bits` stand for and `decoded` gives back."""
    target, output = (apply_linear(x, dct4, dct4) for x in (spectra, decoded))
    return (
        weights.squared_error * squared_error(target, output)
        + weights.sparsity * sparsity(bits)
        + weights.high_pass * high_pass_error(target, output)
        + weights.mfcc * mfcc_error(target, output, sample_rate)
    )


def squared_error(target: torch.Tensor, output: torch.Tensor) -> torch.Tensor:
    """The MSE times 2048: for unit-norm frames of that length, the noise-to-signal ratio."""
    return (target - output).square().mean() * FRAME


def sparsity(bits: torch.Tensor) -> torch.Tensor:
    return bits.mean()


def high_pass_error(target: torch.Tensor, output: torch.Tensor) -> torch.Tensor:
    kernel = _high_pass().to(target.device)
    filtered = (torch.conv1d(x[:, None], kernel, padding="same") for x in (target, output))
    return squared_error(*filtered)


def mfcc_error(target: torch.Tensor, output: torch.Tensor, sample_rate: int) -> torch.Tensor:
    matrices = _mfcc_matrices(target.shape[-1], sample_rate)
    mel, cosines = (matrix.to(target.device) for matrix in matrices)

    def mfcc(frames: torch.Tensor) -> torch.Tensor:
        power = torch.view_as_real(torch.fft.rfft(frames)).square().sum(-1)
        return 10 * torch.log10(power @ mel + 1e-3) @ cosines  # a floor 60 dB below unit norm

    return (mfcc(target) - mfcc(output)).square().mean()


@functools.cache
def _high_pass() -> torch.Tensor:
    offsets = torch.arange(_HIGH_PASS_TAPS) - _HIGH_PASS_TAPS // 2
    low = torch.sinc(2 * _HIGH_PASS_CUTOFF * offsets)
    low *= torch.blackman_window(_HIGH_PASS_TAPS, periodic=False)
    return ((offsets == 0).float() - low / low.sum())[None, None]


@functools.cache
def _mfcc_matrices(frame: int, sample_rate: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Triangular mel filters (bins, bands) and the DCT-II (bands, coefficients)."""
    mels = torch.log1p(torch.fft.rfftfreq(frame, 1 / sample_rate) / 700)
    position = mels / mels[-1] * (_MEL_BANDS + 1)
    bands = torch.arange(_MEL_BANDS)
    filters = (1 - (position[:, None] - bands - 1).abs()).clamp(min=0)
    cosines = torch.cos(torch.pi / _MEL_BANDS * (bands[:, None] + 0.5) * torch.arange(_MFCC_COUNT))
    return filters, cosines / cosines.norm(dim=0)
