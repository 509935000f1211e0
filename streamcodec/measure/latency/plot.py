"""Results as a picture."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from streamcodec.measure.latency.chains import PARTS
from streamcodec.measure.latency.table import label
from streamcodec.measure.latency.trial import Result
from streamcodec.measure.report import save_picture


def plot_delays(results: Sequence[Result], title: str, path: Path) -> None:
    """A bar of parts for each trial, ending at its median. Parts below zero lie left of zero."""
    figure = Figure((9, 1.8 + 0.4 * len(results)), layout="constrained")
    panel, rows, names = figure.subplots(), np.arange(len(results)), (*PARTS, "other")
    parts = np.array([[result.parts_ms.get(name, 0) for result in results] for name in names])
    left = np.minimum(parts, 0).sum(axis=0)
    for name, widths in zip(names, np.maximum(parts, 0), strict=True):
        panel.barh(rows, widths, 0.6, left, label=name)
        left = left + widths
    panel.plot([result.p99_ms or np.nan for result in results], rows, "k|", ms=14, label="p99")
    panel.plot([result.max_ms or np.nan for result in results], rows, "k.", label="maximum")
    labels = [f"{label(r)}, {r.network}{'' if r.clean else ' (not clean)'}" for r in results]
    panel.set_yticks(rows, labels, parse_math=False)
    panel.invert_yaxis()
    panel.use_sticky_edges = False
    panel.set_xlabel("mic to speaker, ms")
    panel.grid(axis="x", alpha=0.3)
    figure.suptitle(title, fontsize=9, parse_math=False)
    figure.legend(loc="outside lower center", ncols=5, fontsize=9)
    save_picture(figure, path)
