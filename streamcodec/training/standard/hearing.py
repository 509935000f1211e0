"""A differentiable model of how different two sounds seem.

It works on energies in auditory filters, in three ways that answer three things a codec gets wrong:
detail (level by third of an ERB, every 11 ms), colour (level by ERB, over 80 ms), and noise (the
waveform's error against the sound that masks it, where the ear follows the waveform).
Audio is at 48 kHz, scaled so that its loud passages have an RMS of 1.
"""

import functools
from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

_RATE = 48_000
_STRIDE = 512
_LONG, _SHORT = 2048, 1280
_LONG_BELOW_HZ = 500
# Where a sound stops mattering, as the level in dB of white noise that would just reach it.
_DETAIL_FLOOR = ((30, 200, 500, 2500, 4000, 18_000, 22_000), (-26, -37, -42, -43, -63, -65, -52))
# How far a change in level moves the ear at each frequency, and how much that counts.
_EMPHASIS = ((200, 600, 2500, 5000, 14_000, 20_000), (0.75, 1, 1, 1.4, 1.25, 1))
_IMPORTANCE = (
    (60, 150, 280, 550, 2400, 7500, 10_000, 14_000, 18_000),
    (1, 3.4, 3, 1, 1.9, 1.8, 3, 2.6, 0.8),
)
_COLOUR_FLOOR = ((30, 500, 4000, 24_000), (-45, -55, -65, -68))


class Hearing(nn.Module):
    def __init__(self, colour_weight: float, noise_weight: float, edges_hz: np.ndarray) -> None:
        super().__init__()
        self._colour_weight = colour_weight
        self._noise_weight = noise_weight
        fine, coarse = centres(25, 20_000, 112), centres(50, 21_500, 32)
        low = fine < _LONG_BELOW_HZ
        self.tables = nn.ParameterDict(
            {
                name: nn.Parameter(torch.tensor(table, dtype=torch.float32), requires_grad=False)
                for name, table in {
                    "low": filters(fine[low], _LONG, 0.7)[:64],
                    "high": filters(fine[~low], _SHORT, 0.75),
                    "coarse": filters(coarse, _LONG, 0.95),
                    "detail_floor": 10 ** (_curve(fine, *_DETAIL_FLOOR) / 10),
                    "colour_floor": 10 ** (_curve(coarse, *_COLOUR_FLOOR) / 10),
                    "emphasis": _curve(fine, *_EMPHASIS),
                    "importance": _curve(fine, *_IMPORTANCE),
                    "phase_locking": 0.1 + 1 / (1 + (coarse / 3000) ** 2),
                    "fine_bands": _shares(fine, edges_hz),
                    "coarse_bands": _shares(coarse, edges_hz),
                }.items()
            }
        )

    def forward(self, reference: torch.Tensor, decoded: torch.Tensor) -> torch.Tensor:
        """(..., samples) each -> (..., times, bands) shares of a distance that counts 1024 samples.

        The times are those of `times_of`, and the bands lie between `edges_hz`.
        """
        tables = self.tables
        with torch.no_grad():
            spectrum, detail, coarse = self._analyse(reference)
        other_spectrum, other_detail, other_coarse = self._analyse(decoded)

        difference = detail - other_detail
        difference = difference - 0.9 * _local_mean(difference, 9, 5)
        fine = _masked(difference, detail, 9, 5, 3) * tables["importance"]

        colour, other_colour = (
            (_local_mean(x, 5, 1) + tables["colour_floor"]).log() for x in (coarse, other_coarse)
        )
        wide = self._colour_weight * _masked(colour - other_colour, colour, 5, 3, 0.15)

        noise = power_of(spectrum - other_spectrum) @ tables["coarse"]
        ratio = noise / (coarse + tables["colour_floor"]) * tables["phase_locking"]
        wide = wide + self._noise_weight * ratio.log1p()
        return (fine @ tables["fine_bands"] + wide @ tables["coarse_bands"]) * (_STRIDE / 1024)

    def _analyse(self, audio: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        tables = self.tables
        long = spectra(audio, _LONG)
        power = power_of(long)
        trim = (_LONG - _SHORT) // 2
        high = power_of(spectra(audio[..., trim:-trim], _SHORT)) @ tables["high"]
        fine = torch.cat((power[..., :64] @ tables["low"], high), dim=-1)
        detail = (fine + tables["detail_floor"]).log() * tables["emphasis"]
        return long, detail, power @ tables["coarse"]


def times_of(samples: int) -> np.ndarray:
    """The middle of each window."""
    return np.arange(_LONG // 2, samples - _LONG // 2 + 1, _STRIDE)


def _shares(centres_hz: np.ndarray, edges_hz: np.ndarray) -> np.ndarray:
    """(filters, bands): a mean over the filters, each counted in the band of its centre."""
    return np.eye(len(edges_hz) - 1)[np.searchsorted(edges_hz, centres_hz) - 1] / len(centres_hz)


def _masked(
    difference: torch.Tensor, reference: torch.Tensor, times: int, bands: int, least: float
) -> torch.Tensor:
    """An error counts for less where the sound itself varies, and gross ones stop growing."""
    contrast = _local_mean(
        (reference - _local_mean(reference, times, bands)).square(), times, bands
    )
    return (difference.square() / (contrast + least)).log1p()


def _local_mean(x: torch.Tensor, times: int, bands: int) -> torch.Tensor:
    return _averaging(x.shape[-2], times, x.device).T @ x @ _averaging(x.shape[-1], bands, x.device)


@functools.cache
def _averaging(length: int, width: int, device: torch.device) -> torch.Tensor:
    places = torch.arange(length, device=device)
    near = ((places[:, None] - places).abs() <= width // 2).float()
    return near / near.sum(0)


def spectra(audio: torch.Tensor, size: int) -> torch.Tensor:
    window = torch.hann_window(size, device=audio.device)
    return torch.view_as_real(
        torch.fft.rfft(audio.unfold(-1, size, _STRIDE) * (window / window.norm()))
    )


def power_of(pairs: torch.Tensor) -> torch.Tensor:
    real, imaginary = pairs.unbind(-1)
    return real * real + imaginary * imaginary


def centres(low_hz: float, high_hz: float, count: int) -> np.ndarray:
    """Evenly spaced on the ERB scale."""
    return np.geomspace(low_hz + 229, high_hz + 229, count) - 229


def filters(centres_hz: np.ndarray, size: int, width_erb: float) -> np.ndarray:
    """(bins, filters) gammatone power responses, under which white noise keeps its variance."""
    offsets = np.fft.rfftfreq(size, 1 / _RATE)[:, None] - centres_hz
    responses = (1 + (offsets / (width_erb * 0.108 * (centres_hz + 229))) ** 2) ** -3
    return responses / responses.sum(axis=0)


def _curve(centres_hz: np.ndarray, hz: Sequence[float], values: Sequence[float]) -> np.ndarray:
    return np.interp(np.log(centres_hz), np.log(hz), values)
