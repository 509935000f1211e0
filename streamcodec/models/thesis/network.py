"""The CAE and SBA of Yan's thesis as plain modules: the form that is trained and stored."""

import torch
from torch import nn
from torch.nn.utils.parametrizations import weight_norm

FRAME = 2048
HOP = FRAME // 2
WIDTH = 128
CODE_CHANNELS = 4
STAGES = ("main", "residual")
LEAK = 0.01
DITHER = 0.99
# The bins of a unit-norm spectrum are small; this lets the last layer's weights be of usual size.
OUTPUT_SCALE = 0.125


class Stage(nn.Module):
    """One autoencoder over unit-norm spectra. A model has two: main and residual."""

    def __init__(self, width: int = WIDTH) -> None:
        super().__init__()
        half = width // 2
        self.encoder = nn.Sequential(
            *(nn.BatchNorm1d(1), _conv(1, width), nn.LeakyReLU(LEAK)),
            *(nn.BatchNorm1d(width), _conv(width, width), nn.LeakyReLU(LEAK)),
            *(nn.BatchNorm1d(width), _conv(width, half), nn.LeakyReLU(LEAK)),
            _conv(half, CODE_CHANNELS),
        )
        self.decoder = nn.Sequential(
            *(_transposed(CODE_CHANNELS, half), nn.LeakyReLU(LEAK)),
            *(_transposed(half, width), nn.LeakyReLU(LEAK)),
            *(_transposed(width, width), nn.LeakyReLU(LEAK)),
            _transposed(width, 1),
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


def sample(
    logits: torch.Tensor, slope: float, generator: torch.Generator, dither: float = DITHER
) -> torch.Tensor:
    """Tanh, dither and the SBA at a finite slope, with a straight-through gradient."""
    latent = logits.tanh()
    with torch.no_grad():
        noise, draw = torch.rand((2, *latent.shape), generator=generator).to(latent.device)
        dithered = latent + dither * latent.mean(-1, keepdim=True) * (noise - 0.5)
        bits = (draw < (slope * dithered + 1) / 2).float()
    return bits + (latent - latent.detach()) / 2


def _conv(inputs: int, outputs: int) -> nn.Module:
    return weight_norm(nn.Conv1d(inputs, outputs, 3, padding=1))


def _transposed(inputs: int, outputs: int) -> nn.Module:
    return weight_norm(nn.ConvTranspose1d(inputs, outputs, 3, padding=1), dim=1)
