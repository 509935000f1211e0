"""What each network of a standard model saves: python bench/ablations.py FOLDER [MODEL]

One network at a time gives way to a plain rule, with nothing retrained. The figure is that codec's
bits over the whole model's at an equal score, so above 1 the network earns its place.
"""

import sys
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import numpy as np
from streamcodec.models.standard.inference import HopNetworks

from streamcodec.measure.quality import find_clips, load_clip
from streamcodec.measure.ratio import bit_ratio, geometric_mean
from streamcodec.measure.roundtrip import round_trip
from streamcodec.measure.scores import SCORES
from streamcodec.models.standard.context import OCTAVE

MODEL = sys.argv[2] if len(sys.argv) > 2 else "standard"
SHOWN = ("zimtohrli", "visqol")
predict_latents = HopNetworks.predict_latents


def prior_without_context(self, number, summary, each, known):
    """It still knows the header, but nothing of the latents sent before."""
    return predict_latents(self, number, summary, each, 0 * known)


def one_tiling(self, features, left):
    costs = np.ones((len(self.geometry.tilings), len(self.geometry.overlaps)))
    costs[len(costs) // 2, len(costs) // 2] = 0
    return costs


def plain_reconstruction(self, seen):
    level = np.exp2(np.minimum(seen[:, 0] / OCTAVE, -2))
    return np.zeros_like(level), level


RULES = {
    "Residual: the envelope's level alone": {
        "predict_residual": lambda self, n, seen: seen[:, 0].copy()
    },
    "Prior: without its second pass": {"predict_latents": prior_without_context},
    "Rounding: a fixed dead zone": {"predict_rounding": lambda self, seen: np.full(len(seen), 0.1)},
    "Decoder: noise at the envelope's level": {"predict_reconstruction": plain_reconstruction},
    "Blocks: always the middle choice": {"predict_block_costs": one_tiling},
}


def curves(audio, rates):
    results = [round_trip(audio, 48_000, MODEL, 1000 * kbps * audio.shape[1]) for kbps in rates]
    return [[(r.kbps, SCORES[score](audio, r.audio)) for r in results] for score in SHOWN]


clips = [load_clip(path) for path in find_clips(Path(sys.argv[1]))]
whole = [curves(audio, (12, 16, 24, 34, 48, 64)) for audio in clips]
print("| In place of a network | Zimtohrli | ViSQOL |\n|---|---|---|")
for label, rules in RULES.items():
    with ExitStack() as stack:
        for name, rule in rules.items():
            stack.enter_context(mock.patch.object(HopNetworks, name, rule))
        ratios = [map(bit_ratio, curves(a, (24, 48)), w) for a, w in zip(clips, whole, strict=True)]
    means = (geometric_mean(column) for column in zip(*ratios, strict=True))
    print(f"| {label} | " + " | ".join(f"{mean:.2f}" for mean in means) + " |", flush=True)
