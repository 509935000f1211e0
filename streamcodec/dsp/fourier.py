"""The DCT-IV for compiled code, which cannot call numpy's or scipy's transforms.

Lengths are twice a product of twos, threes and fives. Each needs its `circle`.
"""

import numpy as np
from numba import njit


def circle(length: int) -> np.ndarray:
    """One clockwise turn in 8 * `length` steps, which holds every angle that the transform uses."""
    return np.exp(-0.25j * np.pi * np.arange(8 * length) / length).astype(np.complex64)


@njit(cache=True, fastmath=True)
def dct4_in_place(x: np.ndarray, turn: np.ndarray) -> None:
    """Orthonormal, so it is its own inverse. `turn` is `circle(len(x))`."""
    length, half = len(x), len(x) // 2
    pairs = np.empty(half, np.complex64)
    for n in range(half):
        pairs[n] = np.complex64(complex(x[2 * n], x[length - 1 - 2 * n])) * turn[4 * n + 1]
    pairs, scale = _fft(pairs, turn), np.float32(np.sqrt(2 / length))
    for n in range(half):
        value = pairs[n] * turn[4 * n]
        x[2 * n], x[length - 1 - 2 * n] = scale * value.real, -scale * value.imag


@njit(cache=True, fastmath=True)
def _fft(x: np.ndarray, turn: np.ndarray) -> np.ndarray:
    """Stockham's, which needs no reordering. It spoils `x`."""
    u = np.uint64  # unsigned indices spare a test for negative ones
    y, left, done = np.empty_like(x), len(x), 1
    while left > 1:
        radix = 4 if left % 4 == 0 else 2 if left % 2 == 0 else 3 if left % 3 == 0 else 5
        left, apart = left // radix, len(x) // radix
        for p in range(left):
            source, target, angle = done * p, done * radix * p, 16 * done * p
            if radix == 4:
                w1, w2, w3 = turn[u(angle)], turn[u(2 * angle)], turn[u(3 * angle)]
                for q in range(done):
                    a, b = x[u(source + q)], x[u(source + q + apart)]
                    c, d = x[u(source + q + 2 * apart)], x[u(source + q + 3 * apart)]
                    across = np.complex64(complex(b.imag - d.imag, d.real - b.real))
                    y[u(target + q)] = a + c + (b + d)
                    y[u(target + q + done)] = (a - c + across) * w1
                    y[u(target + q + 2 * done)] = (a + c - (b + d)) * w2
                    y[u(target + q + 3 * done)] = (a - c - across) * w3
                continue
            for k in range(radix):
                for j in range(radix):
                    w = turn[u(angle * k)] * turn[u(16 * apart * (j * k % radix))]
                    for q in range(done):
                        total = y[u(target + q + k * done)] if j else np.complex64(0)
                        y[u(target + q + k * done)] = total + w * x[u(source + q + j * apart)]
        x, y, done = y, x, done * radix
    return x
