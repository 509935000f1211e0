"""The state of many streams, and the threads that step them a share at a time."""

import os
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

import numpy as np

from streamcodec.codec.hops import HopDecoder, HopEncoder
from streamcodec.errors import InputError
from streamcodec.models.base import State, put, take

Coder = TypeVar("Coder", HopEncoder, HopDecoder)
Result = TypeVar("Result")

_LEAST_SHARE, _MOST_SHARE = 8, 128  # streams: enough to pay for the calls, and few enough to cache


class Pool(Generic[Coder]):
    """Attributes: state: Has a slot for each stream, and spare ones."""

    def __init__(self, make_coder: Callable[[], Coder], threads: int | None) -> None:
        self._threads = (os.cpu_count() or 1) if threads is None else threads
        if self._threads < 1:
            raise InputError(f"threads must be 1 or more, not {threads}")
        self._make_coder: Callable[[], Coder] = make_coder
        self._coders: list[Coder] = [make_coder()]
        self._workers = ThreadPoolExecutor(self._threads, "streamcodec")
        self.state = self._coders[0].start(0)
        self._slots: dict[Hashable, int] = {}
        self._free: list[int] = []

    def __len__(self) -> int:
        return len(self._slots)

    def add(self, key: Hashable) -> int:
        if key in self._slots:
            raise InputError(f"the stream {key!r} was already added")
        if not self._free:
            more = self._coders[0].start(len(self) + 1)
            self.state = {name: np.concatenate((x, more[name])) for name, x in self.state.items()}
            self._free = [*range(2 * len(self), len(self) - 1, -1)]
        self._slots[key] = self._free.pop()
        return self._slots[key]

    def remove(self, key: Hashable) -> None:
        put(self.state, slots := self.slots([key]), self._coders[0].start(1))
        self._free += slots.tolist()
        del self._slots[key]

    def slots(self, keys: Iterable[Hashable]) -> np.ndarray:
        try:
            return np.array([self._slots[key] for key in keys], np.int64)
        except KeyError as error:
            raise InputError(f"there is no stream {error}: add it first") from None

    def step(
        self, slots: np.ndarray, work: Callable[[Coder, State, slice], Iterable[Result]]
    ) -> list[Result]:
        """`work` gets the state of a slice of `slots`, and gives a result for each."""
        threads = max(min(self._threads, len(slots) // _LEAST_SHARE), 1)
        self._coders += [self._make_coder() for _ in range(threads - len(self._coders))]

        def run(thread: int) -> list[Result]:
            first, last = (len(slots) * n // threads for n in (thread, thread + 1))
            results: list[Result] = []
            for start in range(first, last, _MOST_SHARE):
                share = slice(start, min(start + _MOST_SHARE, last))
                state = take(self.state, slots[share])
                results.extend(work(self._coders[thread], state, share))
                put(self.state, slots[share], state)
            return results

        parts = self._workers.map(run, range(threads)) if threads > 1 else [run(0)]
        return [result for part in parts for result in part]
