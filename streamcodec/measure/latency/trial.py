"""Measuring one chain at one budget on one network."""

import math
import time
from dataclasses import dataclass

import numpy as np

from streamcodec.errors import DeviceError
from streamcodec.measure.latency.chains import Account, Chain, Running
from streamcodec.measure.latency.network import Network, free_port
from streamcodec.measure.latency.probe import WINDOW_S
from streamcodec.measure.latency.rig import Rig

CLEAN_PERCENT = 0.1

_READ_EVERY_S = 0.1  # often, so that no reading holds up the audio for long
_START_S = 45
_SETTLE_S = 6  # the start's jitter is remembered for four seconds, and its error resampled away


@dataclass(frozen=True)
class Result:
    """The delays are over the probe's intact windows, and None if there were none."""

    codec: str
    network: str
    budget_ms: float | None
    seconds: float
    p50_ms: float | None
    p99_ms: float | None
    max_ms: float | None
    spoiled_percent: float
    """Of the probe's windows, those that did not come through intact."""
    glitches: int
    """Runs of such windows."""
    concealed_percent: float | None
    missed_deadlines: int | None
    """Packets that came after their turn, and underruns of the speaker."""
    xruns: int | None
    clean: bool
    parts_ms: dict[str, float]
    """They add up to `p50_ms`: `other` is what the chain's own account leaves out."""


def summarise(
    trial: tuple[str, str, float | None],
    delays_ms: list[float],
    account: Account,
    xruns: int | None,
) -> Result:
    """`trial` is the codec, the network and the budget."""
    spoiled = np.isnan(delays_ms)
    spoiled_percent, intact = 100 * float(spoiled.mean()), np.array(delays_ms)[~spoiled]
    p50, p99, most = np.percentile(intact, (50, 99, 100)).tolist() if len(intact) else [None] * 3
    parts_ms = account.parts_ms
    return Result(
        *trial,
        len(delays_ms) * WINDOW_S,
        p50,
        p99,
        most,
        spoiled_percent,
        int(np.sum(np.diff(spoiled.astype(int), prepend=0) > 0)),
        account.concealed_percent,
        account.missed_deadlines,
        xruns,
        max(spoiled_percent, account.concealed_percent or 0) < CLEAN_PERCENT,
        {} if p50 is None else parts_ms | {"other": p50 - sum(parts_ms.values())},
    )


def measure(
    rig: Rig,
    chain: Chain,
    network: Network,
    budget_ms: float | None,
    seconds: float,
    give_up: bool = False,
) -> Result:
    """With `give_up` it ends as soon as it can no longer be clean."""
    port, windows = free_port(), math.ceil(seconds / WINDOW_S)
    allowed = windows * CLEAN_PERCENT / 100 if give_up else math.inf
    with network.before(port) as entry, chain.run((entry, port), budget_ms) as running:
        if not (_probe_returns(rig, running) or give_up):
            raise DeviceError(f"the probe did not come back through {rig.description}")
        _listen(rig, running, math.ceil(min(_SETTLE_S, seconds) / WINDOW_S))
        running.mark()
        rig.probe.delays_ms()
        before = rig.xruns
        delays_ms = _listen(rig, running, windows, allowed)
        xruns = None if before is None or rig.xruns is None else rig.xruns - before
        account = running.account()
    return summarise((chain.name, str(network), budget_ms), delays_ms, account, xruns)


def _probe_returns(rig: Rig, running: Running) -> bool:
    rig.probe.delays_ms()  # the last trial's
    deadline = time.monotonic() + _START_S
    while np.isnan(_read(rig, running)).all():
        if time.monotonic() > deadline:
            return False
    return True


def _listen(rig: Rig, running: Running, windows: int, allowed: float = math.inf) -> list[float]:
    delays_ms: list[float] = []
    spoiled = 0
    while len(delays_ms) < windows and spoiled < allowed:
        latest = _read(rig, running)
        delays_ms += latest
        spoiled += sum(map(math.isnan, latest))
    return delays_ms[:windows]


def _read(rig: Rig, running: Running) -> list[float]:
    time.sleep(_READ_EVERY_S)
    running.check()
    return rig.probe.delays_ms()
