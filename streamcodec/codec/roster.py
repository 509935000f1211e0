"""Which streams a batch has, and where each one's state is."""

from collections.abc import Callable, Hashable, Iterable

import numpy as np

from streamcodec.errors import InputError
from streamcodec.models.base import State, put


class Roster:
    def __init__(self, start: Callable[[int], State]) -> None:
        """`start` makes the state of so many new streams."""
        self._start = start
        self.state = start(0)
        self._slots: dict[Hashable, int] = {}
        self._free: list[int] = []

    def __len__(self) -> int:
        return len(self._slots)

    def add(self, key: Hashable) -> None:
        if key in self._slots:
            raise InputError(f"the stream {key!r} was already added")
        if not self._free:
            more = self._start(len(self) + 1)
            self.state = {name: np.concatenate((x, more[name])) for name, x in self.state.items()}
            self._free = [*range(2 * len(self), len(self) - 1, -1)]
        self._slots[key] = self._free.pop()

    def remove(self, key: Hashable) -> None:
        put(self.state, self.slots([key]), self._start(1))
        self._free.append(self._slots.pop(key))

    def slots(self, keys: Iterable[Hashable]) -> np.ndarray:
        try:
            return np.array([self._slots[key] for key in keys], np.int64)
        except KeyError as error:
            raise InputError(f"there is no stream {error}: add it first") from None
