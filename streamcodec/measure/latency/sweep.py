"""Choosing the trials: the budgets asked for, or a climb to the least that plays cleanly."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from streamcodec.errors import RealTimeError
from streamcodec.measure import RATE
from streamcodec.measure.latency.chains import PARTS, Chain, Opus, Ours
from streamcodec.measure.latency.network import Network
from streamcodec.measure.latency.rig import Coding, Rig
from streamcodec.measure.latency.trial import Result, measure
from streamcodec.measure.latency.virtual import VirtualPair
from streamcodec.models.catalogue import load_model
from streamcodec.net.budget import warm_up

_SPARE_MS = 0, 2, 5, 10, 15, 20, 30, 40, 60, 80, 120, 160, 240
_HELD_MS = 1  # by the receiver's resampler, which its account counts as buffer


@dataclass(frozen=True)
class Sweep:
    """Every chain on every network. Bad settings are refused here, before anything is started."""

    coding: Coding
    budgets_ms: Sequence[float | None]
    networks: Sequence[Network]
    seconds: float
    least: bool = False
    """Whether to go on from `budgets_ms` to search for our least clean budget."""
    opus_frames_ms: Sequence[int] = ()

    def __post_init__(self) -> None:
        coding = self.coding
        load_model(coding.model, coding.device).choose_bitrate(coding.bitrate, 1)
        for budget_ms in self.budgets_ms:  # which also compiles the kernels, once for both ends
            warm_up(RATE, 1, budget_ms, coding.model, coding.device)
        if self.opus_frames_ms:
            Opus.require()

    def run(self, rig: Rig) -> Iterator[Result]:
        ours = Ours(rig, self.coding)
        for network in self.networks:
            for budget_ms in self.budgets_ms:
                yield (result := measure(rig, ours, network, budget_ms, self.seconds))
            if self.least:
                stages_ms = sum(result.parts_ms.get(part, 0) for part in PARTS if part != "buffer")
                yield from climb(rig, ours, network, self.seconds, math.ceil(stages_ms + _HELD_MS))
            for frame_ms in self.opus_frames_ms:
                assert isinstance(rig, VirtualPair)
                yield from climb(rig, Opus(rig, frame_ms), network, self.seconds)


def climb(
    rig: Rig, chain: Chain, network: Network, seconds: float, floor_ms: float = 0
) -> Iterator[Result]:
    """Ever larger budgets until one is clean. Those that the chain refuses are passed over."""
    for spare_ms in _SPARE_MS:
        try:
            result = measure(rig, chain, network, floor_ms + spare_ms, seconds, give_up=True)
        except RealTimeError:
            continue
        yield result
        if result.clean:
            return


def least_clean(results: Sequence[Result]) -> list[Result]:
    """For each codec and network that played cleanly at all, the trial of least median delay."""
    best: dict[tuple[str, str], Result] = {}
    for result in sorted((r for r in results if r.clean), key=lambda r: r.p50_ms or 0):
        best.setdefault((result.codec, result.network), result)
    return [result for result in results if result in best.values()]
