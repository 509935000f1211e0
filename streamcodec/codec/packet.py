"""One hop of coded audio."""

from dataclasses import dataclass

import msgpack

from streamcodec.codec.wire import checked, unpack_array
from streamcodec.errors import FormatError

SEQUENCE_MODULUS = 1 << 16
MAX_PAYLOAD_BYTES = 1 << 15
_MAX_END_FRAMES = (1 << 15) - 1


@dataclass(frozen=True, slots=True)
class Packet:
    sequence: int
    """The hop's number, counted from 0 and wrapping at 65536."""
    payload: bytes
    fresh: bool = True
    """Whether it decodes without the packets before it."""
    end: int | None = None
    """In a stream's last packet, how many frames of its hop are audio. Otherwise None."""

    def __post_init__(self) -> None:
        if not 0 <= self.sequence < SEQUENCE_MODULUS:
            raise FormatError(f"packet sequence {self.sequence} is out of range")
        if len(self.payload) > MAX_PAYLOAD_BYTES:
            raise FormatError(f"a payload of {len(self.payload)} bytes is over {MAX_PAYLOAD_BYTES}")
        if self.end is not None and not 0 < self.end <= _MAX_END_FRAMES:
            raise FormatError(f"packet end {self.end} is out of range")

    @property
    def flags(self) -> int:
        return (self.end or 0) << 1 | self.fresh

    @classmethod
    def from_fields(cls, sequence: int, flags: int, payload: bytes) -> "Packet":
        return cls(sequence, payload, bool(flags & 1), flags >> 1 or None)

    def to_bytes(self) -> bytes:
        return msgpack.packb([self.sequence, self.flags, self.payload])

    @classmethod
    def from_bytes(cls, data: bytes) -> "Packet":
        return cls.from_fields(*checked(unpack_array(data, "packet"), "packet", int, int, bytes))
