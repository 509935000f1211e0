"""Results as text."""

from collections.abc import Sequence

from streamcodec.measure.latency.chains import PARTS
from streamcodec.measure.latency.sweep import least_clean
from streamcodec.measure.latency.trial import Result

_COLUMNS = {  # by heading: the field, and its decimal places
    "seconds": ("seconds", 1),
    "p50 ms": ("p50_ms", 1),
    "p99 ms": ("p99_ms", 1),
    "max ms": ("max_ms", 1),
    "spoiled %": ("spoiled_percent", 2),
    "glitches": ("glitches", 0),
    "concealed %": ("concealed_percent", 2),
    "missed": ("missed_deadlines", 0),
    "xruns": ("xruns", 0),
}
_LABEL_WIDTH = 22

HEADING = f"{'codec, budget':<{_LABEL_WIDTH}}{'  '.join(_COLUMNS)}  clean  network"


def label(result: Result) -> str:
    return f"{result.codec}, {'auto' if result.budget_ms is None else f'{result.budget_ms:g}'}"


def row(result: Result) -> str:
    cells = (
        _cell(getattr(result, name), head, places) for head, (name, places) in _COLUMNS.items()
    )
    return _line(result, *cells, f"{'yes' if result.clean else 'no':>5}")


def summary(results: Sequence[Result]) -> str:
    """Where the median delay went in each trial, and which of the clean trials were quickest."""
    parts = *PARTS, "other"
    lines = [f"{'ms':<{_LABEL_WIDTH}}{'  '.join(parts)}  = p50 ms  network"]
    for result in results:
        cells = (_cell(result.parts_ms.get(part), part, 1) for part in parts)
        lines.append(_line(result, *cells, _cell(result.p50_ms, "= p50 ms", 1)))
    best = [f"{label(r)} on {r.network}: {r.p50_ms:.1f} ms" for r in least_clean(results)]
    return "\n".join((*lines, "", f"least clean delay: {'; '.join(best) or 'no trial was clean'}"))


def _cell(value: float | None, heading: str, places: int) -> str:
    return ("-" if value is None else f"{value:z.{places}f}").rjust(len(heading))


def _line(result: Result, *cells: str) -> str:
    return f"{label(result):<{_LABEL_WIDTH}}{'  '.join((*cells, result.network))}"
