"""Signal-to-noise ratio, frame by frame."""

import numpy as np

_FRAME = 2048
_SILENT_POWER = 1e-6  # -60 dBFS


def mean_snr_db(reference: np.ndarray, decoded: np.ndarray) -> float:
    """The mean SNR in dB of the 2048-sample frames that are not silent. NaN if all are."""
    whole = len(reference) // _FRAME * _FRAME

    def power(audio: np.ndarray) -> np.ndarray:
        frames = audio[:whole].astype(np.float64).reshape(-1, _FRAME * audio[:1].size)
        return np.mean(frames**2, axis=1)

    signal, noise = power(reference), power(reference - decoded)
    heard = signal > _SILENT_POWER
    if not heard.any():
        return float("nan")
    return float(np.mean(10 * np.log10(signal[heard] / np.maximum(noise[heard], 1e-20))))
