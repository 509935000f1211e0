"""The thesis's four losses. Frames are (batch, 2048) in time, scaled to unit norm."""

import functools

import torch

from streamcodec.models.thesis.network import FRAME

_MEL_BANDS = 64
_MFCC_COUNT = 40
_HIGH_PASS_CUTOFF = 0.4  # of the sample rate
_HIGH_PASS_TAPS = 51  # a Blackman window of this length gives a transition band of about 0.08


def squared_error(target: torch.Tensor, output: torch.Tensor) -> torch.Tensor:
    """The MSE times the frame length: for unit-norm frames, the noise-to-signal ratio."""
    return (target - output).square().mean() * FRAME


def sparsity(bits: torch.Tensor) -> torch.Tensor:
    return bits.mean()


def high_pass_error(target: torch.Tensor, output: torch.Tensor) -> torch.Tensor:
    kernel = _high_pass().to(target.device)
    filtered = (torch.conv1d(x[:, None], kernel, padding="same") for x in (target, output))
    return squared_error(*filtered)


def mfcc_error(target: torch.Tensor, output: torch.Tensor, sample_rate: int) -> torch.Tensor:
    mel, cosines = (matrix.to(target.device) for matrix in _mfcc_matrices(sample_rate))

    def mfcc(frames: torch.Tensor) -> torch.Tensor:
        power = torch.view_as_real(torch.fft.rfft(frames)).square().sum(-1)
        return 10 * torch.log10(power @ mel + 1e-3) @ cosines  # the floor is 60 dB below the frame

    return (mfcc(target) - mfcc(output)).square().mean()


@functools.cache
def _high_pass() -> torch.Tensor:
    offsets = torch.arange(_HIGH_PASS_TAPS) - _HIGH_PASS_TAPS // 2
    low = torch.sinc(2 * _HIGH_PASS_CUTOFF * offsets)
    low *= torch.blackman_window(_HIGH_PASS_TAPS, periodic=False)
    return ((offsets == 0).float() - low / low.sum())[None, None]


@functools.cache
def _mfcc_matrices(sample_rate: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Triangular mel filters (bins, bands) and the DCT-II (bands, coefficients)."""
    mels = torch.log1p(torch.fft.rfftfreq(FRAME, 1 / sample_rate) / 700)
    position = mels / mels[-1] * (_MEL_BANDS + 1)
    bands = torch.arange(_MEL_BANDS)
    filters = (1 - (position[:, None] - bands - 1).abs()).clamp(min=0)
    cosines = torch.cos(torch.pi / _MEL_BANDS * (bands[:, None] + 0.5) * torch.arange(_MFCC_COUNT))
    return filters, cosines / cosines.norm(dim=0)
