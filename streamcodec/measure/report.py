"""What reports share: the lines of a text table, and saving a picture."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

from streamcodec.atomic import replacing

Columns = Mapping[str, tuple[str, int]]
"""By heading: the name of a figure, and its decimal places. A column is as wide as its heading."""


def cells(figures: Mapping[str, float | None], columns: Columns) -> list[str]:
    """A dash stands for a figure that is missing."""
    return [
        ("-" if figures.get(name) is None else f"{figures[name]:z.{places}f}").rjust(len(heading))
        for heading, (name, places) in columns.items()
    ]


def line(label: str, width: int, *rest: str) -> str:
    return "  ".join((label.ljust(width), *rest))


def save_picture(figure: Figure, path: Path, dpi: int = 90) -> None:
    with replacing(path) as draft:
        figure.savefig(draft, format=path.suffix[1:], dpi=dpi)
