"""Reading audio files through soundfile. The path "-" is a pipe."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile

from streamcodec.codec import sndfile
from streamcodec.errors import InputError

PIPE = Path("-")

# libsndfile fails on the others, or worse: RF64 comes out as noise and CAF as nothing.
_PIPE_FORMATS = "WAV", "WAVEX", "W64", "AIFF", "AU", "OGG", "MP3"
_PIPE_ADVICE = "give it as a file, or pipe it as plain WAV, AIFF, AU or Ogg"
_CONVERSION = "`ffmpeg -i FILE -f au -c:a pcm_f32be - | streamcodec encode - OUT.stc`"
_UNSTATED_FRAMES = (1 << 63) - 1
# What may follow a file's audio: a little padding, or tags.
_PADDING_BYTES = 2048
_CHUNK, _TAG = re.compile(rb"\A\0?(ID3|TAG|[\w ]{4})"), re.compile(rb"APETAGEX|LYRICSBEGIN")


class AudioInput(soundfile.SoundFile):
    """A file to read. `next_block` takes it from start to end."""

    def __init__(self, opened: BinaryIO, label: str) -> None:
        self._opened, self._label, self._piped = opened, label, not opened.seekable()
        super().__init__(sndfile.handle(opened))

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
        if self.channels <= 2:  # no copy is needed
            return block
        return block[:, sndfile.columns(self.format, self.channels)]

    def _audio_is_left(self) -> bool:
        """libsndfile stops without a word at a header's length, or at its own guess of an MP3's."""
        if self.format == "OGG":  # the last page may rightly hold more than is played
            return b"OggS" in self._opened.read(1 << 20)
        tags = _TAG if self.format in ("MP3", "FLAC") else _CHUNK
        while rest := self._opened.read(1 << 20):
            if len(rest.strip(b"\0")) > _PADDING_BYTES:
                tagged = tags.search(rest)
                while tagged and self._opened.read(1 << 20):
                    pass  # or the pipe's writer would fail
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
            cause = sndfile.cause(error)
            raise InputError(f"cannot read {label} as audio ({cause}): {advice}") from None


def format_of(path: Path) -> str | None:
    """The audio format that a file's extension names."""
    extension = "AIFF" if path.suffix.lower() == ".aif" else path.suffix[1:].upper()
    return extension if extension in soundfile.available_formats() else None
