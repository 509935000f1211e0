"""One stream's packets as datagrams."""

import secrets

from streamcodec.codec.info import StreamInfo
from streamcodec.codec.packet import Packet
from streamcodec.net.message import FRAGMENT_BYTES, Announcement, Fragment, to_datagram

_ANNOUNCE_EVERY_S = 0.5  # how long a receiver that joins late may have to wait
_LAST_PACKET_COPIES = 3  # no later packet would show that it is missing


class Outbox:
    def __init__(self, info: StreamInfo, expected_age_s: float) -> None:
        self.hops = 0
        self._info = info
        self._expected_age_us = round(expected_age_s * 1e6)
        self._stream = secrets.randbits(32)

    def announcement(self) -> bytes:
        info = self._info.to_bytes()
        return to_datagram(Announcement(self._stream, self.hops, self._expected_age_us, info))

    def datagrams(self, packet: Packet, age_s: float) -> list[bytes]:
        """The next packet, whose first frame was captured `age_s` ago."""
        data = packet.to_bytes()
        parts = [data[at : at + FRAGMENT_BYTES] for at in range(0, len(data), FRAGMENT_BYTES)]
        datagrams = [
            to_datagram(Fragment(self._stream, self.hops, round(age_s * 1e6), i, len(parts), part))
            for i, part in enumerate(parts)
        ] * (_LAST_PACKET_COPIES if packet.end else 1)
        if self.hops % round(_ANNOUNCE_EVERY_S / self._info.hop_seconds) == 0:
            datagrams.insert(0, self.announcement())
        self.hops += 1
        return datagrams
