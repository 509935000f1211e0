"""Signal-to-noise ratio and mean squared error, frame by frame."""

import numpy as np

FRAME = 2048
_SILENT_POWER = 1e-6  # -60 dBFS
_LEAST_POWER = 1e-20


def frame_power(audio: np.ndarray, frame: int = FRAME) -> np.ndarray:
    """The mean square of each whole frame, over all channels. Of an error, it is the MSE."""
    whole = audio[: len(audio) // frame * frame].astype(np.float64)
    return np.mean(whole.reshape(-1, frame * audio[:1].size) ** 2, axis=1)


def decibels(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(np.maximum(power, _LEAST_POWER))


def frame_snr_db(reference: np.ndarray, decoded: np.ndarray) -> np.ndarray:
    """The SNR of each 2048-sample frame. NaN where the reference is silent."""
    signal, noise = frame_power(reference), frame_power(reference - decoded)
    return np.where(signal > _SILENT_POWER, decibels(signal) - decibels(noise), np.nan)


def mean_snr_db(reference: np.ndarray, decoded: np.ndarray) -> float:
    """The mean SNR in dB of the 2048-sample frames that are not silent. NaN if all are."""
    snr = frame_snr_db(reference, decoded)
    heard = snr[~np.isnan(snr)]
    return float(heard.mean()) if len(heard) else float("nan")
