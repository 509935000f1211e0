"""The worker's end of the shared memory. It calls the shim's C, so only link.h has the layout."""

import ctypes
import os
import socket
import struct

import numpy as np

from streamcodec.host.plugins import CONTROLS, MAX_CHANNELS, Status

_SLACK_FRAMES, _SLACK_RATE = 1024, 48_000
_MOST_FRAMES = 8192
_CLOSED, _JUMPED = -1, -2


class Closed(Exception):
    """The host has removed the plugin."""


def load_shim(path: str) -> ctypes.CDLL:
    shim, pointer, count = ctypes.CDLL(path, use_errno=True), ctypes.c_void_p, ctypes.c_uint32
    shim.streamcodec_attach.argtypes = [ctypes.c_int]
    shim.streamcodec_take.argtypes = [pointer, count, count, ctypes.c_double]
    shim.streamcodec_give.argtypes = [pointer, count, count]
    shim.streamcodec_show.argtypes = [ctypes.c_int]
    return shim


class Link:
    """Attributes:
    slack: The frames by which the plugin delays its output, to give this process time.
    """

    def __init__(
        self, shim: ctypes.CDLL, memory_fd: int, host: socket.socket, sample_rate: int
    ) -> None:
        self.sample_rate = sample_rate
        self.slack = max(_SLACK_FRAMES, _SLACK_FRAMES * sample_rate // _SLACK_RATE)
        self._shim, self._memory_fd, self._host = shim, memory_fd, host
        self._frames = np.zeros((_MOST_FRAMES, MAX_CHANNELS + CONTROLS), np.float32)
        self._started = False

    def start(self, delay: int = 0) -> None:
        """Skips to the host's latest frame, so that a new job starts in step and with no backlog.

        The first call tells the host that `give` will be at most `delay` frames behind `take`.
        """
        if self._started:
            self._shim.streamcodec_skip()
            return
        self._started = True
        if self._shim.streamcodec_attach(self._memory_fd):
            raise OSError(ctypes.get_errno(), "cannot map the plugin's shared memory")
        try:
            self._host.send(struct.pack("3i", os.getpid(), delay + self.slack, self.slack))
        except ConnectionError:
            raise Closed from None

    def take(self, least: int, timeout_s: float, most: int = _MOST_FRAMES) -> np.ndarray | None:
        """The next frames, or none after `timeout_s`. The array is good until the next call.

        None means a jump: the host was reset, or has left this process too far behind.
        """
        most = min(most, _MOST_FRAMES)
        count = self._shim.streamcodec_take(self._frames.ctypes.data, least, most, timeout_s)
        if count == _CLOSED:
            raise Closed
        return None if count == _JUMPED else self._frames[:count]

    def give(self, audio: np.ndarray) -> None:
        """Takes the (frames, channels) output that belongs to the next of the frames taken."""
        audio = np.ascontiguousarray(audio, np.float32)
        self._shim.streamcodec_give(audio.ctypes.data, *audio.shape)

    def show(self, status: Status) -> None:
        self._shim.streamcodec_show(status)
