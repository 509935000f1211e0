"""Rate and quality curves of a model and its peers over a folder of clips, and their bit ratios."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import soxr

from streamcodec.codec.audio_files import format_of, open_audio
from streamcodec.errors import InputError
from streamcodec.measure import RATE
from streamcodec.measure.peers import PEERS, peer_round_trip
from streamcodec.measure.ratio import Point, bit_ratio, geometric_mean
from streamcodec.measure.roundtrip import RoundTrip, round_trip
from streamcodec.measure.scores import SCORES
from streamcodec.models.catalogue import ModelSource, load_model

log = logging.getLogger(__name__)

MIN_CLIP_S, MAX_CLIP_S = 1, 20  # Zimtohrli's time grows with the square of a clip's length
# By hop: the Opus mode to compare with, and our kb/s for each channel.
_SETUPS = {1024: ("opus", (16, 24, 32, 48, 64)), 256: ("opus-lowdelay", (48, 64, 96))}


@dataclass(frozen=True)
class ClipResult:
    name: str
    channels: int
    reference: str
    curves: dict[str, dict[str, list[Point]]]
    """By codec, then by score."""

    def ratio(self, codec: str, score: str) -> float:
        return bit_ratio(self.curves[codec][score], self.curves[self.reference][score])


def find_clips(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    clips = [p for p in sorted(folder.rglob("*")) if format_of(p) and not p.name.startswith(".")]
    if not clips:
        raise InputError(f"no audio files in {folder}")
    return clips


def measure_clips(
    paths: Sequence[Path],
    model: ModelSource,
    device: str,
    scores: Sequence[str],
    others: Sequence[str],
) -> Iterator[ClipResult]:
    """`others` are "chained" and names of peers. Clips that cannot be scored are logged."""
    loaded = load_model(model, device)
    reference, rates = _SETUPS[loaded.hop]
    for path in paths:
        try:
            audio = load_clip(path)
        except InputError as error:
            log.warning("skipping a clip: %s", error)
            continue
        channels = audio.shape[1]
        bitrates = [1000 * channels * kbps for kbps in rates] if loaded.least_bitrate(1) else [None]
        ours = partial(round_trip, audio, RATE, model, device=device)
        runs: dict[str, list[Callable[[], RoundTrip]]] = {
            "live": [partial(ours, b) for b in bitrates]
        }
        for name in (reference, *others):
            if name == "chained":
                runs[name] = [partial(ours, b, chained=True) for b in bitrates]
            else:
                runs[name] = [
                    partial(peer_round_trip, PEERS[name], audio, k) for k in PEERS[name].kbps
                ]
        wanted = [score for score in scores if score != "mid-side" or channels == 2]
        curves = {codec: _curves(audio, sweep, wanted) for codec, sweep in runs.items()}
        yield ClipResult(path.stem, channels, reference, curves)


def load_clip(path: Path) -> np.ndarray:
    """The first MAX_CLIP_S seconds, at 48 kHz."""
    with open_audio(path) as file:
        audio, rate = file.read(MAX_CLIP_S * file.samplerate, "float32", True), file.samplerate
    if audio.shape[1] > 2 or len(audio) < MIN_CLIP_S * rate or not 0 < np.abs(audio).max() <= 2:
        raise InputError(f"{path} is not {MIN_CLIP_S} s or more of mono or stereo sound")
    return soxr.resample(audio, rate, RATE, "VHQ") if rate != RATE else audio


def ratio_table(results: Sequence[ClipResult]) -> list[dict[str, Any]]:
    """A row for each codec, layout and score: the geometric mean of the clips, and the worst."""
    ratios: dict[tuple[str, int, str], dict[str, float]] = defaultdict(dict)
    for number, clip in enumerate(results):
        for codec, curves in clip.curves.items():
            for score in curves if codec != clip.reference else ():
                if not np.isnan(ratio := clip.ratio(codec, score)):
                    ratios[codec, clip.channels, score][f"{number} {clip.name}"] = ratio
    return [
        {
            "codec": codec,
            "layout": "mono" if channels == 1 else "stereo",
            "score": score,
            "ratio": geometric_mean(clips.values()),
            "worst": max(clips.values()),
            "worst_clip": max(clips, key=clips.__getitem__).partition(" ")[2],
        }
        for (codec, channels, score), clips in sorted(ratios.items())
    ]


def _curves(
    audio: np.ndarray, sweep: Sequence[Callable[[], RoundTrip]], scores: Sequence[str]
) -> dict[str, list[Point]]:
    curves: dict[str, list[Point]] = {score: [] for score in scores}
    for run in sweep:
        result = run()
        for score in scores:
            curves[score].append((result.kbps, SCORES[score](audio, result.audio)))
    return curves
