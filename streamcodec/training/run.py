"""What every training run needs: a limit, progress and checkpoints."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from streamcodec.models.base import Tensors, identity_of
from streamcodec.training.checkpoint import Checkpoint
from streamcodec.training.team import from_leader, rank

log = logging.getLogger(__name__)

Tensor = torch.Tensor
History = list[dict[str, float]]
"""The mean figures of each stretch of a run, with the step at which it ended."""

CHECKPOINT_EVERY_S = 20.0
_POINTS = 100


@contextmanager
def matmul_precision(precision: str) -> Iterator[None]:
    """Below "highest", torch uses TF32 or bfloat16 where the hardware has them."""
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision(precision)
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(before)


class Run:
    """So many steps or, if `minutes` is given, as many as fit. It goes on from `out`.checkpoint.

    Attributes:
        resumed: What `save` returned at the last checkpoint, or None for a new run.
    """

    def __init__(
        self, out: Path, recipe: object, start: Tensors | None, steps: int, minutes: float | None
    ) -> None:
        settings = recipe, identity_of("start", start or {}), steps, minutes
        self.checkpoint = Checkpoint(out.with_name(out.name + ".checkpoint"), settings)
        stored = from_leader(None if rank() else self.checkpoint.load()) or {}
        if stored and not rank():
            log.info("resuming from %s at step %d", self.checkpoint.path, stored["step"])
        self.resumed: dict[str, Any] | None = stored.get("state")
        self.history: History = stored.get("history", [])
        self.step: int = stored.get("step", 0)
        self._seconds: float = stored.get("seconds", 0.0)
        self._steps, self._minutes = steps, minutes
        self._seen: dict[str, list[Tensor]] = defaultdict(list)

    def progress(self, save: Callable[[], dict[str, Any]]) -> Iterator[float]:
        """Before each step, the share of the run that is done. `save` gives the trainer's state."""
        began = time.monotonic() - self._seconds
        layout = "{l_bar}{bar}| {elapsed}<{remaining}{postfix}"
        done, saved_s = self._done(), self._seconds
        with tqdm(
            total=1, initial=done, bar_format=layout, mininterval=2, disable=rank() > 0
        ) as bar:
            while done < 1:
                yield done
                self.step, self._seconds = self.step + 1, time.monotonic() - began
                before, done = done, self._done()
                if int(done * _POINTS) > int(before * _POINTS) and self._seen:
                    self._close_stretch()
                    bar.set_postfix(step=self.step, loss=self.history[-1]["loss"], refresh=False)
                bar.update(done - before)
                if not rank() and (done == 1 or self._seconds - saved_s >= CHECKPOINT_EVERY_S):
                    saved_s = self._seconds
                    self.checkpoint.save(
                        state=save(), history=self.history, step=self.step, seconds=saved_s
                    )

    def record(self, figures: Mapping[str, Tensor]) -> None:
        """A step's figures, one of which is "loss"."""
        for name, value in figures.items():
            self._seen[name].append(value.detach())

    def _done(self) -> float:
        share = self._seconds / (60 * self._minutes) if self._minutes else self.step / self._steps
        return float(from_leader(min(share, 1)))

    def _close_stretch(self) -> None:
        means = {name: torch.stack(values).nanmean().item() for name, values in self._seen.items()}
        self.history.append({"step": self.step, **means})
        self._seen.clear()
