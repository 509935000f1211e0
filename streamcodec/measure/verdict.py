"""Whether one model beats another on some clips, by real bytes and Zimtohrli."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import soxr

from streamcodec.measure import RATE
from streamcodec.measure.ratio import Point, bit_ratio, geometric_mean
from streamcodec.measure.roundtrip import round_trip
from streamcodec.measure.scores import zimtohrli_score
from streamcodec.models.catalogue import ModelSource, load_model

# By hop, in kb/s a channel. A model without rate control has just one point.
_RATES = {1024: (16, 28, 48), 256: (44, 66, 96)}
_SAME_WITHIN = 0.01


class Clip(NamedTuple):
    audio: np.ndarray
    sample_rate: int


@dataclass(frozen=True)
class Verdict:
    outcome: str
    """"better", "worse", "the same", or "a trade" of bits against quality."""
    bit_ratio: float | None
    """The new model's bits over the old one's at equal quality, where there is rate control."""
    new: list[Point]
    """Payload kb/s a channel and Zimtohrli's score, as means over the clips."""
    old: list[Point]

    def __str__(self) -> str:
        lines = [f"{'':<5}{'kb/s':>7}{'score':>7}"]
        for name, points in (("old", self.old), ("new", self.new)):
            lines += [f"{name:<5}{kbps:7.1f}{score:7.2f}" for kbps, score in points]
        last = f"the new model is {self.outcome}"
        if self.bit_ratio is not None:
            change = f"{abs(self.bit_ratio - 1):.1%} {'more' if self.bit_ratio > 1 else 'fewer'}"
            last += f": it needs {change} bits for the same quality"
        return "\n".join((*lines, last))


def compare_models(
    clips: Sequence[Clip], new: ModelSource, old: ModelSource, device: str
) -> Verdict:
    curves = [[_curve(clip, model, device) for clip in clips] for model in (new, old)]
    means = [[(float(k), float(s)) for k, s in np.mean(own, axis=0)] for own in curves]
    ratio = geometric_mean(map(bit_ratio, *curves))
    if np.isnan(ratio):
        (new_kbps, new_score), (old_kbps, old_score) = np.mean(means, axis=1)
        return Verdict(_outcome(np.log(old_kbps / new_kbps), new_score - old_score), None, *means)
    # Each curve ends where the other may not, so the ratio is taken both ways.
    ratio = geometric_mean((ratio, 1 / geometric_mean(map(bit_ratio, *curves[::-1]))))
    return Verdict(_outcome(-np.log(ratio)), ratio, *means)


def _curve(clip: Clip, source: ModelSource, device: str) -> list[Point]:
    model, channels = load_model(source, device), clip.audio.shape[1]
    bitrates = [1000 * channels * kbps for kbps in _RATES[model.hop]]
    reference, points = soxr.resample(clip.audio, clip.sample_rate, RATE), []
    for bitrate in bitrates if model.least_bitrate(1) else [None]:
        result = round_trip(*clip, source, bitrate, device=device)
        score = zimtohrli_score(reference, soxr.resample(result.audio, clip.sample_rate, RATE))
        points.append((result.kbps / channels, score))
    return points


def _outcome(*gains: float) -> str:
    gained, lost = max(gains) > _SAME_WITHIN, min(gains) < -_SAME_WITHIN
    return ("the same", "worse", "better", "a trade")[2 * int(gained) + int(lost)]
