"""What the codec accepts as audio."""

import math
import operator

import numpy as np
from numpy.typing import ArrayLike

from streamcodec.errors import InputError

MAX_LEVEL = 4.0
"""12 dB above full scale: room for float audio's overshoots. Decoded audio stays within it too."""


def checked_audio(samples: ArrayLike, channels: int) -> np.ndarray:
    """`samples` as float32 (frames, channels), with full scale at 1."""
    audio = as_frames(samples, channels)
    check_level(audio)
    return audio.astype(np.float32, copy=False)


def as_frames(samples: ArrayLike, channels: int) -> np.ndarray:
    """The same in any float type, with its level not yet checked."""
    audio = np.asarray(samples)
    if audio.ndim == 1 and (channels == 1 or not audio.size):
        audio = audio.reshape(len(audio), channels)
    if audio.ndim != 2 or audio.shape[1] != channels:
        raise InputError(f"expected audio of shape (frames, {channels}), got {audio.shape}")
    if audio.dtype.kind == "f":
        return audio
    if audio.dtype.kind == "i" and audio.itemsize in (2, 4):
        return audio.astype(np.float32) / -np.float32(np.iinfo(audio.dtype).min)
    raise InputError(f"expected float, int16 or int32 audio, got {audio.dtype}")


def check_level(audio: np.ndarray) -> None:
    peak = float(np.abs(audio).max(initial=0))
    if not math.isfinite(peak):
        raise InputError("the audio holds NaN or infinite samples")
    if peak > MAX_LEVEL:
        raise InputError(
            f"the audio peaks at {peak:.4g}, over the limit of {MAX_LEVEL:g}: scale it to within ±1"
        )


def limited(audio: np.ndarray) -> np.ndarray:
    return np.minimum(np.maximum(audio, -MAX_LEVEL), MAX_LEVEL)


def whole_number(number: float) -> int:
    """A sample rate or channel count. Sound devices report rates as floats, so 48000.0 must do."""
    if isinstance(number, float) and number.is_integer():
        return int(number)
    try:
        return operator.index(number)  # type: ignore[arg-type]
    except TypeError:
        raise InputError(
            f"sample rate and channels must be whole numbers, got {number!r}"
        ) from None
