"""Yan's experiments: small networks for each variation, and the shipped ones for the rest."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from tqdm import tqdm

from streamcodec.errors import InputError
from streamcodec.measure import RATE
from streamcodec.measure.peers import PEERS, peer_round_trip
from streamcodec.measure.quality import find_clips, load_clip
from streamcodec.measure.roundtrip import round_trip
from streamcodec.measure.snr import mean_snr_db
from streamcodec.models.thesis.network import FRAME, HOP
from streamcodec.training.data import Excerpts
from streamcodec.training.experiments.codec import VariantCodec
from streamcodec.training.experiments.figures import Figures, high_share_db, measure
from streamcodec.training.experiments.variants import BASELINE, NO_RESIDUAL, SWAPS, VARIANTS, Size
from streamcodec.training.thesis.recipes import RECIPES

_MP3_KBPS = 320


@dataclass(frozen=True)
class Outcome:
    figures: np.ndarray
    """(seeds, figures): each a mean over the clips."""
    example: np.ndarray
    """One clip as the first seed decodes it."""


def load_clips(folder: Path, seconds: float) -> dict[str, np.ndarray]:
    """The middle of each recording as mono, by name, from the sparsest to the densest."""
    clips = {}
    for path in find_clips(folder):
        audio = load_clip(path).mean(axis=1, keepdims=True)
        start = max(len(audio) - round(seconds * RATE), 0) // 2
        middle = audio[start:][: round(seconds * RATE)]
        if np.isnan(mean_snr_db(middle, middle)):
            raise InputError(f"the middle {seconds:g} s of {path} are silent")
        clips[str(path.relative_to(folder))] = middle
    return dict(sorted(clips.items(), key=lambda clip: high_share_db(clip[1])))


def try_variants(
    excerpts: Excerpts, clips: list[np.ndarray], example: np.ndarray, size: Size
) -> dict[str, Outcome]:
    """Every variant sees the same audio and the same seeds, so runs can be compared in pairs."""
    rng = np.random.default_rng(0)
    draws = [excerpts.draw(rng, 2 * FRAME) for _ in range(size.frames // 2)]
    audio = np.concatenate(draws).mean(axis=1).reshape(-1, FRAME)
    figures, examples = defaultdict(list), {}

    def record(name: str, codec: VariantCodec) -> None:
        figures[name].append(_mean_figures(codec, clips))
        if name not in examples:
            examples[name] = codec.round_trip(example).audio

    runs = list(product(range(size.seeds), VARIANTS.items()))
    for seed, (name, variant) in tqdm(runs, unit="network"):
        codec = VariantCodec(variant, size, seed)
        codec.train_stage(audio)
        if name == BASELINE:
            record(NO_RESIDUAL, codec)
        codec.train_stage(audio)
        record(name, codec)
    names = dict.fromkeys((BASELINE, *figures))
    return {name: Outcome(np.array(figures[name]), examples[name]) for name in names}


def try_swaps(clips: list[np.ndarray]) -> dict[str, Figures]:
    """Variations around the full-size networks of `thesis-high`, which are not trained again."""
    table = {}
    for name in SWAPS:
        codec = VariantCodec(VARIANTS[name], Size(), seed=0)
        codec.borrow_stage("thesis-high")
        if name == BASELINE:
            table[NO_RESIDUAL] = _mean_figures(codec, clips)
        codec.borrow_stage("thesis-high")
        table[name] = _mean_figures(codec, clips)
    return {BASELINE: table[BASELINE], **table}


def try_shipped(clips: list[np.ndarray]) -> dict[str, Figures]:
    """The full-size models and MP3, on the first and last third of `clips`: sparse and dense."""
    third = max(len(clips) // 3, 1)
    table = {}
    for kind, group in (("sparse", clips[:third]), ("dense", clips[-third:])):
        results = {model: [round_trip(clip, RATE, model) for clip in group] for model in RECIPES}
        results["MP3"] = [peer_round_trip(PEERS["mp3"], clip, _MP3_KBPS) for clip in group]
        for codec, trips in results.items():
            rows = [measure(clip, trip, HOP) for clip, trip in zip(group, trips, strict=True)]
            table[f"{kind}, {codec}"] = Figures(*np.mean(rows, axis=0))
    return table


def _mean_figures(codec: VariantCodec, clips: list[np.ndarray]) -> Figures:
    rows = [measure(clip, codec.round_trip(clip), codec.hop) for clip in clips]
    return Figures(*np.mean(rows, axis=0))
