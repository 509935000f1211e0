"""What reading and writing must both know of libsndfile."""

import os
import sys
from typing import BinaryIO

import soundfile

_OGG_COLUMNS = {
    3: [0, 2, 1],
    5: [0, 2, 1, 3, 4],
    6: [0, 2, 1, 5, 3, 4],
    7: [0, 2, 1, 6, 5, 3, 4],
    8: [0, 2, 1, 7, 5, 6, 3, 4],
}


def handle(opened: BinaryIO) -> int | bytes | BinaryIO:
    """What to give it. Python opens the file, for its errors and for names that are not text."""
    if sys.platform == "win32":  # there it has its own C runtime, and so its own descriptors
        return b"-" if opened.name == "<stdin>" else opened
    return os.dup(opened.fileno())


def columns(format: str | None, channels: int) -> list[int]:
    """Where a file holds each of WAV's channels. libsndfile leaves them as they are."""
    plain = list(range(channels))
    return _OGG_COLUMNS.get(channels, plain) if format == "OGG" else plain


def cause(error: soundfile.LibsndfileError) -> str:
    return error.error_string.removeprefix("Error : ").rstrip(".")
