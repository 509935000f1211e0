"""The Hann window and the DCT-IV, shared by streaming and training."""

import numpy as np
import scipy.fftpack


def hann(length: int) -> np.ndarray:
    """The periodic Hann window: the only form whose half-overlapped copies sum to one."""
    return np.hanning(length + 1)[:-1].astype(np.float32)


def dct4(x: np.ndarray) -> np.ndarray:
    """Orthonormal DCT-IV along the last axis. It is its own inverse."""
    # The same routine as scipy.fft's, without a dispatch that takes as long as the transform.
    return scipy.fftpack.dct(x, type=4, norm="ortho")
