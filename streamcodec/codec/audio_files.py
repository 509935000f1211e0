"""Reading and writing audio files through soundfile. The path "-" is a pipe."""

import itertools
import os
import re
import struct
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile

from streamcodec.atomic import replacing
from streamcodec.codec.info import StreamInfo
from streamcodec.errors import InputError, StreamcodecError

PIPE = Path("-")

# libsndfile fails on the others, or worse: RF64 comes out as noise and CAF as nothing.
_PIPE_FORMATS = "WAV", "WAVEX", "W64", "AIFF", "AU", "OGG", "MP3"
_PIPE_ADVICE = "give it as a file, or pipe it as plain WAV, AIFF, AU or Ogg"
_CONVERSION = "`ffmpeg -i FILE -f au -c:a pcm_f32be - | streamcodec encode - OUT.stc`"
_UNSTATED_FRAMES = (1 << 63) - 1
# What may follow a file's audio: a little padding, or tags.
_PADDING_BYTES = 2048
_CHUNK, _TAG = re.compile(rb"\A\0?(ID3|TAG|[\w ]{4})"), re.compile(rb"APETAGEX|LYRICSBEGIN")
# For each of WAV's channels, the one that holds it in an Ogg file.
_OGG_COLUMNS = {
    3: [0, 2, 1],
    5: [0, 2, 1, 3, 4],
    6: [0, 2, 1, 5, 3, 4],
    7: [0, 2, 1, 6, 5, 3, 4],
    8: [0, 2, 1, 7, 5, 6, 3, 4],
}
_WRITE_FRAMES = 1 << 13  # libvorbis copies a whole write to the stack
_RIFF_MAX_BYTES = (1 << 32) - (1 << 20)
_UNBOUNDED_SUBTYPES = "FLOAT", "DOUBLE", "VORBIS", "OPUS", "MPEG_LAYER_III"


class AudioInput(soundfile.SoundFile):
    """A file to read. `next_block` takes it from start to end."""

    def __init__(self, opened: BinaryIO, label: str) -> None:
        self._opened, self._label, self._piped = opened, label, not opened.seekable()
        super().__init__(_handle(opened))

    def seekable(self) -> bool:
        # soundfile seeks after each read, which fails on a piped MP3 or a FLAC of unstated length.
        return super().seekable() and not self._piped and self.frames != _UNSTATED_FRAMES

    def next_block(self, frames: int) -> np.ndarray:
        """float32 (frames, channels) in WAV's channel order, with fewer frames only at the end."""
        block = self.read(frames, "float32", always_2d=True)
        if len(block) < frames and self._audio_is_left():
            raise InputError(
                f"{self._label} goes on past the length that it states: it is unfinished, joined "
                f"from several, or too long for its format. Try {_CONVERSION}"
            )
        return block[:, _columns(self.format, self.channels)]

    def _audio_is_left(self) -> bool:
        """libsndfile stops without a word at a header's length, or at its own guess of an MP3's."""
        tags = _TAG if self.format in ("MP3", "OGG", "FLAC") else _CHUNK
        while rest := self._opened.read(1 << 20):
            if len(rest.strip(b"\0")) > _PADDING_BYTES:
                tagged = tags.search(rest)
                while tagged and self._opened.read(1 << 20):
                    pass
                return not tagged
        return False


@contextmanager
def open_audio(path: Path) -> Iterator[AudioInput]:
    """Opens a file to read. What libsndfile cannot read, now or in the block, is an InputError."""
    label = "the input" if path == PIPE else str(path)
    with nullcontext(sys.stdin.buffer) if path == PIPE else path.open("rb") as opened:
        piped = not opened.seekable()
        advice = _PIPE_ADVICE if piped else f"for other formats use {_CONVERSION}"
        try:
            with AudioInput(opened, label) as file:
                if piped and file.format not in _PIPE_FORMATS:
                    raise InputError(f"cannot read {label} as {file.format}: {advice}")
                advice = "it is damaged or cut short"
                yield file
        except soundfile.LibsndfileError as error:
            raise InputError(f"cannot read {label} as audio ({_cause(error)}): {advice}") from None


def format_of(path: Path) -> str | None:
    """The audio format that a file's extension names."""
    extension = "AIFF" if path.suffix.lower() == ".aif" else path.suffix[1:].upper()
    return extension if extension in soundfile.available_formats() else None


class AudioOutput:
    """A file to write, checked before any work is spent on it.

    Samples are float where the format allows, so that nothing is clipped or rounded away.
    """

    def __init__(self, path: Path, subtype: str | None = None) -> None:
        self.path = path
        self._format = "WAV" if path == PIPE else format_of(path)
        if self._format is None:
            raise InputError(f"cannot tell the audio format of {path}: end it in .wav or .flac")
        if not path.parent.is_dir():
            raise InputError(f"cannot write {path}: there is no folder {path.parent}")
        usable = ["FLOAT"] if path == PIPE else list(soundfile.available_subtypes(self._format))
        if subtype and subtype.upper() not in usable:
            raise InputError(f"{path} cannot hold {subtype} samples: use {', '.join(usable)}")
        self._subtype = subtype or next((s for s in ("FLOAT", "PCM_24") if s in usable), None)

    def write(self, info: StreamInfo, blocks: Iterable[np.ndarray]) -> int:
        """Writes `blocks` and returns their length in frames.

        If they end in a StreamcodecError, or the disk fills, the audio so far is kept and the error
        goes on to say where: an incomplete result never replaces an existing file.
        """
        if self.path == PIPE:
            return _write_pipe(info, blocks)
        frames = 0
        with replacing(self.path) as draft:
            try:
                with self._writer(draft, info) as write:
                    for block in blocks:
                        for start in range(0, len(block), _WRITE_FRAMES):
                            frames += write(block[start : start + _WRITE_FRAMES])
            except StreamcodecError as error:
                if not frames:
                    raise
                kept = draft.replace(self._unused_path()) if draft != self.path else draft
                raise type(error)(f"{error}; the intact audio is in {kept}") from None
        return frames

    @contextmanager
    def _writer(self, draft: Path, info: StreamInfo) -> Iterator[Callable[[np.ndarray], int]]:
        columns = np.argsort(np.arange(info.channels)[_columns(self._format, info.channels)])
        layout = info.sample_rate, info.channels, self._subtype

        def write(audio: np.ndarray) -> int:
            if self._format in ("WAV", "WAVEX", "AIFF") and opened.tell() > _RIFF_MAX_BYTES:
                raise InputError(f"{self._format} files end at 4 GB: write .flac or .rf64")
            # libsndfile clips plain PCM only: mu-law and ADPCM wrap around.
            limit = np.inf if file.subtype in _UNBOUNDED_SUBTYPES else 32767 / 32768
            file.write(audio[:, columns].clip(-limit, limit))
            return len(audio)

        with draft.open("wb", buffering=0) as opened:
            try:
                with soundfile.SoundFile(
                    _handle(opened), "w", *layout, format=self._format
                ) as file:
                    yield write
            except soundfile.LibsndfileError as error:
                raise InputError(f"cannot write {self.path}: {_cause(error)}") from None
            finally:
                if draft.is_file():
                    self._check_room(opened)

    def _check_room(self, opened: BinaryIO) -> None:
        """libsndfile does not name a full disk, nor notice one while it ends a compressed file."""
        end = opened.seek(0, os.SEEK_END)
        try:
            opened.write(b"\0")
        except OSError as error:
            raise InputError(f"cannot write {self.path}: {error.strerror}") from None
        opened.truncate(end)

    def _unused_path(self) -> Path:
        spares = (
            self.path.with_stem(f"{self.path.stem}.recovered-{n}") for n in itertools.count(1)
        )
        return next(path for path in itertools.chain([self.path], spares) if not path.exists())


def _write_pipe(info: StreamInfo, blocks: Iterable[np.ndarray]) -> int:
    """libsndfile writes no WAV to a pipe. This is a float one of unstated length."""
    unknown, frame_bytes = 0xFFFFFFFF, 4 * info.channels
    layout = (3, info.channels, info.sample_rate, info.sample_rate * frame_bytes, frame_bytes, 32)
    out = sys.stdout.buffer
    out.write(struct.pack("<4sI8sI", b"RIFF", unknown, b"WAVEfmt ", 18))
    out.write(struct.pack("<HHIIHHH4sI", *layout, 0, b"data", unknown))
    frames = 0
    for block in blocks:
        out.write(block.astype("<f4").tobytes())
        out.flush()
        frames += len(block)
    return frames


def _handle(opened: BinaryIO) -> int | bytes | BinaryIO:
    """For libsndfile. Python opens the file, for its errors and for names that are not text."""
    if sys.platform == "win32":  # there it has its own C runtime, and so its own descriptors
        return b"-" if opened.name == "<stdin>" else opened
    return os.dup(opened.fileno())


def _columns(format: str | None, channels: int) -> list[int] | slice:
    return _OGG_COLUMNS.get(channels, slice(None)) if format == "OGG" else slice(None)


def _cause(error: soundfile.LibsndfileError) -> str:
    return error.error_string.removeprefix("Error : ").rstrip(".")
