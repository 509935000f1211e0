"""Whole files in and out of .stc, a block at a time. The path "-" is a pipe."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from streamcodec.atomic import replacing
from streamcodec.codec.audio_files import PIPE, format_of, open_audio
from streamcodec.codec.audio_output import AudioOutput
from streamcodec.codec.container import StreamReader, write_stream
from streamcodec.codec.decoder import Decoder
from streamcodec.codec.encoder import Encoder
from streamcodec.codec.info import StreamInfo
from streamcodec.codec.packet import Packet
from streamcodec.errors import FormatError, InputError
from streamcodec.models import DEFAULT_MODEL
from streamcodec.models.catalogue import ModelSource, shipped_name

FilePath = str | os.PathLike[str]
Progress = Callable[[float], object]
"""Called with the seconds of audio done since the last call."""

# Of all channels together, at the higher of the two rates: enough for two threads' runs.
_ENCODED_SAMPLES, _DECODED_SAMPLES = 7 << 19, 1 << 21


@dataclass(frozen=True)
class FileSummary:
    model: str
    identity: str
    sample_rate: int
    channels: int
    frames: int
    seconds: float
    payload_kbps: float


def encode_file(
    source: FilePath,
    target: FilePath,
    model: ModelSource = DEFAULT_MODEL,
    bitrate: int | None = None,
    device: str = "auto",
    progress: Progress = lambda seconds: None,
) -> FileSummary:
    """Codes an audio file. An existing `target` is replaced only by a complete one."""
    source, target = _distinct(source, target)
    if format_of(target):
        raise InputError(f"{target} is named as an audio file; give the output the ending .stc")
    tally = _Tally()
    with ExitStack() as stack:
        audio = stack.enter_context(open_audio(source))
        encoder = Encoder(audio.samplerate, audio.channels, model, bitrate, device, chained=True)
        if target == PIPE:
            file = sys.stdout.buffer
        else:
            file = stack.enter_context(stack.enter_context(replacing(target)).open("wb"))

        def packets() -> Iterator[Packet]:
            frames = encoder.info.frames_decoded(_hops_in(_ENCODED_SAMPLES, encoder.info))
            while len(block := audio.next_block(frames)):
                yield from map(tally.count, encoder.encode_many(block))
                tally.frames += len(block)
                progress(len(block) / audio.samplerate)
            yield from map(tally.count, encoder.flush())

        write_stream(file, encoder.info, packets())
        file.flush()
    return tally.summary(encoder.info, encoder.model.name)


def decode_file(
    source: FilePath,
    target: FilePath,
    model: ModelSource | None = None,
    device: str = "auto",
    subtype: str | None = None,
    progress: Progress = lambda seconds: None,
) -> FileSummary:
    """Decodes to the format that `target`'s extension names.

    A damaged file raises FormatError, after its intact audio was saved where the message says.
    """
    source, target = _distinct(source, target)
    output = AudioOutput(target, subtype)
    tally = _Tally()
    with _open_stream(source) as reader:
        decoder = Decoder(reader.info, model, device)

        def hops() -> Iterator[np.ndarray]:
            decoded = 0
            for packets in _some_at_a_time(reader.packets(), reader.info):
                audio = decoder.decode_many([p and tally.count(p) for p in packets])
                if reader.frames is not None:  # the last packet may be lost, and its `end` with it
                    audio = audio[: max(reader.frames + reader.info.preskip - decoded, 0)]
                decoded += len(audio)
                yield audio
                progress(len(packets) * reader.info.hop_seconds)
            if decoder.concealed:
                raise FormatError(f"{source} is damaged: {decoder.concealed} hops do not decode")

        tally.frames = output.write(reader.info, without_preskip(hops(), reader.info))
    return tally.summary(reader.info, decoder.model.name)


def inspect_file(source: FilePath) -> FileSummary:
    """Checks every checksum without decoding, and so without needing the file's model."""
    tally = _Tally()
    with _open_stream(Path(source)) as reader:
        for packet in filter(None, reader.packets()):
            tally.count(packet)
    tally.frames = reader.frames or 0
    return tally.summary(reader.info, shipped_name(reader.info.model) or "not a shipped one")


def without_preskip(hops: Iterable[np.ndarray], info: StreamInfo) -> Iterator[np.ndarray]:
    left = info.preskip
    for hop in hops:
        yield hop[left:]
        left = max(left - len(hop), 0)


def _hops_in(samples: int, info: StreamInfo) -> int:
    return samples // (max(info.frames_decoded(1), info.hop) * info.channels)


def _some_at_a_time(
    packets: Iterator[Packet | None], info: StreamInfo
) -> Iterator[list[Packet | None]]:
    """Those before any damage come out before its error does."""
    some, enough = [], _hops_in(_DECODED_SAMPLES, info)
    try:
        for packet in packets:
            some.append(packet)
            if len(some) == enough:
                yield some
                some = []
    except FormatError:
        yield some
        raise
    yield some


@dataclass
class _Tally:
    frames: int = 0
    payload_bytes: int = 0

    def count(self, packet: Packet) -> Packet:
        self.payload_bytes += len(packet.payload)
        return packet

    def summary(self, info: StreamInfo, model: str) -> FileSummary:
        seconds = self.frames / info.sample_rate
        kbps = self.payload_bytes * 8 / seconds / 1000 if seconds else 0.0
        return FileSummary(
            model, info.model.hex(), info.sample_rate, info.channels, self.frames, seconds, kbps
        )


@contextmanager
def _open_stream(path: Path) -> Iterator[StreamReader]:
    if path == PIPE:
        yield StreamReader(sys.stdin.buffer, "the input")
    else:
        with path.open("rb") as file:
            yield StreamReader(file, str(path))


def _distinct(source: FilePath, target: FilePath) -> tuple[Path, Path]:
    source, target = Path(source), Path(target)
    if PIPE not in (source, target) and target.exists() and source.samefile(target):
        raise InputError(f"{target} is the input file too; give the output another name")
    return source, target
