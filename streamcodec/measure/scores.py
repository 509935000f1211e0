"""Perceptual scores of (frames, channels) audio at 48 kHz. For each of them, higher is better."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import zimtohrli

from streamcodec.measure import RATE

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
    """The mean over the channels that are not silent: ViSQOL's own downmix misranks stereo."""
    pairs = zip(reference.T.astype(np.float64), decoded.T.astype(np.float64), strict=True)
    threads = torch.get_num_threads()
    scores = [_visqol().measure_from_arrays(a, b, RATE).moslqo for a, b in pairs if a.any()]
    torch.set_num_threads(threads)  # its first parallel loop sets OpenMP's count, which is torch's
    return float(np.mean(scores))


@functools.cache
def _visqol() -> Any:
    import visqol  # not among what training installs

    api = visqol.VisqolApi()
    api.create("audio")
    return api


SCORES: dict[str, Score] = {
    "zimtohrli": zimtohrli_score,
    "mid-side": mid_side_score,
    "visqol": visqol_score,
}
