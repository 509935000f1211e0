"""Results as text."""

from collections.abc import Sequence

from streamcodec.measure.latency.chains import PARTS
from streamcodec.measure.latency.sweep import least_clean
from streamcodec.measure.latency.trial import Result
from streamcodec.measure.report import cells, line

_COLUMNS = {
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
_PARTS = {part: (part, 1) for part in (*PARTS, "other")} | {"= p50 ms": ("p50_ms", 1)}
_LABEL_WIDTH = 20

HEADING = line("codec, budget", _LABEL_WIDTH, *_COLUMNS, "clean", "network")


def label(result: Result) -> str:
    return f"{result.codec}, {'auto' if result.budget_ms is None else f'{result.budget_ms:g}'}"


def row(result: Result) -> str:
    return _line(result, *cells(vars(result), _COLUMNS), f"{'yes' if result.clean else 'no':>5}")


def summary(results: Sequence[Result]) -> str:
    """Where the median delay went in each trial, and which of the clean trials were quickest."""
    lines = [line("ms", _LABEL_WIDTH, *_PARTS, "network")]
    lines += [_line(r, *cells(r.parts_ms | {"p50_ms": r.p50_ms}, _PARTS)) for r in results]
    best = [f"{label(r)} on {r.network}: {r.p50_ms:.1f} ms" for r in least_clean(results)]
    return "\n".join((*lines, "", f"least clean delay: {'; '.join(best) or 'no trial was clean'}"))


def _line(result: Result, *figures: str) -> str:
    return line(label(result), _LABEL_WIDTH, *figures, result.network)
