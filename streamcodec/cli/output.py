"""Printing results and progress."""

import json
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from streamcodec.errors import InputError

_UNITS = {"kbps": "kb/s", "ms": "ms", "db": "dB", "percent": "%", "ppm": "ppm"}


def show(report: Any, as_json: bool, data_output: Path | None = None) -> None:
    """Prints the fields of a dataclass: to stderr if `data_output` has taken stdout."""
    file = sys.stderr if data_output == Path("-") else sys.stdout
    fields = asdict(
        report, dict_factory=lambda pairs: {name: _plain(value) for name, value in pairs}
    )
    if as_json:
        print(json.dumps(fields), file=file, flush=True)
        return
    for name, value in fields.items():
        if value is not None:
            stem, _, last = name.rpartition("_")
            label, unit = (stem, _UNITS[last]) if last in _UNITS else (name, "")
            text = f"{value:.1f}" if isinstance(value, float) else value
            text = ", ".join(value).replace("_ms", "") if isinstance(value, tuple) else text
            print(f"{label.replace('_', ' '):<20}{text} {unit}".rstrip(), file=file)


def _plain(value: object) -> object:
    if isinstance(value, float):
        return round(value, 3) if math.isfinite(value) else None
    return value


@contextmanager
def needing_extra(name: str) -> Iterator[None]:
    """Around the imports that only an extra of the package can satisfy."""
    try:
        yield
    except ModuleNotFoundError as error:
        remedy = f'in a clone of streamcodec, run pip install ".[{name}]"'
        raise InputError(f"this command needs {error.name}: {remedy}") from None


@contextmanager
def progress() -> Iterator[Callable[[float], object]]:
    """A count of the seconds of audio done, shown only on a terminal."""
    from tqdm import tqdm

    layout = "{n:.0f} s of audio in {elapsed}"
    with tqdm(disable=None, leave=False, bar_format=layout) as bar:
        yield bar.update
