"""From a folder to a model file, its loss curves, and a verdict on it."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from streamcodec.errors import InputError
from streamcodec.measure.verdict import Verdict, compare_models
from streamcodec.models.catalogue import SHIPPED, load_model
from streamcodec.models.store import read_model
from streamcodec.training.curves import plot_history
from streamcodec.training.data import Excerpts, Recording, find_recordings
from streamcodec.training.run import History
from streamcodec.training.standard import recipes as standard
from streamcodec.training.standard.train import train_standard
from streamcodec.training.team import rank, team
from streamcodec.training.thesis import recipes as thesis
from streamcodec.training.thesis.train import train_thesis
from streamcodec.training.validation import held_out, validation_clips

log = logging.getLogger(__name__)

_FINE_TUNING_VARIETY = 0.15


@dataclass(frozen=True)
class Report:
    model: str
    start: str
    curves: str
    trained_files: int
    held_out_files: int
    steps: int
    first_loss: float
    last_loss: float
    verdict: Verdict

    def __str__(self) -> str:
        return (
            f"wrote {self.model} after {self.steps} steps on {self.trained_files} files; "
            f"its loss curves are in {self.curves}\n"
            f"against {self.start}, on {self.held_out_files} held-out files:\n{self.verdict}"
        )


def train(
    folder: Path,
    out: Path,
    model: str,
    from_nothing: bool = False,
    steps: int | None = None,
    minutes: float | None = None,
    device: str = "auto",
) -> Report | None:
    """Under torchrun, only the first process writes files and gets the report."""
    if out.exists():
        raise InputError(f"{out} exists, and audio coded with it needs it: give a new name")
    if not out.parent.is_dir():
        raise InputError(f"cannot write {out}: there is no folder {out.parent}")
    if from_nothing and model not in SHIPPED:
        raise InputError(f"there are recipes only for {', '.join(SHIPPED)}, not for {model}")
    hop = load_model(model, "cpu").hop
    design, tensors = read_model(SHIPPED.get(model, Path(model)))
    training, validation = held_out(find_recordings(folder), folder)
    clips = validation_clips(validation)
    excerpts = Excerpts(training, variety=1 if from_nothing else _FINE_TUNING_VARIETY)
    start = None if from_nothing else tensors
    with team(device) as target:
        leader = not rank()
        if design == "thesis":
            schedule = thesis.RECIPES.get(model, thesis.RECIPES["thesis-low"])
            schedule = schedule.for_fine_tuning() if start else schedule
            history = train_thesis(excerpts, schedule, out, target, start, minutes, steps)
        else:
            [recipe] = [each.on(target) for each in standard.RECIPES.values() if each.hop == hop]
            if start:
                recipe = recipe.for_fine_tuning(_stereo_share(excerpts.recordings))
            history = train_standard(excerpts, recipe.lasting(steps), out, target, start, minutes)
    if not leader:
        return None
    curves = out.with_name(f"{out.stem}-loss.png")
    plot_history(history, curves)
    log.info("comparing %s with %s", out, model)
    first, last = (float(np.mean([h["loss"] for h in part])) for part in _ends(history))
    counts = len(training), len(clips), int(history[-1]["step"])
    verdict = compare_models(clips, out, model, device)
    return Report(str(out), model, str(curves), *counts, first, last, verdict)


def _stereo_share(recordings: list[Recording]) -> float:
    seconds = [recording.seconds for recording in recordings]
    return float(np.average([r.channels > 1 for r in recordings], weights=seconds))


def _ends(history: History) -> tuple[History, History]:
    count = max(len(history) // 5, 1)
    return history[:count], history[-count:]
