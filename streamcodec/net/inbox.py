"""Following one stream among whatever datagrams arrive."""

from dataclasses import dataclass

from streamcodec.codec.info import StreamInfo
from streamcodec.errors import FormatError
from streamcodec.net.jitter import JitterBuffer
from streamcodec.net.message import Announcement, Fragment, from_datagram


@dataclass
class Incoming:
    id: int
    info: StreamInfo
    expected_age_s: float
    buffer: JitterBuffer
    heard_at: float


class Inbox:
    """Adopts the first stream that announces itself, until `stream` is set back to None."""

    def __init__(self) -> None:
        self.stream: Incoming | None = None
        self.wire_bytes = 0
        self.ignored = 0

    def insert(self, datagram: bytes, now: float) -> None:
        try:
            message = from_datagram(datagram)
            if self.stream is None and isinstance(message, Announcement):
                info = StreamInfo.from_bytes(message.info)
                buffer = JitterBuffer(info.hop_seconds, message.next_hop)
                self.stream = Incoming(message.stream, info, message.age_us / 1e6, buffer, now)
            if self.stream is None or message.stream != self.stream.id:
                self.ignored += 1
                return
            if isinstance(message, Fragment):
                self.stream.buffer.insert(message, now)
        except FormatError:
            self.ignored += 1
            return
        self.stream.heard_at = now
        self.wire_bytes += len(datagram)
