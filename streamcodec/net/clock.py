"""Reading one clock off another when every reading comes late by an unknown amount."""

import math
from collections import deque
from collections.abc import Callable

Clock = Callable[[], float]


class RecentLeast:
    """The least value of the last `buckets` stretches of `bucket_s`, and of the one under way.

    Of readings that are all delayed, the least is the truest. Forgetting lets it follow drift.
    """

    def __init__(self, bucket_s: float = 0.5, buckets: int = 1) -> None:
        self.value = math.inf
        self._bucket_s = bucket_s
        self._least = deque([math.inf], maxlen=buckets + 1)
        self._bucket_end = -math.inf

    def observe(self, value: float, now: float) -> None:
        if now >= self._bucket_end:
            if now >= self._bucket_end + self._bucket_s * len(self._least):
                self._least.clear()
            self._least.append(math.inf)
            self._bucket_end = now + self._bucket_s
            self.value = min(self._least)
        self._least[-1] = min(self._least[-1], value)
        self.value = min(self.value, value)
