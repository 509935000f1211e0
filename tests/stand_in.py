"""A codec that costs next to nothing, for long runs of the network's logic at 48 kHz.

It is lossless. A payload has the size that the bitrate asks for, and is a ticket for its hop.
"""

import itertools
from contextlib import contextmanager
from unittest import mock

import numpy as np

import streamcodec as sc
from streamcodec.codec.packet import SEQUENCE_MODULUS

_KEPT_HOPS = 1024
_hops = {}
_tickets = itertools.count()


class _Encoder:
    def __init__(self, *settings):
        real = sc.Encoder(*settings)
        self.model, self.info, self.bitrate = real.model, real.info, real.bitrate
        self._held = np.zeros((self.info.preskip, self.info.channels), np.float32)
        self._sequence = itertools.count()

    @property
    def frames_until_packet(self):
        return self.info.delay - len(self._held)

    def encode(self, audio):
        """Takes no more than the next packet needs, as `Sender` gives it."""
        self._held = np.concatenate((self._held, audio))
        if self.frames_until_packet:
            return []
        self._ticket, hop = next(_tickets) % _KEPT_HOPS, self.info.hop
        _hops[self._ticket], self._held = self._held[:hop], self._held[hop:]
        sequence = next(self._sequence) % SEQUENCE_MODULUS
        return [sc.Packet(sequence, self.low_rate_copy(self.bitrate))]

    def low_rate_copy(self, bitrate):
        return self._ticket.to_bytes(round(bitrate * self.info.hop_seconds / 8), "little")


class _Decoder:
    def __init__(self, info, *settings):
        self.model, self.concealed = sc.Decoder(info, *settings).model, 0
        self._silence = np.zeros((info.hop, info.channels), np.float32)

    def decode(self, packet):
        self.concealed += packet is None
        return _hops[int.from_bytes(packet.payload, "little")] if packet else self._silence


@contextmanager
def stand_in_codec():
    """Senders and receivers use it within this context."""
    with (
        mock.patch("streamcodec.net.sender.Encoder", _Encoder),
        mock.patch("streamcodec.net.receiver.Decoder", _Decoder),
    ):
        yield
