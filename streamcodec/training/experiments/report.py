"""The experiments' results as Markdown tables and a picture."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import scipy.stats
from matplotlib.figure import Figure

from streamcodec.measure import RATE
from streamcodec.measure.report import save_picture
from streamcodec.measure.snr import decibels
from streamcodec.measure.spectrogram import RANGE_DB, spectrogram
from streamcodec.training.experiments.figures import HEADINGS, Figures
from streamcodec.training.experiments.variants import BASELINE

_DECIMALS = [{"kb/s": 0, "Zimtohrli": 2}.get(heading, 1) for heading in HEADINGS]
_COLUMNS = 5


def variant_table(figures: Mapping[str, np.ndarray]) -> str:
    """The baseline, then each variant's change from it, bold if the seeds cannot explain it.

    Each array is (seeds, figures). After a ± comes the standard deviation over the seeds.
    """
    rows = {}
    for name, runs in figures.items():
        values, sign = (runs, "") if name == BASELINE else (runs - figures[BASELINE], "+")
        means, spreads = values.mean(axis=0), values.std(axis=0, ddof=1)
        # A paired t-test at the 5% level.
        margins = scipy.stats.t.ppf(0.975, len(runs) - 1) * spreads / np.sqrt(len(runs))
        rows[name] = [
            ("**{}**" if sign and abs(mean) > margin else "{}").format(
                f"{mean:{sign}.{decimals}f} ±{spread:.{decimals}f}"
            )
            for mean, spread, margin, decimals in zip(
                means, spreads, margins, _DECIMALS, strict=True
            )
        ]
    return _table("Variant", rows)


def plain_table(corner: str, figures: Mapping[str, Figures]) -> str:
    rows = {
        name: [f"{value:.{decimals}f}" for value, decimals in zip(row, _DECIMALS, strict=True)]
        for name, row in figures.items()
    }
    return _table(corner, rows)


def plot_spectrograms(sounds: Mapping[str, np.ndarray], path: Path) -> None:
    rows = -(-len(sounds) // _COLUMNS)
    figure = Figure((2.1 * _COLUMNS, 1.9 * rows), layout="constrained")
    for place, (name, audio) in enumerate(sounds.items()):
        panel = figure.add_subplot(rows, _COLUMNS, place + 1, title=name)
        extent = (0, len(audio) / RATE, 0, RATE / 2000)
        levels = decibels(spectrogram(audio))
        image = panel.imshow(levels, "magma", aspect="auto", origin="lower", extent=extent)
        image.set_clim(*RANGE_DB)
        panel.set(xlabel="s", ylabel="kHz")
        panel.label_outer()
    figure.colorbar(image, ax=figure.axes, label="dBFS", aspect=40, pad=0.01)
    save_picture(figure, path, dpi=80)


def _table(corner: str, rows: Mapping[str, Iterable[str]]) -> str:
    lines = [(corner, *HEADINGS), ["---"] * (1 + len(HEADINGS))]
    lines += [(name, *cells) for name, cells in rows.items()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
