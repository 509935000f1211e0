"""What the codec accepts as audio."""

import math

import numpy as np
from numpy.typing import ArrayLike

from streamcodec.errors import InputError

MAX_LEVEL = 4.0
"""12 dB above full scale: room for float audio's overshoots. Decoded audio stays within it too."""


def checked_audio(samples: ArrayLike, channels: int) -> np.ndarray:
    """`samples` as float32 (frames, channels), with full scale at 1."""
    audio = np.asarray(samples)
    if audio.ndim == 1 and (channels == 1 or not audio.size):
        audio = audio.reshape(len(audio), channels)
    if audio.ndim != 2 or audio.shape[1] != channels:
        raise InputError(f"expected audio of shape (frames, {channels}), got {audio.shape}")
    if audio.dtype.kind == "i" and audio.itemsize in (2, 4):
        return audio.astype(np.float32) / -np.float32(np.iinfo(audio.dtype).min)
    if audio.dtype.kind != "f":
        raise InputError(f"expected float, int16 or int32 audio, got {audio.dtype}")
    peak = float(np.abs(audio).max(initial=0))
    if not math.isfinite(peak):
        raise InputError("the audio holds NaN or infinite samples")
    if peak > MAX_LEVEL:
        raise InputError(
            f"the audio peaks at {peak:.4g}, over the limit of {MAX_LEVEL:g}: scale it to within ±1"
        )
    return audio.astype(np.float32, copy=False)
