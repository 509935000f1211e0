"""Speeds as text and as a picture."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from streamcodec.measure.report import cells, line, save_picture
from streamcodec.measure.speed.timing import Speed

_COLUMNS = {
    "  kb/s": ("kbps", 1),
    "hop ms": ("hop_ms", 1),
    "mean ms": ("mean_ms", 3),
    "p50 ms": ("p50_ms", 3),
    "p99 ms": ("p99_ms", 3),
    "max ms": ("max_ms", 2),
    "x real time": ("times_real_time", 1),
    "batch ms": ("batch_mean_ms", 1),
    "streams": ("streams", 0),
    "kB a stream": ("stream_kb", 0),
}


def tables(speeds: Sequence[Speed]) -> str:
    """The figures, then the mean by stage."""
    stages = {f"{stage:>6}": (stage, 3) for stage in _stages(speeds)}
    width = max(len(_label(speed)) for speed in speeds)
    figures = [line(_label(s), width, *cells(vars(s), _COLUMNS)) for s in speeds]
    parts = [line(_label(s), width, *cells(s.stages_ms, stages)) for s in speeds]
    return "\n".join((line("", width, *_COLUMNS), *figures, "", line("ms", width, *stages), *parts))


def plot_speeds(speeds: Sequence[Speed], title: str, path: Path) -> None:
    """A bar for each codec and direction: its stages, as shares of the time that a hop lasts."""
    figure = Figure((9, 1.8 + 0.35 * len(speeds)), layout="constrained")
    panel, left = figure.subplots(), np.zeros(len(speeds))
    for stage in _stages(speeds):
        parts = [(s.stages_ms or {"other": s.mean_ms}).get(stage, 0) / s.hop_ms for s in speeds]
        bars = panel.barh(range(len(speeds)), 100 * np.array(parts), 0.6, left, label=stage)
        left = left + 100 * np.array(parts)
    panel.bar_label(bars, [f" {speed.times_real_time:.0f}x" for speed in speeds])
    panel.set_yticks(range(len(speeds)), [*map(_label, speeds)], parse_math=False)
    panel.set(xlabel="% of real time", xlim=(0, 1.1 * left.max()), ylim=(len(speeds) - 0.5, -0.5))
    figure.suptitle(title, fontsize=9, parse_math=False)
    figure.legend(loc="outside lower center", ncols=8, fontsize=9)
    save_picture(figure, path)


def _label(speed: Speed) -> str:
    return f"{Path(speed.codec).stem} {speed.direction}"


def _stages(speeds: Sequence[Speed]) -> list[str]:
    named = {stage: None for speed in speeds for stage in speed.stages_ms if stage != "other"}
    return [*named, "other"]
