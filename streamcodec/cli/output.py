"""Printing results and progress."""

import json
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

_UNITS = {"kbps": "kb/s", "ms": "ms", "db": "dB"}


def show(*reports: Any, as_json: bool, data_output: Path | None = None) -> None:
    """Prints the fields of dataclasses: to stderr if `data_output` has taken stdout."""
    file = sys.stderr if data_output == Path("-") else sys.stdout
    fields = {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for report in reports
        for name, value in asdict(report).items()
    }
    if as_json:
        print(json.dumps(fields), file=file)
        return
    for name, value in fields.items():
        if value is not None:
            stem, _, last = name.rpartition("_")
            label, unit = (stem, _UNITS[last]) if last in _UNITS else (name, "")
            text = f"{value:.1f}" if isinstance(value, float) else value
            print(f"{label.replace('_', ' '):<20}{text} {unit}".rstrip(), file=file)


@contextmanager
def progress() -> Iterator[Callable[[float], object]]:
    """A count of the seconds of audio done, shown only on a terminal."""
    from tqdm import tqdm

    layout = "{n:.0f} s of audio in {elapsed}"
    with tqdm(disable=None, leave=False, bar_format=layout) as bar:
        yield bar.update
