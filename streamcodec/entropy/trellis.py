"""Trellis-coded quantisation: nearly the error of half the step, for the bits of the whole one.

There are two quantisers. The even one has the points 0, 1, 2... steps, and the odd one 0, 1/2,
3/2... What is sent is a signed count along the quantiser in force, and each count's parity moves a
four-state machine that picks the next one. The encoder searches for the cheapest path (Viterbi).
The machine runs in the order of coding. Sparse integers, which come last, all use the even one.
"""

import numpy as np
from numba import njit

from streamcodec.entropy.integers import (
    HISTOGRAM_BINS,
    MAX_MAGNITUDE,
    NEXT_STATE,
    STATES,
    coding_order,
)

PRICE = 0.092
"""The squared error, in steps, that a bit is worth: the slope of the error against the rate."""


@njit(cache=True, fastmath=True)
def quantise(
    targets: np.ndarray, classes: np.ndarray, costs: np.ndarray, price: float
) -> np.ndarray:
    """The counts for `targets`, in steps. `costs` is in bits, by class, quantiser and count."""
    order, dense = coding_order(classes)
    counts = np.zeros(len(targets), np.int64)
    chosen = np.empty((dense, STATES), np.int64)
    came_from = np.empty((dense, STATES), np.int8)
    totals, after = np.full(STATES, 1e30), np.empty(STATES)
    totals[0] = 0
    for place in range(len(order)):
        at = order[place]
        size, number = min(abs(np.float64(targets[at])), MAX_MAGNITUDE - 2), classes[at]
        if place >= dense:
            if size > 0.5:
                even, odd = _options(size, 0, costs, number, price)
                counts[at] = even[1] if even[0] <= odd[0] else odd[1]
            continue
        after[:] = 1e30
        for quantiser in range(2):
            options = _options(size, quantiser, costs, number, price)
            for state in range(2 * quantiser, 2 * quantiser + 2):
                for parity in range(2):
                    cost, count = options[parity]
                    target = NEXT_STATE[state, parity]
                    if totals[state] + cost < after[target]:
                        after[target] = totals[state] + cost
                        came_from[place, target], chosen[place, target] = state, count
        totals, after = after, totals
    state = int(totals.argmin())
    for place in range(dense - 1, -1, -1):
        counts[order[place]], state = chosen[place, state], came_from[place, state]
    for at in range(len(counts)):
        counts[at] = -counts[at] if targets[at] < 0 else counts[at]
    return counts


@njit(cache=True)
def points(counts: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What the counts stand for, in half steps, and which quantiser each had."""
    order, dense = coding_order(classes)
    halves, quantisers = np.empty(len(counts), np.int64), np.zeros(len(counts), np.int8)
    state = 0
    for place, at in enumerate(order):
        odd = state >> 1 if place < dense else 0
        halves[at], quantisers[at] = 2 * counts[at] - odd * np.sign(counts[at]), odd
        state = NEXT_STATE[state, counts[at] & 1]
    return halves, quantisers


@njit(cache=True, fastmath=True, inline="always")
def _options(
    size: float, quantiser: int, costs: np.ndarray, number: int, price: float
) -> tuple[tuple[float, int], tuple[float, int]]:
    """The cost and the count of the best even count, and of the best odd one."""
    below = int(size + quantiser / 2)
    even, odd = below + (below & 1), below | 1
    last = HISTOGRAM_BINS - 1
    zero_cost = size**2 + price * costs[number, quantiser, 0]
    even_cost = (size - even + quantiser / 2) ** 2 + price * costs[
        number, quantiser, min(even, last)
    ]
    odd_cost = (size - odd + quantiser / 2) ** 2 + price * costs[number, quantiser, min(odd, last)]
    return ((even_cost, even) if even and even_cost < zero_cost else (zero_cost, 0)), (
        odd_cost,
        odd,
    )
