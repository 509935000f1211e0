"""A number for each thing that the thesis judges from its spectrograms. Audio is mono, 48 kHz."""

from typing import NamedTuple

import numpy as np

from streamcodec.measure import RATE
from streamcodec.measure.roundtrip import RoundTrip
from streamcodec.measure.scores import zimtohrli_score
from streamcodec.measure.snr import FRAME, decibels, frame_power, mean_snr_db
from streamcodec.measure.spectrogram import RANGE_DB, spectrogram

_HIGH_BIN = 8000 * FRAME // RATE
_TOP_BIN = round(0.4 * FRAME)  # where the high-pass loss begins
_ATTACK_BLOCK = 256
_ATTACK_SHARE = 0.02


class Figures(NamedTuple):
    kbps: float
    snr_db: float
    zimtohrli: float
    high_snr_db: float
    """Above 8 kHz. Zero is what sending nothing gives."""
    top_noise_db: float
    """The error above 0.4 of the sample rate, against the whole signal."""
    lift_db: float
    """How far the quietest quarter of the spectrogram is raised."""
    edge_db: float
    """How far clicks at the frames' edges stand above the error elsewhere."""
    attack_snr_db: float
    """In the 5 ms before the sharpest rises in level, where pre-echo falls."""


HEADINGS = (
    "kb/s",
    "SNR",
    "Zimtohrli",
    "SNR over 8 kHz",
    "Top noise",
    "Lift",
    "Edge clicks",
    "SNR before attacks",
)


def measure(audio: np.ndarray, result: RoundTrip, hop: int) -> Figures:
    error = audio - result.audio
    signal, noise, decoded = map(_inner_spectrogram, (audio, error, result.audio))
    quiet = signal <= np.quantile(signal, 0.25)
    before, after = (decibels(x[quiet]).clip(RANGE_DB[0]) for x in (signal, decoded))
    return Figures(
        result.kbps,
        mean_snr_db(audio, result.audio),
        zimtohrli_score(audio, result.audio),
        _ratio_db(signal[_HIGH_BIN:].sum(), noise[_HIGH_BIN:].sum()),
        _ratio_db(noise[_TOP_BIN:].sum(), signal.sum()),
        float(np.mean(after - before)),
        _edge_db(error[:, 0], hop),
        _attack_snr_db(audio, error),
    )


def high_share_db(audio: np.ndarray) -> float:
    """The power above 8 kHz against all of it: low for what the thesis calls sparse audio."""
    power = _inner_spectrogram(audio)
    return _ratio_db(power[_HIGH_BIN:].sum(), power.sum())


def _inner_spectrogram(audio: np.ndarray) -> np.ndarray:
    """Without the columns that see the clip's cut ends, which splash over all frequencies."""
    return spectrogram(audio)[:, 2:-2]


def _ratio_db(above: np.ndarray, below: np.ndarray) -> float:
    return float(decibels(above) - decibels(below))


def _edge_db(error: np.ndarray, hop: int) -> float:
    """A fourth difference leaves little of a smooth error, and most of a step."""
    rough = np.diff(error, 4) ** 2
    at_edge = (np.arange(len(rough)) + 4) % hop < 4
    return _ratio_db(rough[at_edge].mean(), rough[~at_edge].mean())


def _attack_snr_db(audio: np.ndarray, error: np.ndarray) -> float:
    signal, noise = (decibels(frame_power(x, _ATTACK_BLOCK)) for x in (audio, error))
    count = max(round(_ATTACK_SHARE * len(signal)), 1)
    before = np.argsort(np.diff(signal))[-count:]
    return float(np.mean(signal[before] - noise[before]))
