"""The CAE and SBA of Yan's thesis as plain modules: the form that is trained and stored."""

import torch
from torch import nn
from torch.nn.utils.parametrizations import weight_norm

FRAME = 2048
HOP = FRAME // 2
CODE_CHANNELS = 4
STAGES = ("main", "residual")
LEAK = 0.01
DITHER = 0.99
# The bins of a unit-norm spectrum are small; this lets the last layer's weights be of usual size.
OUTPUT_SCALE = 0.125


class Stage(nn.Module):
    """One autoencoder over unit-norm spectra. A model has two: main and residual."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Sequential(
            *(nn.BatchNorm1d(1), _conv(1, 128), nn.LeakyReLU(LEAK)),
            *(nn.BatchNorm1d(128), _conv(128, 128), nn.LeakyReLU(LEAK)),
            *(nn.BatchNorm1d(128), _conv(128, 64), nn.LeakyReLU(LEAK)),
            _conv(64, CODE_CHANNELS),
        )
        self.decoder = nn.Sequential(
            *(_transposed(CODE_CHANNELS, 64), nn.LeakyReLU(LEAK)),
            *(_transposed(64, 128), nn.LeakyReLU(LEAK)),
            *(_transposed(128, 128), nn.LeakyReLU(LEAK)),
            _transposed(128, 1),
        )

    def analyse(self, spectra: torch.Tensor) -> torch.Tensor:
        """(batch, bins) -> (batch, 4, bins): the last layer's values before its tanh."""
        return self.encoder(spectra[:, None])

    def synthesise(self, bits: torch.Tensor) -> torch.Tensor:
        """(batch, 4, bins) of zeros and ones -> (batch, bins)."""
        return self.decoder(bits)[:, 0] * OUTPUT_SCALE


def threshold(logits: torch.Tensor) -> torch.Tensor:
    """The SBA at the limit of slope annealing, where it is no longer random."""
    return (logits > 0).float()


def sample(logits: torch.Tensor, slope: float, generator: torch.Generator) -> torch.Tensor:
    """Tanh, dither and the SBA at a finite slope, with a straight-through gradient."""
    latent = logits.tanh()
    with torch.no_grad():
        dither, draw = torch.rand((2, *latent.shape), generator=generator).to(latent.device)
        dithered = latent + DITHER * latent.mean(-1, keepdim=True) * (dither - 0.5)
        bits = (draw < (slope * dithered + 1) / 2).float()
    return bits + (latent - latent.detach()) / 2


def _conv(inputs: int, outputs: int) -> nn.Module:
    return weight_norm(nn.Conv1d(inputs, outputs, 3, padding=1))


def _transposed(inputs: int, outputs: int) -> nn.Module:
    return weight_norm(nn.ConvTranspose1d(inputs, outputs, 3, padding=1), dim=1)
