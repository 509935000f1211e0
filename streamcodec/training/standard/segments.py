"""Training examples: a few hops of audio with the streaming front end's analysis of them."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from streamcodec.models.standard.analysis import Analysed, Analyser
from streamcodec.models.standard.geometry import Geometry
from streamcodec.training.data import Excerpts

SEGMENT_FRAMES = 6144
MARGIN_FRAMES = 1024
"""Untouched audio on either side, so that the hearing model's windows cover the coded part."""
_SEGMENTS_PER_EXCERPT = 8
_POOL_SEGMENTS = 8000


@dataclass(frozen=True)
class Segment:
    audio: np.ndarray
    """(channels, frames), divided by `loudness`. The first hop's own samples follow the margin."""
    loudness: float
    hops: list[Analysed]


class SegmentPool:
    """Recent segments, mono and stereo. Analysis is slow, so each is used a few times."""

    def __init__(self, excerpts: Excerpts, geometry: Geometry, rng: np.random.Generator) -> None:
        self._excerpts = excerpts
        self._geometry = geometry
        self._rng = rng
        self._pools = {channels: deque[Segment](maxlen=_POOL_SEGMENTS) for channels in (1, 2)}

    def refresh(self, excerpts: int) -> None:
        for _ in range(excerpts):
            channels = 1 + int(self._rng.random() < 0.45)
            self._pools[channels].extend(self._segments(self._audio(channels)))

    def draw(self, channels: int, count: int) -> list[Segment]:
        pool = self._pools[channels]
        for _ in range(1000):
            if pool:
                return [pool[n] for n in self._rng.integers(len(pool), size=count)]
            pool.extend(self._segments(self._audio(channels)))
        raise ValueError("the recordings are silent")

    def _audio(self, channels: int) -> np.ndarray:
        rng = self._rng
        frames = _SEGMENTS_PER_EXCERPT * SEGMENT_FRAMES + 2 * MARGIN_FRAMES
        synthetic = rng.random() < 0.03
        audio = _test_signal(rng, frames) if synthetic else self._excerpts.draw(rng, frames)
        if rng.random() < 0.3:  # brighter or duller
            audio[1:] += np.float32(rng.uniform(-0.95, 0.9)) * audio[:-1]
        if channels == 1:
            return audio[:, :1] if rng.random() < 0.5 else audio.mean(axis=1, keepdims=True)
        if rng.random() < 0.15:  # panned, swapped or out of phase
            audio = audio @ rng.standard_normal((2, 2)).astype(np.float32)
        return audio

    def _segments(self, audio: np.ndarray) -> list[Segment]:
        rng, geometry = self._rng, self._geometry
        hop, channels = geometry.hop, audio.shape[1]
        audio = audio * np.float32(rng.uniform(0.05, 0.1) / (audio.std() + 1e-9))
        audio += rng.standard_normal(audio.shape, np.float32) * np.float32(1e-6)
        analyser = Analyser(geometry, self._excerpts.sample_rate, channels)
        analyser.loudness = float(audio.std()) * 2 ** rng.uniform(0, 1.5)
        bias = rng.normal(0, 0.02, (len(geometry.tilings), len(geometry.overlaps)))
        segments = []
        for start in range(0, _SEGMENTS_PER_EXCERPT * SEGMENT_FRAMES, SEGMENT_FRAMES):
            firsts = range(start + MARGIN_FRAMES - hop // 2, start + MARGIN_FRAMES + SEGMENT_FRAMES - hop // 2, hop)
            hops = [analyser.analyse(audio[at : at + 2 * hop], bias)[0] for at in firsts]
            if all(len(analysed.header.gains) == channels for analysed in hops):
                part = audio[start : start + SEGMENT_FRAMES + 2 * MARGIN_FRAMES].T
                segments.append(Segment(part / np.float32(analyser.loudness), analyser.loudness, hops))
        return segments


def _test_signal(rng: np.random.Generator, frames: int) -> np.ndarray:
    """Tones, sweeps, clicks and noise, which recordings lack and people try first."""
    time = np.arange(frames)[:, None]
    cycles = 10 ** rng.uniform(-3, -0.5) * (time + rng.choice([0, 1]) * rng.uniform(-0.3, 0.3) * time**2 / frames)
    tone = np.sin(2 * np.pi * cycles + rng.uniform(0, 2, 2))
    noise = rng.standard_normal((frames, 2))
    clicks = noise * (time % rng.integers(200, 20_000) < rng.integers(1, 100))
    return (tone, tone, np.sign(tone), noise, clicks)[rng.integers(5)].astype(np.float32)
