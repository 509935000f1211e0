"""A differentiable model of how different two sounds seem.

It works on energies in auditory filters, in three ways that answer three things a codec gets wrong:
detail (level by third of an ERB, every 12 ms), colour (level by ERB, over 60 ms), and noise (the
waveform's error against the sound that masks it, where the ear follows the waveform, or
where a lone tone would turn to noise).
Audio is at 48 kHz, scaled so that its loud passages have an RMS of 1.
"""

import functools
from collections.abc import Iterable

import numpy as np
import torch
from torch import nn

from streamcodec.measure import RATE

FLAT_WIDTH_ERB = 0.62
"""Of the filters under `flat_window`."""
_STRIDE = 558  # out of step with the hops, so that no place in a hop is heard less
_LONG, _SHORT, _RAMP = 2048, 1024, 420
_LONG_BELOW_HZ = 700
_LOW_BINS = 96
_TONAL = 4  # a filter's energy over that of its typical bin, from which on it holds a lone tone
_GROSS = 2 / 3  # from about here on, an error in detail stops growing with its square
_DETAIL_HZ = 24.3, 19_658
_DETAIL_CURVES = ("floor_db", "emphasis", "tilt", "least_contrast", "importance")
# Fitted to Zimtohrli on training material. The floor is where a sound stops mattering, as the level
# of white noise that would just reach it. The emphasis is how far a change in level moves the ear,
# and the tilt is the contrast that even white noise has with the filters below.
_DETAIL = np.array(
    [
        (-20, 0.33, -4.1, 2.1, 1.07),  # 24 Hz
        (-28, 0.90, -0.1, 2.2, 1.97),  # 61 Hz
        (-32, 0.56, 0.3, 2.0, 4.95),  # 104 Hz
        (-33, 0.58, 0.7, 1.7, 4.34),  # 152 Hz
        (-35, 0.64, 0.0, 1.7, 3.55),  # 208 Hz
        (-37, 0.77, 2.3, 1.7, 3.45),  # 272 Hz
        (-40, 0.70, -0.4, 1.6, 2.59),  # 345 Hz
        (-39, 0.55, -2.6, 1.9, 1.59),  # 429 Hz
        (-40, 0.61, 1.1, 1.9, 1.64),  # 525 Hz
        (-43, 0.96, 3.5, 1.8, 1.18),  # 635 Hz
        (-45, 1.07, -1.7, 1.5, 1.94),  # 761 Hz
        (-39, 0.96, 0.4, 1.6, 1.59),  # 906 Hz
        (-37, 0.81, -0.9, 1.7, 1.74),  # 1072 Hz
        (-39, 0.99, 1.2, 1.4, 2.49),  # 1262 Hz
        (-39, 0.93, -3.7, 1.7, 1.79),  # 1480 Hz
        (-36, 0.91, -1.3, 1.8, 1.98),  # 1729 Hz
        (-38, 0.94, 0.8, 1.9, 1.95),  # 2015 Hz
        (-41, 0.97, 1.2, 2.0, 2.56),  # 2343 Hz
        (-35, 1.08, -1.5, 1.6, 1.63),  # 2719 Hz
        (-46, 1.09, 2.1, 1.6, 1.85),  # 3150 Hz
        (-55, 1.06, 0.6, 1.3, 2.51),  # 3643 Hz
        (-62, 1.20, 2.7, 1.4, 1.72),  # 4209 Hz
        (-63, 1.62, 5.7, 1.5, 1.10),  # 4857 Hz
        (-63, 2.09, 2.8, 1.7, 1.89),  # 5600 Hz
        (-62, 1.87, -2.3, 1.7, 1.53),  # 6452 Hz
        (-62, 1.63, -5.3, 2.3, 1.26),  # 7428 Hz
        (-56, 1.33, -0.7, 2.1, 1.54),  # 8546 Hz
        (-62, 1.61, 2.2, 1.5, 1.91),  # 9828 Hz
        (-67, 1.49, -0.5, 1.5, 1.20),  # 11298 Hz
        (-69, 1.38, -1.7, 2.0, 2.18),  # 12981 Hz
        (-63, 0.93, -4.1, 1.8, 0.77),  # 14911 Hz
        (-66, 1.34, -1.9, 2.0, 1.21),  # 17123 Hz
        (-67, 1.17, -1.3, 2.0, 0.84),  # 19658 Hz
    ]
)
_COLOUR_FLOOR = ((30, 500, 4000, 24_000), (-45, -55, -65, -68))


class Hearing(nn.Module):
    def __init__(self, colour_weight: float, noise_weight: float, edges_hz: np.ndarray) -> None:
        super().__init__()
        self._colour_weight = colour_weight
        self._noise_weight = noise_weight
        fine, coarse = centres(*_DETAIL_HZ, 128), centres(50, 21_500, 32)
        low = fine < _LONG_BELOW_HZ
        knots = centres(*_DETAIL_HZ, len(_DETAIL))
        curves = {n: _curve(fine, knots, c) for n, c in zip(_DETAIL_CURVES, _DETAIL.T, strict=True)}
        self.tables = nn.ParameterDict(
            {
                name: nn.Parameter(torch.tensor(table, dtype=torch.float32), requires_grad=False)
                for name, table in {
                    "low": filters(fine[low], _LONG, 0.6)[:_LOW_BINS],
                    "high": filters(fine[~low], _SHORT, FLAT_WIDTH_ERB),
                    "coarse": filters(coarse, _LONG, 0.95),
                    "long_window": np.hanning(_LONG + 1)[:-1],
                    "short_window": flat_window(),
                    "detail_floor": 10 ** (curves.pop("floor_db") / 10),
                    **curves,
                    "colour_floor": 10 ** (_curve(coarse, *_COLOUR_FLOOR) / 10),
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
            typical = (power_of(spectrum).sqrt() @ tables["coarse"]).square()
            tonal = ((coarse / (typical + tables["colour_floor"])).clamp(min=_TONAL) / _TONAL).log()
        other_spectrum, other_detail, other_coarse = self._analyse(decoded)

        difference = detail - other_detail
        difference = difference - 0.88 * _recent_mean(difference)
        exposed = difference.square() * self._exposure(detail)
        fine = (exposed / _GROSS).log1p() * _GROSS * tables["importance"]

        colour, other_colour = (
            (_local_mean(x, 5, 1) + tables["colour_floor"]).log() for x in (coarse, other_coarse)
        )
        contrast = _local_mean((colour - _local_mean(colour, 5, 3)).square(), 5, 3) + 0.15
        wide = self._colour_weight * ((colour - other_colour).square() / contrast).log1p()

        noise = power_of(spectrum - other_spectrum) @ tables["coarse"]
        ratio = noise / (coarse + tables["colour_floor"]) * tables["phase_locking"]
        wide = wide + self._noise_weight * (ratio * (1 + 20 * tonal)).log1p() * (1 + tonal)
        return (fine @ tables["fine_bands"] + wide @ tables["coarse_bands"]) * (_STRIDE / 1024)

    def _exposure(self, detail: torch.Tensor) -> torch.Tensor:
        """An error counts for less where the sound itself varies."""
        deviation = detail - _recent_mean(detail) + self.tables["tilt"]
        contrast = _recent_mean(deviation.square()) + self.tables["least_contrast"]
        times, bands = _recent(detail)
        return (times / times.sum(1, True)) @ (1 / contrast) @ (bands / bands.sum(1, True)).T

    def _analyse(self, audio: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        tables = self.tables
        long = spectra(audio, tables["long_window"])
        power = power_of(long)
        trim = (_LONG - _SHORT) // 2
        high = power_of(spectra(audio[..., trim:-trim], tables["short_window"])) @ tables["high"]
        fine = torch.cat((power[..., :_LOW_BINS] @ tables["low"], high), dim=-1)
        detail = (fine + tables["detail_floor"]).log() * tables["emphasis"]
        return long, detail, power @ tables["coarse"]


def times_of(samples: int) -> np.ndarray:
    """The middle of each window."""
    return np.arange(_LONG // 2, samples - _LONG // 2 + 1, _STRIDE)


def _shares(centres_hz: np.ndarray, edges_hz: np.ndarray) -> np.ndarray:
    """(filters, bands): a mean over the filters, each counted in the band of its centre."""
    return np.eye(len(edges_hz) - 1)[np.searchsorted(edges_hz, centres_hz) - 1] / len(centres_hz)


def _local_mean(x: torch.Tensor, times: int, bands: int) -> torch.Tensor:
    over_times = _averaging(x.shape[-2], times // 2, times // 2, x.device)
    return over_times.T @ x @ _averaging(x.shape[-1], bands // 2, bands // 2, x.device)


def _recent_mean(x: torch.Tensor) -> torch.Tensor:
    times, bands = _recent(x)
    return times.T @ x @ bands


def _recent(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Means over what came just before, and over the filters just below: masking spreads so."""
    return _averaging(x.shape[-2], 7, 0, x.device), _averaging(x.shape[-1], 4, 0, x.device)


@functools.cache
def _averaging(length: int, before: int, after: int, device: torch.device) -> torch.Tensor:
    near = torch.ones(length, length, device=device).triu(-after).tril(before)
    return near / near.sum(0)


def flat_window() -> np.ndarray:
    """Its squares, a stride apart, add up to one."""
    inward = (_STRIDE + _RAMP) / 2 - np.abs(np.arange(_SHORT) + 0.5 - _SHORT / 2)
    return np.sin(np.pi / 2 * (inward / _RAMP).clip(0, 1))


def spectra(audio: torch.Tensor, window: torch.Tensor) -> torch.Tensor:
    frames = audio.unfold(-1, len(window), _STRIDE)
    return torch.view_as_real(torch.fft.rfft(frames * (window / window.norm())))


def power_of(pairs: torch.Tensor) -> torch.Tensor:
    real, imaginary = pairs.unbind(-1)
    return real * real + imaginary * imaginary


def centres(low_hz: float, high_hz: float, count: int) -> np.ndarray:
    """Evenly spaced on the ERB scale."""
    return np.geomspace(low_hz + 229, high_hz + 229, count) - 229


def filters(centres_hz: np.ndarray, size: int, width_erb: float) -> np.ndarray:
    """(bins, filters) gammatone power responses, under which white noise keeps its variance."""
    offsets = np.fft.rfftfreq(size, 1 / RATE)[:, None] - centres_hz
    responses = (1 + (offsets / (width_erb * 0.108 * (centres_hz + 229))) ** 2) ** -3
    return responses / responses.sum(axis=0)


def _curve(centres_hz: np.ndarray, hz: Iterable[float], values: Iterable[float]) -> np.ndarray:
    return np.interp(np.log(centres_hz), np.log([*hz]), [*values])
