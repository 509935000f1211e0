"""The .stc file: checksummed blocks that can each be found again after damage.

docs/formats.md gives the layout. Neither end ever seeks, so pipes work like files.
"""

import itertools
import math
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import msgpack

from streamcodec.codec.info import StreamInfo
from streamcodec.codec.packet import SEQUENCE_MODULUS, Packet
from streamcodec.codec.wire import MAX_BYTES, checked, unpack_array
from streamcodec.errors import FormatError, other_version

VERSION = 1
_MARKER = b"\x89STC"
_HEADER, _AUDIO, _LENGTH = range(3)
_BLOCK_BYTES = 384  # one damaged byte costs about this much audio
_BLOCK_PACKETS = 16
_HEADER_EVERY_BLOCKS = 128
_HEADER_WITHIN_BYTES = 5 << 20  # more than that many blocks can hold
_MAX_BLOCK_BYTES = len(_MARKER) + 2 + MAX_BYTES + 4
_MIN_PACKET_BYTES = 3
_MAX_VANISHED_HOPS = 4096  # how much may be missing with no damaged bytes to show for it
_MAX_RECHECKS = 64  # of each byte on average: every false marker costs a checksum of up to 64 kB


def write_stream(file: BinaryIO, info: StreamInfo, packets: Iterable[Packet]) -> None:
    """Writes a whole stream, whose last packet has its `end`."""

    def write(*fields: object) -> None:
        body = msgpack.packb(fields)
        file.write(_MARKER + len(body).to_bytes(2) + body + zlib.crc32(body).to_bytes(4))

    header = (_HEADER, VERSION, info.to_bytes())
    hops = 0
    for count, block in enumerate(_blocks_of(packets)):
        if count % _HEADER_EVERY_BLOCKS == 0:
            write(*header)
        write(_AUDIO, hops, *itertools.chain(*((p.flags, p.payload) for p in block)))
        hops += len(block)
        if end := block[-1].end:
            write(*header)
            write(_LENGTH, _length(info, hops, end))


def _blocks_of(packets: Iterable[Packet]) -> Iterator[list[Packet]]:
    block = []
    for packet in packets:
        block.append(packet)
        full = len(block) == _BLOCK_PACKETS or sum(len(p.payload) for p in block) >= _BLOCK_BYTES
        if full or packet.end:
            yield block
            block = []


class StreamReader:
    """Reads a .stc file once, from start to end.

    Attributes:
        frames: The audio's length, from the moment the file has stated it.
    """

    def __init__(self, file: BinaryIO, name: str) -> None:
        self.frames: int | None = None
        self._file = file
        self._name = name
        self._bad_bytes = 0
        self._lost_hops = 0
        self._most_bytes: float = _HEADER_WITHIN_BYTES
        self._blocks = self._scan()
        self._before_header = []
        for fields in self._blocks:
            if fields[0] == _HEADER:
                self.info, self._most_bytes = self._header(fields[1:]), math.inf
                return
            self._before_header.append(fields)
        raise FormatError(f"{name} is not a .stc file, or is cut short before its header ends")

    def packets(self) -> Iterator[Packet | None]:
        """Every hop's packet, None where it is lost. Damage raises FormatError only at the end."""
        info, hops, end = self.info, 0, None
        for kind, *fields in itertools.chain(self._before_header, self._blocks):
            if self.frames is not None:
                raise FormatError(f"{self._name} has more data after the end of its audio")
            if kind == _HEADER and self._header(fields) != info:
                raise self._damaged("its headers disagree")
            if kind == _AUDIO:
                first, packets = _audio(fields)
                if first < hops:
                    raise self._damaged("its blocks are out of order")
                for packet in itertools.chain(self._lost(first - hops), packets):
                    if end:
                        raise self._damaged("it has audio after its last packet")
                    yield packet
                    hops, end = hops + 1, packet.end if packet else None
            elif kind == _LENGTH:
                [frames] = checked(fields, "length block", int)
                missing = info.hops_for(frames) - hops
                fits = (missing == 0 and frames == _length(info, hops, end)) if end else missing > 0
                if frames < 0 or not fits:
                    raise self._damaged("its length is not that of its audio")
                lost = self._lost(missing)
                self.frames = frames
                yield from lost
        if self.frames is None:
            seconds = hops * info.hop_seconds
            raise FormatError(f"{self._name} is cut short or damaged: it stops at {seconds:.2f} s")
        if self._bad_bytes or self._lost_hops:
            raise self._damaged(
                f"{self._bad_bytes} bytes fail their checksum and {self._lost_hops} hops are lost"
            )

    def _damaged(self, cause: str) -> FormatError:
        return FormatError(f"{self._name} is damaged: {cause}")

    def _lost(self, hops: int) -> Iterator[None]:
        self._lost_hops += hops
        if self._lost_hops > self._bad_bytes // _MIN_PACKET_BYTES + _MAX_VANISHED_HOPS:
            raise self._damaged(f"{hops} hops are missing from it")
        return itertools.repeat(None, hops)

    def _header(self, fields: list[Any]) -> StreamInfo:
        [version] = checked(fields[:1], "file header", int)
        if version != VERSION:
            raise FormatError(other_version(self._name, version, VERSION))
        return StreamInfo.from_bytes(*checked(fields[1:], "file header", bytes))

    def _scan(self) -> Iterator[list[Any]]:
        """The fields of each block that passes its checksum. The first is an integer."""
        buffer, read_bytes, rechecked_bytes = bytearray(), 0, 0
        while read_bytes < self._most_bytes:
            while len(buffer) < _MAX_BLOCK_BYTES and (more := self._file.read(_MAX_BLOCK_BYTES)):
                buffer += more
                read_bytes += len(more)
            if not buffer:
                return
            if buffer.startswith(_MARKER):
                end = 6 + int.from_bytes(buffer[4:6])
                body = bytes(buffer[6:end])
                if body and buffer[end : end + 4] == zlib.crc32(body).to_bytes(4):
                    del buffer[: end + 4]
                    fields = unpack_array(body, "file block")
                    checked(fields[:1], "file block", int)
                    yield fields
                    continue
                rechecked_bytes += len(body)
                if rechecked_bytes > _MAX_RECHECKS * read_bytes:
                    raise self._damaged("it is full of false block markers")
            skip = buffer.find(_MARKER, 1)
            skip = skip if skip > 0 else max(len(buffer) - len(_MARKER), 1)
            self._bad_bytes += skip
            del buffer[:skip]


def _length(info: StreamInfo, hops: int, end: int) -> int:
    """Of the audio in so many packets, of which the last has this `end`."""
    return info.frames_decoded(hops - 1) + end - info.preskip


def _audio(fields: list[Any]) -> tuple[int, list[Packet]]:
    first, *rest = checked(fields, "audio block", int, *(int, bytes) * (len(fields) // 2))
    return first, [
        Packet.from_fields((first + index) % SEQUENCE_MODULUS, flags, payload)
        for index, (flags, payload) in enumerate(zip(rest[::2], rest[1::2], strict=True))
    ]
