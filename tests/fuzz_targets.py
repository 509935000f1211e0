"""Each parser of outside bytes, with valid cases to start from. `bench/fuzz.py` and CI share them.

A target takes a setting and the items of `mutation`. It puts right the checksums that would stop
damage at the door, and returns how much audio came out. Anything that it raises is a fault.
"""

import binascii
import functools
import io
import itertools
import json
import math
import tempfile
import zlib
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import astuple, replace
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import msgpack
import numpy as np
from mutation import packed
from support import encode, recording

import streamcodec as sc
from streamcodec.codec.container import StreamReader, write_stream
from streamcodec.codec.samples import MAX_LEVEL
from streamcodec.measure.simulation import Simulation, clear_path
from streamcodec.models.catalogue import SHIPPED
from streamcodec.models.standard.bitstream import Bitstream
from streamcodec.net import budget, message
from streamcodec.net.adaptation import plan
from streamcodec.net.keys import Secret
from streamcodec.net.link import Link
from streamcodec.net.message import TICK_S, Announcement, Kind

_MAX_HOPS = 40  # of a case, which may stand for minutes of lost audio
_REFUSALS = sc.FormatError, sc.ModelError, sc.RealTimeError  # of a stream, by a receiver
_DTYPES = "F16 F32 I16 I32 U8 I64 BF16 F64 U16 U32 U64 I8 BOOL C64 F8_E4M3 F8_E8M0 F4".split()  # noqa: SIM905


class Target(NamedTuple):
    run: Callable[[list, list], int]
    seeds: Callable[[], list[tuple[list, list]]]


@functools.cache
def _stream(model, channels=1, rate=48_000, hops=3, chained=True):
    frames = hops * sc.Encoder(model=model).info.hop * rate // 48_000 - 99
    audio = recording(1, channels, rate)[-frames:]
    audio[frames // 4, -1] = 0.9  # for short blocks, and for a thesis payload's own table
    return encode(audio, rate, model=model, chained=chained)


def _fields(parsed):
    return msgpack.unpackb(parsed.to_bytes())


def _frames_of(audio, channels, limit=MAX_LEVEL):
    assert (audio.dtype, audio.shape[1:]) == (np.float32, (channels,))
    assert np.abs(audio).max(initial=0) <= limit  # and so not NaN
    return len(audio)


def packets(setting, items):
    """With `trusting`, a payload passes its own check whatever it holds."""
    model, channels, trusting = setting
    decoder, frames = sc.Decoder(_stream(model, channels)[0]), 0
    all_sound = mock.patch.object(
        Bitstream, "finish", lambda bits: (None, np.ones(len(bits._limits), bool))
    )
    with all_sound if trusting else nullcontext():
        for item in items:
            try:
                packet = sc.Packet.from_bytes(packed(item))
            except sc.FormatError:
                continue
            assert sc.Packet.from_bytes(packet.to_bytes()) == packet
            if trusting and model.startswith("thesis") and (body := packet.payload[:-2]):
                packet = replace(packet, payload=body + binascii.crc_hqx(body, 0xFFFF).to_bytes(2))
            frames += _frames_of(decoder.decode(packet), channels)
    return frames + _frames_of(decoder.flush(), channels)


def _packet_seeds(model, most_channels, part=slice(None)):
    return [
        ([model, channels, trusting], [*map(_fields, _stream(model, channels)[1][part])])
        for channels in range(1, most_channels + 1)
        for trusting in (True, False)
    ]


def headers(setting, items):
    """A header that is taken must give a decoder whose hops have the lengths that it promises."""
    frames = 0
    for item in items[:2]:
        with suppress(sc.FormatError, sc.ModelError):
            info = sc.StreamInfo.from_bytes(packed(item))
            assert sc.StreamInfo.from_bytes(info.to_bytes()) == info
            audio = sc.Decoder(info).decode_many([None] * 4, threads=1)
            assert _frames_of(audio, info.channels) == info.frames_decoded(4)
            frames += len(audio)
    return frames


def _header_seeds():
    formats = itertools.product(("standard", "lowdelay", "thesis-low"), (8000, 44_100, 192_000))
    return [([], [_fields(sc.Encoder(rate, 2, model).info)]) for model, rate in formats]


def files(setting, items):
    """A list becomes a sound block. A file read without complaint has the length that it states."""
    data = b"".join(
        block(packed(item)) if isinstance(item, list) else packed(item) for item in items
    )
    found, whole = [], False
    try:
        reader = StreamReader(io.BytesIO(data), "the file")
        decoder = sc.Decoder(reader.info)
    except (sc.FormatError, sc.ModelError):
        return 0
    with suppress(sc.FormatError):
        found.extend(reader.packets())
        whole = len(found) <= _MAX_HOPS
    frames = _frames_of(decoder.decode_many(found[:_MAX_HOPS], threads=1), reader.info.channels)
    assert not whole or frames == reader.info.preskip + reader.frames
    return frames


def block(body):
    body = body[:0xFFFF]
    return b"\x89STC" + len(body).to_bytes(2) + body + zlib.crc32(body).to_bytes(4)


def _file_seeds():
    seeds = []
    for stream in (("standard", 1, 48_000, 4), ("lowdelay", 2, 22_050, 19, False)):
        info, own = _stream(*stream)
        write_stream(file := io.BytesIO(), info, own)
        blocks = [msgpack.unpackb(part[2:-4]) for part in file.getvalue().split(b"\x89STC")[1:]]
        opened = [[*fields[:2], _fields(info)] if fields[0] == 0 else fields for fields in blocks]
        seeds += [([], opened), ([], [file.getvalue()])]
    return seeds


def models(setting, items):
    """Items are edits to a shipped file. A model that loads must code audio, be it badly."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "model")).write_bytes(
            _edited(SHIPPED[setting[0]].read_bytes(), items)
        )
        try:
            encoder = sc.Encoder(48_000, setting[1], path, chained=True)
            decoder = sc.Decoder(encoder.info, path)
            coded = encoder.encode(recording(1, setting[1])[-2 * encoder.info.hop :])
        except sc.ModelError:
            return 0
    return sum(_frames_of(decoder.decode(packet), setting[1]) for packet in [*coded, None])


def _edited(file, edits):
    start = 8 + int.from_bytes(file[:8], "little")
    header, data, patches = json.loads(file[8:start]), bytearray(file[start:]), []
    tensors = [entry for entry in header.values() if "dtype" in entry]
    for edit in edits:
        match edit:
            case [int(which), int(skip), int(count), bytes(fill)] if fill:
                first, end = tensors[which % len(tensors)]["data_offsets"]
                first += 4 * skip % (end - first)
                size = min(len(fill) * max(count, 1), end - first)
                data[first : first + size] = (fill * (size // len(fill) + 1))[:size]
            case [int(which), int(dtype)]:
                tensors[which % len(tensors)]["dtype"] = _DTYPES[dtype % len(_DTYPES)]
            case [bytes(name), int(dtype), list(shape)]:
                header[name.decode("latin-1")] = {
                    "dtype": _DTYPES[dtype % len(_DTYPES)],
                    "shape": [size for size in shape if isinstance(size, int)],
                    "data_offsets": [len(data)] * 2,
                }
            case [int(at), bytes(patch)]:
                patches.append((at % start, patch))
    text = json.dumps(header, separators=",:").encode()
    edited = bytearray(len(text).to_bytes(8, "little") + text + data)
    for at, patch in patches:
        edited[at : at + len(patch)] = patch
    return edited


def _model_seeds():
    """Coverage cannot steer towards a tensor, so each is filled in turn with large floats."""
    others = [[b"tables.spare", 0, [0, 2]], [30, 1], [2, b"\0"], [40, 5, 1, b"\0\x40"]]
    edits = [[which, 0, 1 << 20, b"\xff\x7b"] for which in range(90)] + others
    settings = ["lowdelay", 2], ["standard", 1], ["thesis-low", 1]
    return [(setting, [edit]) for edit in edits for setting in settings]


class _Session(Simulation):
    """The real receiver, and the real sender's end of a session with it."""

    def __init__(self, secret, latency_ms, announcement):
        super().__init__(clear_path(0), clear_path(0))
        self.start_receiver(channels=2, latency_ms=latency_ms, key=secret)
        self.link = Link(self._ports[0], secret, lambda round_trip: announcement)
        for _ in range(3):
            self.exchange()
        assert self.link.ready

    def exchange(self):
        self.link.poll(0, lambda: self.now)
        with suppress(*_REFUSALS):
            self.receiver.poll()

    def deliver(self, item):
        """A body goes sealed as its sender would seal it. Other items go to both ends."""
        near, far = self.link._session, self.receiver._inbox._session
        match item:
            case [Kind.ANNOUNCEMENT as kind, *body]:
                fields = near.nonce, *near.audio.seal(kind, packed(body))
            case [Kind.AUDIO as kind, *body]:
                fields = near.audio.seal(kind, packed(body))
            case [Kind.REPORT as kind, *body] if far:
                fields = far.reports.seal(kind, packed(body))
            case [Kind.HELLO | Kind.REFUSAL as kind, _, *rest]:
                fields = self.link._hello, *rest
            case _:
                kind = None
        datagram = packed(item) if kind is None else message.to_datagram(kind, *fields)
        for forward in (True, False):
            self.carry(datagram, forward)
        self.exchange()


@functools.cache
def _secret(keyed):
    return Secret("fuzz" if keyed else None)


def datagrams(setting, items):
    """An integer lets that many ticks pass, and then takes audio from the receiver."""
    keyed, recorded, latency_ms = setting
    info, frames = _stream("standard")[0], 0
    with mock.patch.multiple(budget, warm_up=lambda *_: None, time_decoding=lambda *_: 0.001):
        session = _Session(_secret(keyed), latency_ms, _announcement(info))
        receiver = session.receiver
        for item in items:
            if not isinstance(item, int):
                session.deliver(item)
                continue
            session.now += item % (1 << 17) * TICK_S
            session.exchange()
            with suppress(*_REFUSALS, sc.NetworkError):
                if recorded:
                    stop = itertools.chain([False] * 4, itertools.repeat(True)).__next__
                    for audio in itertools.islice(receiver.record(stop), _MAX_HOPS):
                        frames += audio.any() * _frames_of(audio, receiver.info.channels)
                else:  # its resampler may overshoot
                    audio = receiver.read(1024)
                    frames += audio.any() * _frames_of(audio, 2, 2 * MAX_LEVEL)
            assert all(math.isfinite(x) for x in astuple(receiver.stats) if isinstance(x, float))
            chosen = plan([session.link.adaptation], 64_000, 12_000, info)
            assert 12_000 <= chosen.main <= 64_000 - chosen.count * chosen.copy
    return frames


def _announcement(info):
    return Announcement(7, info.to_bytes(), 0, 10, 10, 450, 20)


def _datagram_seeds(keyed):
    info, own = _stream("standard", hops=5, chained=False)
    stream = []
    for hop, packet in enumerate(own):
        copies = [1, own[hop - 1].payload] if hop else []
        stream += [[4, hop, 0, 0, 1, [packet.flags, packet.payload, *copies]], 213]
    parcel = packed([1, own[0].payload])
    halves = [[4, 0, 0, n, 2, half] for n, half in enumerate((parcel[:9], parcel[9:]))]
    announcement = [2, 8, _fields(info), *astuple(_announcement(info))[2:]]
    greetings = [[0, b"", bytes(16)], [3, b"", 3], packed([1, 1, bytes(16), bytes(16)])]
    cases = (
        [*stream, 2000],
        [announcement, *halves, 213, *stream[4:], 9000],
        [*stream[:4], [5, 0, 0, 50, 9, 900, 0, 0], *greetings, 2000, *stream[4:6], 2000],
    )
    ways = (False, None), (False, 100), (True, None)
    return [([keyed, *way], items) for items in cases for way in ways]


TARGETS = {
    "packet-standard": Target(packets, lambda: _packet_seeds("standard", 3)),
    "packet-lowdelay": Target(packets, lambda: _packet_seeds("lowdelay", 3)),
    "packet-thesis": Target(packets, lambda: _packet_seeds("thesis-low", 2, slice(1, 2))),
    "header": Target(headers, _header_seeds),
    "file": Target(files, _file_seeds),
    "model": Target(models, _model_seeds),
    "network-plain": Target(datagrams, lambda: _datagram_seeds(False)),
    "network-keyed": Target(datagrams, lambda: _datagram_seeds(True)),
}
