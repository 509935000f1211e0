"""The part of a recording that is compared."""

import logging
from pathlib import Path

import numpy as np
import soxr

from streamcodec.codec.audio_files import open_audio
from streamcodec.codec.samples import checked_audio
from streamcodec.errors import InputError
from streamcodec.measure import RATE
from streamcodec.measure.quality import MAX_CLIP_S, MIN_CLIP_S

log = logging.getLogger(__name__)

_MAX_START_S = 1e6
_SKIP_FRAMES = 1 << 16


def read_excerpt(path: Path, start_s: float, seconds: float) -> np.ndarray:
    """(frames, channels) at 48 kHz. The rest of the file is not read."""
    if not MIN_CLIP_S <= seconds <= MAX_CLIP_S:
        raise InputError(f"an excerpt lasts {MIN_CLIP_S} to {MAX_CLIP_S} s, not {seconds:g}")
    if not 0 <= start_s <= _MAX_START_S:
        raise InputError(f"an excerpt starts at 0 to {_MAX_START_S:.0f} s, not {start_s:g}")
    with open_audio(path) as file:
        rate = file.samplerate
        if file.channels > 2:
            raise InputError(f"{path} has {file.channels} channels, and MP3 takes only 1 or 2")
        skip = min(round(start_s * rate), file.frames)
        if file.seekable():
            file.seek(skip)
        else:
            while skip and (read := len(file.read(min(skip, _SKIP_FRAMES)))):
                skip -= read
        audio = checked_audio(file.read(round(seconds * rate), "float32", True), file.channels)
        goes_on = len(file.read(1))
    if len(audio) < MIN_CLIP_S * rate:
        raise InputError(f"{path} has less than {MIN_CLIP_S} s of audio from {start_s:g} s on")
    if not audio.any():
        raise InputError(f"{path} is silent from {start_s:g} to {start_s + len(audio) / rate:g} s")
    if goes_on:
        log.info("comparing %g s from %g s on; see --start and --seconds", seconds, start_s)
    return soxr.resample(audio, rate, RATE, "VHQ") if rate != RATE else audio
