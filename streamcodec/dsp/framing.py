"""Cutting a stream into half-overlapping frames, and adding such frames back together."""

from collections.abc import Iterator

import numpy as np

from streamcodec.dsp.ring import RingBuffer


class Framer:
    """Frame m holds hops m - 1 and m of the input. Hop -1 is silence."""

    def __init__(self, hop: int, channels: int) -> None:
        self._hop = hop
        self._ring = RingBuffer(2 * hop, channels)
        self._ring.write_silence(hop)

    def push(self, audio: np.ndarray) -> Iterator[np.ndarray]:
        """Yields each (2 * hop, channels) frame that `audio` completes."""
        while len(audio):
            space = self._ring.space
            self._ring.write(audio[:space])
            audio = audio[space:]
            if not self._ring.space:
                yield self._ring.read(2 * self._hop, advance=self._hop)


class OverlapAdd:
    def __init__(self, hop: int, channels: int) -> None:
        self._tail = np.zeros((hop, channels), np.float32)

    def push(self, frame: np.ndarray) -> np.ndarray:
        """Takes a windowed (2 * hop, channels) frame and returns the hop that it completes."""
        hop = len(self._tail)
        audio = self._tail + frame[:hop]
        self._tail[:] = frame[hop:]
        return audio
