"""Making a host's audio fit for the codec."""

import logging

import numpy as np
from numpy.typing import ArrayLike

from streamcodec.codec.samples import MAX_LEVEL, checked_audio

log = logging.getLogger(__name__)


class Intake:
    """A mix can run hot, and an effect can blow up. Neither may stop the audio."""

    def __init__(self) -> None:
        self._warned = False

    @staticmethod
    def shaped(block: ArrayLike, channels: int) -> np.ndarray:
        """`block` as float (frames, channels). Its levels can wait: blocks may be very short."""
        audio = np.asarray(block)
        if audio.dtype.kind != "f":
            return checked_audio(audio, channels)
        if audio.shape[1:] == (channels,):
            return audio
        return audio.reshape(checked_audio(np.zeros_like(audio), channels).shape)

    def tame(self, audio: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`audio` with silence for what is not finite, and the same within the codec's range."""
        if np.abs(audio).max(initial=0) <= MAX_LEVEL:
            return audio, audio
        if not self._warned:
            self._warned = True
            log.warning("audio beyond ±%g is clipped, and NaN or infinity is silenced", MAX_LEVEL)
        finite = np.nan_to_num(audio, posinf=0, neginf=0)
        return finite, finite.clip(-MAX_LEVEL, MAX_LEVEL)
