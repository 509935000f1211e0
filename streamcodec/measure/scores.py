"""Perceptual scores of (frames, channels) audio at 48 kHz. For each of them, higher is better."""

import functools
from collections.abc import Callable

import numpy as np
import visqol
import zimtohrli

Score = Callable[[np.ndarray, np.ndarray], float]


def zimtohrli_score(reference: np.ndarray, decoded: np.ndarray) -> float:
    """Minus the log of the distance, which is an RMS over the channels."""
    metric = zimtohrli.Pyohrli()
    distances = [metric.distance(a, b) for a, b in zip(reference.T, decoded.T, strict=True)]
    return -0.5 * float(np.log(np.mean(np.square(distances)) + 1e-18))


def mid_side_score(reference: np.ndarray, decoded: np.ndarray) -> float:
    """Zimtohrli on mid and side, which hears the phase between the channels."""
    mix = np.array([[0.5, 0.5], [0.5, -0.5]], np.float32)
    return zimtohrli_score(reference @ mix, decoded @ mix)


def visqol_score(reference: np.ndarray, decoded: np.ndarray) -> float:
    """The mean over the channels, since ViSQOL's own downmix misranks stereo."""
    pairs = zip(reference.T.astype(np.float64), decoded.T.astype(np.float64), strict=True)
    return float(np.mean([_visqol().measure_from_arrays(a, b, 48_000).moslqo for a, b in pairs]))


@functools.cache
def _visqol() -> visqol.VisqolApi:
    api = visqol.VisqolApi()
    api.create("audio")
    return api


SCORES: dict[str, Score] = {
    "zimtohrli": zimtohrli_score,
    "mid-side": mid_side_score,
    "visqol": visqol_score,
}
