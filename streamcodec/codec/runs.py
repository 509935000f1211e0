"""Many hops of one stream side by side: runs from fresh starts are the streams of a batch."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import TypeVar

import numpy as np

from streamcodec.codec.hops import HopDecoder, HopEncoder
from streamcodec.codec.packet import Packet
from streamcodec.codec.pool import Coder, Pool
from streamcodec.models.base import State, put, take

Result = TypeVar("Result")

_LEAST_DECODED_RUN = 16


def encode_runs(pool: Pool[HopEncoder], state: State, audio: np.ndarray) -> list[Packet]:
    """(hops, channels, hop) audio from a stream's `state`, which moves on past it."""
    run_hops = pool.coder.run_hops
    first = -state["hops"][0] % run_hops
    starts = np.array([0, *range(first + run_hops * (first < run_hops // 2), len(audio), run_hops)])
    runs = pool.coder.fork(state, audio, starts)
    packets = _side_by_side(
        pool, runs, starts, len(audio), lambda coder, own, hops: coder.encode(own, audio[hops])
    )
    state.update(take(runs, np.array([-1])))
    return packets


def decode_runs(
    pool: Pool[HopDecoder], state: State, packets: Sequence[Packet | None]
) -> list[np.ndarray]:
    """Each packet's (channels, hop) audio from a stream's `state`, which moves on past them."""
    firsts = [0]
    for number, packet in enumerate(packets):
        if packet and packet.fresh and number >= firsts[-1] + _LEAST_DECODED_RUN:
            firsts.append(number)
    runs, starts = pool.coder.start(len(firsts)), np.array(firsts)
    put(runs, starts[:1], state)
    runs["hops"] = state["hops"] + starts

    def decode(coder: HopDecoder, own: State, hops: np.ndarray) -> np.ndarray:
        return coder.decode(own, [packets[hop] for hop in hops])

    audio = _side_by_side(pool, runs, starts, len(packets), decode)
    for start, tail in zip(firsts[1:], runs["tail"], strict=False):
        audio[start] += tail
    state.update(take(runs, np.array([-1])), concealed=runs["concealed"].sum(keepdims=True))
    return audio


def _side_by_side(
    pool: Pool[Coder],
    runs: State,
    starts: np.ndarray,
    count: int,
    step: Callable[[Coder, State, np.ndarray], Iterable[Result]],
) -> list[Result]:
    """Each hop's result. `runs` move on to their ends. `step` is told each of its streams' hop."""
    lengths: np.ndarray = np.diff(starts, append=count)

    def work(coder: Coder, own: State, share: slice) -> list[list[Result]]:
        results: list[list[Result]] = [[] for _ in lengths[share]]
        for first, last in pairwise([0, *np.unique(lengths[share])]):  # until the next run ends
            [going] = np.nonzero(lengths[share] >= last)
            part, origins = take(own, going), starts[share][going]
            for number in range(first, last):
                for run, result in zip(going, step(coder, part, origins + number), strict=True):
                    results[run].append(result)
            put(own, going, part)
        return results

    return [result for run in pool.step(runs, np.arange(len(starts)), work) for result in run]
