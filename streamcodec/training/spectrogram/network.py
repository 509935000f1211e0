"""Kaardal's autoencoder: a convolution over time, optional hidden layers and a linear output."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from streamcodec.errors import InputError

SAMPLE_COLUMNS = 50
_PATCH_COLUMNS = 20
_STRIDE = 2
_OVERHANG = _PATCH_COLUMNS - _STRIDE  # a full convolution: the outer patches barely touch
PATCHES = (SAMPLE_COLUMNS + 2 * _OVERHANG - _PATCH_COLUMNS) // _STRIDE + 1


def cut_samples(scaled: np.ndarray, stride: int = SAMPLE_COLUMNS) -> torch.Tensor:
    """(rows, columns) -> (samples, rows, 50). Columns that fill no sample are dropped."""
    if scaled.shape[1] < SAMPLE_COLUMNS:
        raise InputError(
            f"too little audio: a set has {scaled.shape[1]} columns of spectrogram, "
            f"and one sample takes {SAMPLE_COLUMNS}"
        )
    return torch.from_numpy(scaled).unfold(1, SAMPLE_COLUMNS, stride).transpose(0, 1)


class Autoencoder(nn.Module):
    """The code is the output of the smallest layer. All layers but the last are logistic."""

    def __init__(self, rows: int, units: int = 50, hidden: Sequence[int] = ()) -> None:
        super().__init__()
        self.convolution = nn.Conv1d(rows, units, _PATCH_COLUMNS, _STRIDE, _OVERHANG)
        sizes = [units * PATCHES, *hidden]
        self.code_size = min(sizes)
        layers = [nn.Sequential(nn.Linear(*pair), nn.Sigmoid()) for pair in pairwise(sizes)]
        split = sizes.index(self.code_size)
        self._to_code = nn.Sequential(nn.Sigmoid(), nn.Flatten(), *layers[:split])
        self._from_code = nn.Sequential(
            *layers[split:],
            nn.Linear(sizes[-1], rows * SAMPLE_COLUMNS),
            nn.Unflatten(1, (rows, SAMPLE_COLUMNS)),
        )

    def encode(self, samples: torch.Tensor) -> torch.Tensor:
        """(batch, rows, 50) -> (batch, code_size), between 0 and 1."""
        return self._to_code(self.convolution(samples))

    def decode(self, codes: torch.Tensor) -> torch.Tensor:
        """(batch, code_size) -> (batch, rows, 50)."""
        return self._from_code(codes)
