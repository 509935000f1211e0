"""Training examples: a few hops of audio at a time."""

from collections import deque
from dataclasses import dataclass

import numpy as np
import soxr

from streamcodec.errors import InputError
from streamcodec.models.standard.analysis import follow_loudness
from streamcodec.models.standard.blocks import sound_features
from streamcodec.models.standard.geometry import Geometry
from streamcodec.training.data import Excerpts

SEGMENT_FRAMES = 6144
MARGIN_FRAMES = 1024
"""Untouched audio on either side, so that the hearing model's windows cover the coded part."""
CLIPS_PER_EXCERPT = 8
_POOL_CLIPS = 3000


@dataclass(frozen=True)
class Clip:
    audio: np.ndarray
    """(channels, frames). The first hop's own samples follow the margin."""
    loudness: float
    features: np.ndarray
    """For choosing blocks: of the hop before the first, and of each one after it."""


def frames_of(audio: np.ndarray, hop: int) -> np.ndarray:
    """(..., channels, samples) with margins -> (hops, ..., channels, 2 * hop)."""
    inner = audio[..., MARGIN_FRAMES - hop // 2 : hop // 2 - MARGIN_FRAMES]
    windows = np.lib.stride_tricks.sliding_window_view(inner, 2 * hop, axis=-1)[..., ::hop, :]
    return np.moveaxis(windows, -2, 0).copy()


class ClipPool:
    """Recent clips, mono and stereo. Reading them is slow, so each is used a few times."""

    def __init__(self, excerpts: Excerpts, geometry: Geometry, rng: np.random.Generator) -> None:
        self._excerpts = excerpts
        self._geometry = geometry
        self._rng = rng
        self._pools = {channels: deque[Clip](maxlen=_POOL_CLIPS) for channels in (1, 2)}

    def refresh(self, excerpts: int) -> None:
        for _ in range(excerpts):
            channels = 1 + int(self._rng.random() < 0.45)
            self._pools[channels].extend(self._clips(self._audio(channels)))

    def draw(self, channels: int, count: int) -> list[Clip]:
        pool = self._pools[channels]
        for _ in range(1000):
            if pool:
                return [pool[n] for n in self._rng.integers(len(pool), size=count)]
            pool.extend(self._clips(self._audio(channels)))
        raise InputError("the recordings are silent")

    def _audio(self, channels: int) -> np.ndarray:
        rng = self._rng
        frames = CLIPS_PER_EXCERPT * SEGMENT_FRAMES + 2 * MARGIN_FRAMES + self._geometry.hop
        synthetic = self._excerpts.varies(rng, 0.05)
        audio = _test_signal(rng, frames) if synthetic else self._excerpts.draw(rng, frames)
        if self._excerpts.varies(rng, 0.3):  # brighter or duller
            audio[1:] += np.float32(rng.uniform(-0.95, 0.9)) * audio[:-1]
        if self._excerpts.varies(rng, 0.07):  # recorded at a lower rate
            rate, lower = self._excerpts.sample_rate, rng.choice([8000, 11_025, 16_000, 22_050])
            audio = soxr.resample(soxr.resample(audio, rate, lower), lower, rate)
            audio = np.pad(audio, ((0, 16), (0, 0)))[:frames]
        if channels == 1:
            return audio[:, :1] if rng.random() < 0.5 else audio.mean(axis=1, keepdims=True)
        if self._excerpts.varies(rng, 0.12) or np.array_equal(*audio.T):
            # One source in one place, and a little of something else.
            audio[:, 1] = np.roll(audio[:, 1], 9000) * 10 ** rng.uniform(-3, -0.3)
            turn = rng.uniform(-0.4, 2)
            cos, sin = np.cos(turn), np.sin(turn)
            audio = audio @ np.array([[cos, sin], [-sin, cos]], np.float32)
        elif self._excerpts.varies(rng, 0.12):  # mixed, swapped or out of phase
            audio = audio @ rng.standard_normal((2, 2)).astype(np.float32)
        return audio

    def _clips(self, audio: np.ndarray) -> list[Clip]:
        rng, geometry = self._rng, self._geometry
        hop = geometry.hop
        rows = np.ascontiguousarray(audio.T) * np.float32(
            rng.uniform(0.05, 0.1) / (audio.std() + 1e-9)
        )
        rows += rng.standard_normal(rows.shape, np.float32) * np.float32(1e-6)
        if len(rows) == 2 and np.linalg.cond(np.cov(rows)) > 1e6:
            return []  # one channel in disguise
        frames, loudness = (
            frames_of(rows, hop),
            np.array([[rows.std() * 2 ** rng.uniform(0, 1.5), 0]]),
        )
        levels = np.empty(len(frames))
        for number in range(len(frames)):
            follow_loudness(frames[number : number + 1], loudness, hop / self._excerpts.sample_rate)
            levels[number] = loudness[0, 0]
        features = sound_features(frames, levels, geometry)
        hops = SEGMENT_FRAMES // hop
        clips = [
            Clip(
                rows[:, first * hop : (first + hops) * hop + 2 * MARGIN_FRAMES],
                levels[first + hops - 1],
                features[first - 1 : first + hops],
            )
            for first in range(1, len(levels) - hops + 1, hops)
        ]
        return [clip for clip in clips if clip.audio.std() > 1e-4 * clip.loudness]


def _test_signal(rng: np.random.Generator, frames: int) -> np.ndarray:
    """Tones, sweeps, clicks and noise, which recordings lack and people try first."""
    time = np.arange(frames)[:, None]
    glide = time + rng.choice([0, 1]) * rng.uniform(-0.3, 0.3) * time**2 / frames
    pitches = 0.45 * rng.random(2) ** 2.5 + 3e-4
    if rng.random() < 0.3:  # such as 12 kHz, which every hop sees in the same phase
        pitches = np.ceil(pitches * 128) / 128
    tone, other = (np.sin(2 * np.pi * pitch * glide + rng.uniform(0, 2, 2)) for pitch in pitches)
    noise = rng.standard_normal((frames, 2))
    clicks = noise * (time % rng.integers(200, 20_000) < rng.integers(1, 100))
    kinds = tone, tone, tone, tone + other, np.sign(tone), noise, clicks
    return kinds[rng.integers(len(kinds))].astype(np.float32)
