"""Spectrograms as Yan's thesis draws them: Hann frames of 2048 samples, 512 apart."""

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from streamcodec.dsp.transform import hann
from streamcodec.measure.snr import FRAME

HOP = FRAME // 4
RANGE_DB = (-120, -20)
"""The levels worth drawing."""


def spectrogram(audio: np.ndarray) -> np.ndarray:
    """(frames, channels) -> (bins, columns) of power, a mean over the channels.

    Column n is centred on sample n * HOP, and a full-scale sine peaks at 1.
    """
    window = hann(FRAME)
    padded = np.pad(audio.T, ((0, 0), (FRAME // 2, FRAME // 2)))
    frames = sliding_window_view(padded, FRAME, axis=1)[:, ::HOP]
    return np.mean(np.abs(scipy.fft.rfft(frames * (2 * window / window.sum()))) ** 2, axis=0).T
