"""From sound to the scaled dB spectrogram that Kaardal's autoencoder sees, and back."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.fft
import scipy.signal
import soxr

from streamcodec.codec.audio_files import open_audio
from streamcodec.dsp.framing import add_all, all_frames
from streamcodec.measure.snr import decibels
from streamcodec.training.data import find_recordings

RATE = 44_100
HOP = RATE // 100
_WINDOW = scipy.signal.get_window("hamming", 2 * HOP).astype(np.float32)  # 20 ms
_FFT = 4096
_FLOOR_DB = -60  # about 107 dB below a full-scale sine: digital silence has no level
_LEAST_SHARE_S = 10


def join_recordings(folder: Path, seconds: float) -> np.ndarray:
    """Up to `seconds` of mono audio: the starts of the folder's files, in a fixed shuffle."""
    recordings = find_recordings(folder)
    parts, left = [], round(seconds * RATE)
    share_s = max(seconds / len(recordings), _LEAST_SHARE_S)
    for index in np.random.default_rng(0).permutation(len(recordings)):
        with open_audio(recordings[index].path) as file:
            audio = file.read(round(share_s * file.samplerate), "float32", True).mean(axis=1)
            parts.append(soxr.resample(np.nan_to_num(audio), file.samplerate, RATE)[:left])
        left -= len(parts[-1])
        if not left:
            break
    return np.concatenate(parts)


@dataclass(frozen=True)
class Analysis:
    """The defaults give Kaardal's 72 rows, from 120 Hz to 1.7 kHz, and a column every 10 ms."""

    first_bin: int = 11
    rows: int = 72
    bins_per_row: int = 2
    frames_per_column: int = 1

    @property
    def band_hz(self) -> tuple[float, float]:
        return self._band.start * RATE / _FFT, self._band.stop * RATE / _FFT

    @property
    def _band(self) -> slice:
        return slice(self.first_bin, self.first_bin + self.rows * self.bins_per_row)

    def spectrum(self, audio: np.ndarray) -> np.ndarray:
        """Mono samples -> the complex (bins, frames) of the band."""
        frames = all_frames(audio, HOP)
        spectra = (scipy.fft.rfft(frame * _WINDOW, _FFT) for frame in frames)
        bins = self.rows * self.bins_per_row
        return np.fromiter((s[self._band] for s in spectra), (np.complex64, bins)).T

    def levels(self, spectrum: np.ndarray) -> np.ndarray:
        """The downsampled (rows, columns) in dB. Frames that fill no column are dropped."""
        columns = spectrum.shape[1] // self.frames_per_column
        whole = decibels(np.abs(spectrum[:, : columns * self.frames_per_column]) ** 2)
        cells = whole.reshape(self.rows, self.bins_per_row, columns, self.frames_per_column)
        return cells.clip(_FLOOR_DB).mean(axis=(1, 3))

    def with_levels(self, spectrum: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """The phase of `spectrum` under the magnitudes that `levels` give, as far as they go."""
        fine = levels.repeat(self.bins_per_row, axis=0).repeat(self.frames_per_column, axis=1)
        return 10 ** (fine / 20) * np.exp(1j * np.angle(spectrum[:, : fine.shape[1]]))

    def sound(self, spectrum: np.ndarray) -> np.ndarray:
        """The inverse of `spectrum`, lined up with its input. It is silent outside the band."""
        whole = np.pad(spectrum.T, ((0, 0), (self.first_bin, 0)))
        frames = scipy.fft.irfft(whole, _FFT)[:, : len(_WINDOW)] / (2 * _WINDOW.mean())
        return add_all(frames)[HOP:]


@dataclass(frozen=True)
class Scaling:
    """Gives each row of the levels that it was fitted to a mean of zero and a variance of one."""

    mean_db: np.ndarray
    deviation_db: np.ndarray

    @classmethod
    def fitted(cls, levels: np.ndarray) -> "Scaling":
        return cls(levels.mean(1, keepdims=True), levels.std(1, keepdims=True).clip(1e-3))

    def apply(self, levels: np.ndarray) -> np.ndarray:
        return (levels - self.mean_db) / self.deviation_db

    def undo(self, scaled: np.ndarray) -> np.ndarray:
        return scaled * self.deviation_db + self.mean_db
