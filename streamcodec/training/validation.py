"""The files that a run does not train on, and the clips of them that it is judged by."""

import hashlib
import logging
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soxr

from streamcodec.codec.info import coding_rate_for
from streamcodec.errors import InputError
from streamcodec.measure.verdict import Clip
from streamcodec.training.data import Recording

log = logging.getLogger(__name__)

_SHARE = 0.1
_MOST_FILES = 24
_SECONDS = 48
_LONGEST_CLIP_S, _SHORTEST_CLIP_S = 8, 1


def held_out(
    recordings: Sequence[Recording], folder: Path
) -> tuple[list[Recording], list[Recording]]:
    """Those to train on, and the rest. One recording in several formats stays on one side."""

    def lot(recording: Recording) -> bytes:
        return hashlib.sha256(bytes(recording.path.relative_to(folder).with_suffix(""))).digest()

    lots = sorted({*map(lot, recordings)})
    if len(lots) < 2:
        raise InputError(f"{folder} has one recording; a second is needed to judge the result by")
    kept = set(lots[: min(math.ceil(_SHARE * len(lots)), _MOST_FILES)])
    return [r for r in recordings if lot(r) not in kept], [r for r in recordings if lot(r) in kept]


def validation_clips(recordings: Sequence[Recording]) -> list[Clip]:
    """The middle of each, at the rate that it would be coded at. Very short ones are repeated."""
    clips, seconds = [], min(_SECONDS / len(recordings), _LONGEST_CLIP_S)
    for recording in recordings:
        frames, rate = (
            round(seconds * recording.sample_rate),
            coding_rate_for(recording.sample_rate),
        )
        try:
            audio = recording.read(max(recording.frames - frames, 0) // 2, frames)
        except InputError as error:
            log.warning("skipping a file: %s", error)
            continue
        if audio.any():
            audio = soxr.resample(audio / max(np.abs(audio).max(), 1), recording.sample_rate, rate)
            missing = max(_SHORTEST_CLIP_S * rate - len(audio), 0)
            clips.append(Clip(np.pad(audio, ((0, missing), (0, 0)), "wrap"), rate))
    if not clips:
        names = ", ".join(str(recording.path) for recording in recordings[:3])
        raise InputError(f"the files held out to judge the result by are silent or broken: {names}")
    return clips
