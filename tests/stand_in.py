"""A codec that costs next to nothing, for long runs of the network's logic."""

import itertools
from unittest import mock

import numpy as np
import scipy.signal

from streamcodec.models.standard.model import StandardModel

_KEPT_FRAMES = 1024
_frames = {}
_tickets = itertools.count()


class _Coder:
    """Lossless: a payload has the size that the bitrate asks for, and is a ticket for its frame."""

    def __init__(self, model, sample_rate, channels):
        self._hop_s = model.hop / sample_rate
        self._window = scipy.signal.windows.hann(2 * model.hop, sym=False).astype("f")[:, None]
        self._silence = np.zeros((2 * model.hop, channels), np.float32)

    def encode(self, frame, bitrate, fresh):
        self._ticket = next(_tickets) % _KEPT_FRAMES
        _frames[self._ticket] = frame * self._window
        return self.copy(bitrate)

    def copy(self, bitrate):
        return self._ticket.to_bytes(round(bitrate * self._hop_s / 8), "little")

    def decode(self, payload, fresh):
        return _frames[int.from_bytes(payload, "little")].copy()

    def conceal(self):
        return self._silence.copy()


def stand_in_codec():
    """Within this context it takes the place of every model of the standard design."""

    def coder(*arguments):
        return _Coder(*arguments)

    return mock.patch.multiple(StandardModel, frame_encoder=coder, frame_decoder=coder)
