"""Random excerpts from folders of recordings, varied so that a model does not learn the files."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr

from streamcodec.errors import InputError

log = logging.getLogger(__name__)

# A short file is drawn as often as one of this length, so that words and drum hits are heard.
_MIN_WEIGHT_S = 2.0


@dataclass(frozen=True)
class Recording:
    path: Path
    frames: int
    sample_rate: int


def find_recordings(folder: Path) -> list[Recording]:
    """Every readable recording under `folder`, in a fixed order. Other files are logged."""
    found = []
    for path in sorted(p for p in folder.rglob("*") if p.is_file()):
        try:
            info = soundfile.info(path)
        except soundfile.LibsndfileError as error:
            log.warning("skipping %s: %s", path, error.error_string)
            continue
        if info.frames > 0:
            found.append(Recording(path, info.frames, info.samplerate))
    if not found:
        raise InputError(f"no recordings found in {folder}")
    return found


class Excerpts:
    """Draws audio from disk as it is needed, so the data may be larger than memory."""

    def __init__(self, recordings: Sequence[Recording], sample_rate: int = 48_000) -> None:
        self.recordings = list(recordings)
        self.sample_rate = sample_rate
        weights = np.array([max(r.frames / r.sample_rate, _MIN_WEIGHT_S) for r in recordings])
        self._cumulative = np.cumsum(weights / weights.sum())

    def draw(self, rng: np.random.Generator, frames: int) -> np.ndarray:
        """A stereo excerpt, float32 (frames, 2): sometimes a mix of two, or heard in a room."""
        audio = self._phrase(rng, frames)
        if rng.random() < 0.15:
            audio += self._phrase(rng, frames) * np.float32(rng.uniform(0.1, 1))
        if rng.random() < 0.3:
            audio = self._in_room(rng, audio)
        return audio

    def _phrase(self, rng: np.random.Generator, frames: int) -> np.ndarray:
        """Part of one file, continued by its neighbours: single words join into a phrase."""
        index = int(np.searchsorted(self._cumulative[:-1], rng.random()))
        speed = rng.uniform(0.88, 1.15)  # moves a lossy source's frame edges and low-pass
        audio = np.zeros((frames, 2), np.float32)
        filled = 0
        while filled < frames:
            recording = self.recordings[index % len(self.recordings)]
            rate = recording.sample_rate * speed
            wanted = int((frames - filled) * rate / self.sample_rate) + 16
            start = int(rng.integers(max(recording.frames - wanted, 0) + 1))
            source, _ = soundfile.read(recording.path, wanted, start, None, "float32", True)
            part = soxr.resample(np.nan_to_num(source[:, :2]), rate, self.sample_rate)
            part = part[: frames - filled]
            audio[filled : filled + len(part)] = part
            filled += max(len(part), 1)
            index += 1
        return audio

    def _in_room(self, rng: np.random.Generator, audio: np.ndarray) -> np.ndarray:
        """Adds an exponentially decaying reverberation and coloured background noise."""
        seconds = np.arange(len(audio))[:, None] / self.sample_rate
        tail = rng.standard_normal(audio.shape) * 10 ** (-3 * seconds / rng.uniform(0.1, 0.8))
        tail *= rng.uniform(0, 0.5) / np.linalg.norm(tail, axis=0)
        size = 1 << (2 * len(audio) - 1).bit_length()
        spectrum = np.fft.rfft(audio, size, axis=0) * (1 + np.fft.rfft(tail, size, axis=0))
        colour = (np.arange(len(spectrum)) / size + 0.002) ** -rng.uniform(0, 1)
        noise = rng.standard_normal((len(spectrum), 4)).view(np.complex128) * colour[:, None]
        level = audio.std() * 10 ** (rng.uniform(-65, -25) / 20)
        spectrum += noise * (level * np.sqrt(size) / noise.std())
        return np.fft.irfft(spectrum, size, axis=0)[: len(audio)].astype(np.float32)
