"""The network's frame around packets. docs/formats.md gives the layout."""

import zlib
from dataclasses import astuple, dataclass

import msgpack

from streamcodec.codec.wire import checked, unpack_array
from streamcodec.errors import FormatError

VERSION = 1
MAX_DATAGRAM_BYTES = 1200
FRAGMENT_BYTES = MAX_DATAGRAM_BYTES - 40
MAX_FRAGMENTS = 32


@dataclass(frozen=True, slots=True)
class Announcement:
    stream: int
    next_hop: int
    age_us: int
    """How old the sender expects audio to be as it leaves."""
    info: bytes


@dataclass(frozen=True, slots=True)
class Fragment:
    stream: int
    hop: int
    age_us: int
    """How long ago the hop's first frame was captured. Ages need no common clock."""
    index: int
    count: int
    data: bytes


Message = Announcement | Fragment
_KINDS = (Announcement, Fragment)


def to_datagram(message: Message) -> bytes:
    body = msgpack.packb([VERSION, _KINDS.index(type(message)), *astuple(message)])
    return body + zlib.crc32(body).to_bytes(4)


def from_datagram(datagram: bytes) -> Message:
    body = datagram[:-4]
    if len(datagram) > MAX_DATAGRAM_BYTES or datagram[-4:] != zlib.crc32(body).to_bytes(4):
        raise FormatError("the datagram fails its checksum")
    match unpack_array(body, "message"):
        case [version, 0, *fields] if version == VERSION:
            return Announcement(*checked(fields, "message", int, int, int, bytes))
        case [version, 1, *fields] if version == VERSION:
            fragment = Fragment(*checked(fields, "message", int, int, int, int, int, bytes))
            if 0 <= fragment.index < fragment.count <= MAX_FRAGMENTS:
                return fragment
    raise FormatError("the message is of an unknown version or kind")
