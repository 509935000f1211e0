"""Random excerpts from folders of recordings, varied so that a model does not learn the files."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr

from streamcodec.codec.audio_files import open_audio
from streamcodec.codec.info import coding_rate_for
from streamcodec.errors import InputError

log = logging.getLogger(__name__)

# A short file is drawn as often as one of this length, so that words and drum hits are heard.
_MIN_WEIGHT_S = 2.0
_MAX_LEVEL = 1e6


@dataclass(frozen=True)
class Recording:
    path: Path
    frames: int
    sample_rate: int
    channels: int

    @property
    def seconds(self) -> float:
        return self.frames / self.sample_rate

    def read(self, start: int, frames: int) -> np.ndarray:
        """Its first two channels. Raises InputError."""
        with open_audio(self.path) as file:
            file.seek(start)
            audio = file.read(frames, "float32", always_2d=True)[:, :2]
        if not len(audio) or not np.abs(audio).max() < _MAX_LEVEL:
            raise InputError(f"{self.path} is cut short or damaged")
        return audio


def find_recordings(folder: Path) -> list[Recording]:
    """Every readable recording under `folder`, in a fixed order. Other files are logged."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    found = []
    for path in sorted(p for p in folder.rglob("*") if p.is_file()):
        try:
            with open_audio(path) as file:
                if not file.seekable():
                    raise InputError(f"{path} does not state its length")
                recording = Recording(path, file.frames, file.samplerate, file.channels)
            recording.read(0, 1)
            found.append(recording)
        except (InputError, OSError) as error:
            log.warning("skipping a file: %s", error)
    if not found:
        raise InputError(f"no recordings found in {folder}")
    return found


class Excerpts:
    """Draws audio from disk as it is needed, so the data may be larger than memory.

    At a `variety` of 1 it is changed as much as a model for any audio needs. At 0 it is as a stream
    would see it.
    """

    def __init__(
        self, recordings: Sequence[Recording], sample_rate: int = 48_000, variety: float = 1
    ) -> None:
        self.recordings = list(recordings)
        self.sample_rate = sample_rate
        self._variety = variety
        self._broken: set[Path] = set()
        weights = np.array([max(recording.seconds, _MIN_WEIGHT_S) for recording in recordings])
        self._cumulative = np.cumsum(weights / weights.sum())

    def varies(self, rng: np.random.Generator, chance: float) -> bool:
        """Whether to make a change that has this `chance` at full variety."""
        return rng.random() < chance * self._variety

    def draw(self, rng: np.random.Generator, frames: int) -> np.ndarray:
        """A stereo excerpt, float32 (frames, 2): sometimes a mix of two, or heard in a room."""
        audio = self._phrase(rng, frames)
        if self.varies(rng, 0.15):
            audio += self._phrase(rng, frames) * np.float32(rng.uniform(0.1, 1))
        if self.varies(rng, 0.3):
            audio = self._in_room(rng, audio)
        return audio

    def _phrase(self, rng: np.random.Generator, frames: int) -> np.ndarray:
        """Part of one file, continued by its neighbours: single words join into a phrase."""
        index = int(np.searchsorted(self._cumulative[:-1], rng.random()))
        # Another speed moves a lossy source's frame edges and low-pass.
        speed = rng.uniform(0.88, 1.15) if self.varies(rng, 1) else 1
        audio = np.zeros((frames, 2), np.float32)
        filled = 0
        while filled < frames:
            recording, index = self.recordings[index % len(self.recordings)], index + 1
            rate = recording.sample_rate
            ratio = (coding_rate_for(rate) if speed == 1 else self.sample_rate / speed) / rate
            wanted = int((frames - filled) / ratio) + 16
            start = int(rng.integers(max(recording.frames - wanted, 0) + 1))
            if (source := self._read(recording, start, wanted)) is not None:
                part = soxr.resample(source, rate, rate * ratio)[: frames - filled]
                audio[filled : filled + len(part)] = part
                filled += max(len(part), 1)
        return audio

    def _read(self, recording: Recording, start: int, frames: int) -> np.ndarray | None:
        """A file that turns out to be damaged is named once, and left out from then on."""
        if recording.path not in self._broken:
            try:
                return recording.read(start, frames)
            except (InputError, OSError) as error:
                log.warning("skipping a file: %s", error)
                self._broken.add(recording.path)
        if len(self._broken) == len(self.recordings):
            raise InputError("none of the recordings can be read to its end")
        return None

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
