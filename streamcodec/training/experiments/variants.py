"""The thesis's design, the variations that it tries, and the size at which they are trained."""

from dataclasses import dataclass

from streamcodec.models.thesis.network import DITHER, FRAME
from streamcodec.training.thesis.losses import Weights

# Our errors are those of unit-norm frames. The thesis gives no level, so take -20 dBFS under Hann.
_FRAME_POWER = 0.01 * 3 / 8


@dataclass(frozen=True)
class Size:
    width: int = 16
    frames: int = 1000
    """Of 2048 samples. A variant with shorter frames cuts the same audio finer."""
    primer_steps: int = 600
    steps: int = 250
    batch: int = 2
    seeds: int = 3
    clip_s: float = 2.0

    def __str__(self) -> str:
        return (
            f"width {self.width} (thesis: 128), {self.frames} frames (2000), {self.steps} steps a "
            f"stage (7000) of {self.batch} frames (20) after {self.primer_steps} of priming (0), "
            f"{self.clip_s:g} s of each clip (10), {self.seeds} seeds"
        )


def _published(sparsity: float, high_pass: float, mfcc: float) -> Weights:
    """A row of the thesis's table 4.3, whose weights are relative to the MSE of real frames."""
    return Weights(1, sparsity / _FRAME_POWER, high_pass, mfcc / _FRAME_POWER)


@dataclass(frozen=True)
class Variant:
    """The defaults are the thesis's high-rate network."""

    frame: int = FRAME
    window: str = "hann"
    dither: float = DITHER
    batch_norm: bool = True
    unit_norm: bool = True
    subtract_mean: bool = False
    stages: tuple[Weights, ...] = (_published(0.001, 20, 2e-5), _published(0.001, 10, 0))


def _without(loss: str) -> Variant:
    return Variant(stages=tuple(stage._replace(**{loss: 0}) for stage in Variant().stages))


BASELINE = "baseline"
NO_RESIDUAL = "no residual stage"
"""Needs no training of its own: it is the baseline with its second stage left out."""
VARIANTS = {
    BASELINE: Variant(),
    "frame 512": Variant(frame=512),
    "Hamming window": Variant(window="hamming"),
    "no dither": Variant(dither=0),
    "no batch norm": Variant(batch_norm=False),
    "no DCT norm": Variant(unit_norm=False),
    "mean subtracted": Variant(subtract_mean=True),
    "no MSE loss": _without("squared_error"),
    "no sparsity loss": _without("sparsity"),
    "no high-pass loss": _without("high_pass"),
    "no MFCC loss": _without("mfcc"),
    "low-rate weights": Variant(stages=(_published(0.08, 15, 1e-5), _published(0.0025, 0.05, 0))),
}
SWAPS = (BASELINE, "frame 512", "Hamming window", "no dither", "mean subtracted")
"""The variants that differ only outside the networks, and so can also run on shipped weights."""
