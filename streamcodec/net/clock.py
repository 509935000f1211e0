"""Reading one clock off another when every reading comes late by an unknown amount."""

import math

_WINDOW_S = 0.5


class EarliestOffset:
    """The least of the recent offsets: the reading that was delayed least is the truest.

    Old readings are forgotten, so the estimate follows drift and jumps within a second.
    """

    def __init__(self) -> None:
        self._current = self._previous = math.inf
        self._window_end = -math.inf

    def observe(self, offset: float, now: float) -> None:
        if now >= self._window_end:
            self._previous, self._current = self._current, math.inf
            self._window_end = now + _WINDOW_S
        self._current = min(self._current, offset)

    @property
    def value(self) -> float:
        """Infinite until something was observed."""
        return min(self._current, self._previous)
