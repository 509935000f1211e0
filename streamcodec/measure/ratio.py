"""The bit ratio: a codec's bits over those that a reference codec needs for the same score."""

from collections.abc import Iterable, Sequence

import numpy as np

Point = tuple[float, float]
"""Kilobits a second, and a score for which higher is better."""


def bit_ratio(points: Sequence[Point], reference: Sequence[Point]) -> float:
    """The geometric mean over `points`, interpolating log bitrate along the reference's curve.

    Reference points that do not improve on a cheaper one are skipped. Above the curve's top its
    top rate counts; below its bottom its overall slope goes on. NaN if it never rises.
    """
    rising: list[Point] = []
    for kbps, score in sorted(reference):
        if not rising or score > rising[-1][1]:
            rising.append((kbps, score))
    if len(rising) < 2:
        return float("nan")
    rates, scores = np.log([kbps for kbps, _ in rising]), [score for _, score in rising]
    slope = (rates[-1] - rates[0]) / (scores[-1] - scores[0])
    return geometric_mean(
        kbps / np.exp(np.interp(score, scores, rates) + slope * min(score - scores[0], 0))
        for kbps, score in points
    )


def geometric_mean(ratios: Iterable[float]) -> float:
    logs = [np.log(ratio) for ratio in ratios if not np.isnan(ratio)]
    return float(np.exp(np.mean(logs))) if logs else float("nan")
