"""Speeds as text and as a picture."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from streamcodec.atomic import replacing
from streamcodec.measure.speed.timing import Speed

_COLUMNS = {  # by heading: the field, and its decimal places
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
    stages = {f"{stage:>6}": stage for stage in _stages(speeds)}
    figures = [[(getattr(s, name), places) for name, places in _COLUMNS.values()] for s in speeds]
    parts = [[(s.stages_ms.get(stage), 3) for stage in stages.values()] for s in speeds]
    return f"{_table('', speeds, [*_COLUMNS], figures)}\n\n{_table('ms', speeds, [*stages], parts)}"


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
    with replacing(path) as draft:
        figure.savefig(draft, format=path.suffix[1:].lower(), dpi=90)


def _label(speed: Speed) -> str:
    return f"{Path(speed.codec).stem} {speed.direction}"


def _stages(speeds: Sequence[Speed]) -> list[str]:
    named = {stage: None for speed in speeds for stage in speed.stages_ms if stage != "other"}
    return [*named, "other"]


def _table(
    corner: str,
    speeds: Sequence[Speed],
    headings: Sequence[str],
    rows: Sequence[Sequence[tuple[float | None, int]]],
) -> str:
    width = max(len(_label(speed)) for speed in speeds)
    lines = [[corner.ljust(width), *headings]]
    for speed, row in zip(speeds, rows, strict=True):
        cells = ["-" if value is None else f"{value:.{places}f}" for value, places in row]
        lines.append([_label(speed).ljust(width), *map(str.rjust, cells, map(len, headings))])
    return "\n".join(map("  ".join, lines))
