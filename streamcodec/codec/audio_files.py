"""Reading and writing audio files through soundfile. The path "-" is a pipe."""

import itertools
import os
import struct
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
import soundfile

from streamcodec.atomic import replacing
from streamcodec.codec.info import StreamInfo
from streamcodec.errors import InputError, StreamcodecError

PIPE = Path("-")
_RIFF_MAX_BYTES = (1 << 32) - (1 << 20)


@contextmanager
def open_audio(path: Path) -> Iterator[soundfile.SoundFile]:
    """Opens a file to read. What libsndfile cannot read, now or in the block, is an InputError."""
    try:  # Python opens it, for its errors and for names that are not text
        with (
            nullcontext(sys.stdin) if path == PIPE else path.open("rb") as opened,
            soundfile.SoundFile(os.dup(opened.fileno())) as file,
        ):
            yield file
    except soundfile.LibsndfileError as error:
        raise InputError(f"cannot read {path} as audio: {error.error_string}") from None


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

        If they end in a StreamcodecError, the audio so far is kept and the error goes on to say
        where: an incomplete result never replaces an existing file.
        """
        if self.path == PIPE:
            return _write_pipe(info, blocks)
        frames = 0
        with replacing(self.path) as draft:
            try:
                with soundfile.SoundFile(
                    draft, "w", info.sample_rate, info.channels, self._subtype, format=self._format
                ) as file:
                    for block in blocks:
                        self._check_size(draft)
                        file.write(block)
                        frames += len(block)
            except soundfile.LibsndfileError as error:
                raise InputError(f"cannot write {self.path}: {error.error_string}") from None
            except StreamcodecError as error:
                if not frames:
                    raise
                kept = draft.replace(self._unused_path()) if draft != self.path else draft
                raise type(error)(f"{error}; the intact audio is in {kept}") from None
        return frames

    def _check_size(self, draft: Path) -> None:
        if self._format in ("WAV", "WAVEX", "AIFF") and draft.stat().st_size > _RIFF_MAX_BYTES:
            raise InputError(f"{self._format} files end at 4 GB: write .flac or .rf64")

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
