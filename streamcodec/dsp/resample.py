"""Streaming sample-rate conversion."""

import numpy as np
import samplerate

# libsamplerate's medium filter reaches 47 samples ahead at the lower of the two rates.
_REACH_FRAMES = 50


def lookahead_frames(from_rate: int, to_rate: int, stretching: bool = False) -> int:
    """How many input frames past an instant must be fed before that instant is sure to be out."""
    if from_rate == to_rate and not stretching:
        return 0
    return -(-_REACH_FRAMES * from_rate // min(from_rate, to_rate))


class Resampler:
    """Output frame 0 is the same instant as input frame 0. Equal rates pass through untouched."""

    def __init__(self, from_rate: int, to_rate: int, channels: int) -> None:
        self._ratio = to_rate / from_rate
        self._converter = samplerate.Resampler("sinc_medium", channels)

    def push(self, audio: np.ndarray, stretch: float | None = None) -> np.ndarray:
        """A caller that will `stretch` the audio, by a factor near 1, must do so on every call."""
        if (self._ratio == 1 and stretch is None) or not len(audio):
            return audio
        return self._converter.process(audio, self._ratio * (stretch or 1))
