"""A ring buffer of audio frames."""

import numpy as np


class RingBuffer:
    """A fixed-size queue of float32 (frames, channels) audio, for one thread."""

    def __init__(self, capacity_frames: int, channels: int) -> None:
        self._data = np.zeros((capacity_frames, channels), np.float32)
        self._start = 0
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def write(self, audio: np.ndarray) -> None:
        if len(audio) > (space := len(self._data) - self._length):
            raise OverflowError(f"{len(audio)} frames do not fit in the {space} left")
        end = (self._start + self._length) % len(self._data)
        before_wrap = min(len(audio), len(self._data) - end)
        self._data[end : end + before_wrap] = audio[:before_wrap]
        if before_wrap < len(audio):
            self._data[: len(audio) - before_wrap] = audio[before_wrap:]
        self._length += len(audio)

    def write_silence(self, frames: int) -> None:
        self.write(np.broadcast_to(np.float32(0), (frames, self._data.shape[1])))

    def read(self, frames: int) -> np.ndarray:
        """Takes out the oldest `frames`."""
        if frames > self._length:
            raise IndexError(f"{frames} frames asked for, {self._length} held")
        head = self._data[self._start : self._start + frames]
        audio = np.concatenate((head, self._data[: frames - len(head)]))
        self._start = (self._start + frames) % len(self._data)
        self._length -= frames
        return audio
