"""The network's frames around packets. docs/protocol.md gives the layout."""

import zlib
from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Any, TypeVar

import msgpack

from streamcodec.codec.packet import SEQUENCE_MODULUS, Packet
from streamcodec.codec.wire import checked, unpack_array
from streamcodec.errors import FormatError, other_version
from streamcodec.net.keys import NONCE_BYTES

VERSION = 1
MAX_DATAGRAM_BYTES = 1200
FRAGMENT_BYTES = MAX_DATAGRAM_BYTES - 56
MAX_FRAGMENTS = 32
MAX_COPY_DISTANCE = 16
TICK_S = 1e-4
"""The unit of every time in a message."""
_MAX_NUMBER = 1 << 40  # years of ticks or hops, yet sums of such times still fit in 64 bits


class Kind(IntEnum):
    """Even kinds go to a receiver, odd ones back to its sender."""

    HELLO = 0
    CHALLENGE = 1
    ANNOUNCEMENT = 2
    REFUSAL = 3
    AUDIO = 4
    REPORT = 5


class Refusal(IntEnum):
    WRONG_PASSPHRASE = 0
    PASSPHRASE_NEEDED = 1
    PASSPHRASE_UNEXPECTED = 2
    BUSY = 3
    OTHER_VERSION = 4


class OtherVersionError(FormatError):
    """A sound hello in a version of the protocol that is not this one."""

    def __init__(self, version: int, nonce: bytes) -> None:
        super().__init__(other_version("its protocol", version, VERSION))
        self.nonce = nonce


_FIELDS = {
    Kind.HELLO: (bytes, bytes, int),  # nonce, proof, checksum
    Kind.CHALLENGE: (bytes, bytes),  # challenge, proof
    Kind.ANNOUNCEMENT: (bytes, int, bytes),  # nonce, counter, box
    Kind.REFUSAL: (bytes, int, int),  # nonce, reason, checksum
    Kind.AUDIO: (int, bytes),  # counter, box
    Kind.REPORT: (int, bytes),  # counter, box
}
_CHECKSUMMED = Kind.HELLO, Kind.REFUSAL  # damage must not pass for a wrong passphrase or version


@dataclass(frozen=True, slots=True)
class Announcement:
    stream: int
    info: bytes
    next_hop: int
    capture: int
    encode: int
    age: int
    """The least time from the capture of a hop's first frame until it is sent."""
    round_trip: int


@dataclass(frozen=True, slots=True)
class Fragment:
    hop: int
    skew: int
    """When the hop was captured, less the hop's number times its nominal length."""
    index: int
    count: int
    data: bytes


@dataclass(frozen=True, slots=True)
class Report:
    echo: int
    """The counter of the latest announcement, and how long ago that came."""
    held: int
    hops: int
    lost: int
    room: int
    """By how much a packet may come after its usual time and still be played."""
    queue: int
    """How much longer than at best even the quickest of the recent packets took."""
    ended: int


Body = TypeVar("Body", Announcement, Fragment, Report)
_TYPES = {body: [field.type for field in fields(body)] for body in (Announcement, Fragment, Report)}


def ticks(seconds: float) -> int:
    return round(seconds / TICK_S)


def to_datagram(kind: Kind, *values: bytes | int) -> bytes:
    array = [VERSION, kind, *values]
    return msgpack.packb([*array, _checksum(array)] if kind in _CHECKSUMMED else array)


def from_datagram(datagram: bytes) -> tuple[Kind, list[Any]]:
    if len(datagram) > MAX_DATAGRAM_BYTES:
        raise FormatError("the datagram is too long")
    array = unpack_array(datagram, "datagram")
    version, kind = checked(array[:2], "datagram", int, int)
    if kind not in _FIELDS or (version != VERSION and kind != Kind.HELLO):
        raise FormatError("the datagram is of an unknown version or kind")
    values = checked(array[2:], "datagram", *_FIELDS[kind])
    if kind in _CHECKSUMMED and values.pop() != _checksum(array[:-1]):
        raise FormatError("the datagram fails its checksum")
    if kind == Kind.HELLO and not len(values[0]) == len(values[1]) == NONCE_BYTES:
        raise FormatError("the hello is malformed")  # or the reply could outweigh it
    if version != VERSION:
        raise OtherVersionError(version, values[0])
    return Kind(kind), values


def _checksum(array: list[Any]) -> int:
    return zlib.crc32(msgpack.packb(array))


def goes_to_sender(datagram: bytes) -> bool:
    """The kind is the third byte of every datagram."""
    return len(datagram) > 2 and datagram[2] % 2 == 1


def pack_body(body: Body) -> bytes:
    return msgpack.packb([getattr(body, name) for name in body.__slots__])


def unpack_body(kind: type[Body], data: bytes) -> Body:
    values = checked(unpack_array(data, "message"), "message", *_TYPES[kind])
    if any(type(value) is int and abs(value) > _MAX_NUMBER for value in values):
        raise FormatError("the message holds a number that is out of range")
    return kind(*values)


def pack_parcel(packet: Packet, copies: dict[int, bytes]) -> bytes:
    """A hop's packet with copies of earlier payloads, by how many hops earlier they are."""
    return msgpack.packb([packet.flags, packet.payload, *(x for c in copies.items() for x in c)])


def unpack_parcel(hop: int, data: bytes) -> tuple[Packet, dict[int, Packet]]:
    """The packet, and the copies by hop."""
    array = unpack_array(data, "parcel")
    flags, payload, *rest = checked(array, "parcel", *(int, bytes) * max(len(array) // 2, 1))
    copies = {
        hop - distance: Packet((hop - distance) % SEQUENCE_MODULUS, copy)
        for distance, copy in zip(rest[::2], rest[1::2], strict=True)
        if 0 < distance <= MAX_COPY_DISTANCE
    }
    return Packet.from_fields(hop % SEQUENCE_MODULUS, flags, payload), copies
