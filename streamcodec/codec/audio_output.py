"""Writing audio files through soundfile. The path "-" is a pipe."""

import itertools
import os
import struct
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile

from streamcodec.atomic import replacing
from streamcodec.codec import sndfile
from streamcodec.codec.audio_files import PIPE, format_of
from streamcodec.codec.info import StreamInfo
from streamcodec.errors import InputError, StreamcodecError

_WRITE_FRAMES = 1 << 13  # libvorbis copies a whole write to the stack
_RIFF_MAX_BYTES = (1 << 32) - (1 << 20)
_UNBOUNDED_SUBTYPES = "FLOAT", "DOUBLE", "VORBIS", "OPUS", "MPEG_LAYER_III"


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
        columns = np.argsort(sndfile.columns(self._format, info.channels))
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
                    sndfile.handle(opened), "w", *layout, format=self._format
                ) as file:
                    yield write
            except soundfile.LibsndfileError as error:
                raise InputError(f"cannot write {self.path}: {sndfile.cause(error)}") from None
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
