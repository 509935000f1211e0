"""Threads that step a batch of streams, a share each."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

import numpy as np

from streamcodec.codec.hops import HopDecoder, HopEncoder
from streamcodec.errors import InputError
from streamcodec.models.base import State, put, take

Coder = TypeVar("Coder", HopEncoder, HopDecoder)
Result = TypeVar("Result")

_LEAST_SHARE, _MOST_SHARE = 4, 128  # streams: enough to pay for the calls, and few enough to cache
_USUAL_THREADS = 8  # at most: more are slower


class Pool(Generic[Coder]):
    def __init__(self, make_coder: Callable[[], Coder], threads: int | None) -> None:
        """None for `threads` is one for each core, up to eight."""
        self._threads = min(os.cpu_count() or 1, _USUAL_THREADS) if threads is None else threads
        if self._threads < 1:
            raise InputError(f"threads must be 1 or more, not {threads}")
        self._make_coder: Callable[[], Coder] = make_coder
        self.coder: Coder = make_coder()
        self._coders: list[Coder] = [self.coder]
        self._workers = ThreadPoolExecutor(self._threads, "streamcodec")

    def step(
        self,
        state: State,
        slots: np.ndarray,
        work: Callable[[Coder, State, slice], Iterable[Result]],
    ) -> list[Result]:
        """`work` gets the state of a slice of `slots` to update, and gives a result for each."""
        threads = max(min(self._threads, len(slots) // _LEAST_SHARE), 1)
        self._coders += [self._make_coder() for _ in range(threads - len(self._coders))]

        def run(thread: int) -> list[Result]:
            first, last = (len(slots) * n // threads for n in (thread, thread + 1))
            results: list[Result] = []
            for start in range(first, last, _MOST_SHARE):
                share = slice(start, min(start + _MOST_SHARE, last))
                own = take(state, slots[share])
                results.extend(work(self._coders[thread], own, share))
                put(state, slots[share], own)
            return results

        # Here as well as in each thread: torch's thread count is partly the whole process's.
        with self.coder.model.streaming():
            parts = self._workers.map(run, range(threads)) if threads > 1 else [run(0)]
            return [result for part in parts for result in part]
