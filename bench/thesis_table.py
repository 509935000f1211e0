"""The tables in docs/thesis-models.md: python bench/thesis_table.py FOLDER"""

import sys
from pathlib import Path
from unittest import mock

import numpy as np
import soundfile
import torch

from streamcodec.measure.roundtrip import round_trip
from streamcodec.measure.snr import mean_snr_db
from streamcodec.models.thesis import model as streaming
from streamcodec.models.thesis.network import sample
from streamcodec.training.thesis.recipes import RECIPES

MODELS = ("thesis-low", "thesis-high")


def figures(path, model):
    audio, rate = soundfile.read(path, dtype="float32", always_2d=True)
    result = round_trip(audio, rate, model)
    pcm_kbps = rate * audio.shape[1] * 16 / 1000
    return [result.kbps, pcm_kbps / result.kbps, mean_snr_db(audio, result.audio)]


def sampled(logits):
    """Dither and seeded Bernoulli draws, at the slope on which training ends."""
    recipe = RECIPES["thesis-low"]
    return sample(logits.T, recipe.slope_growth**recipe.epochs, generator).T.contiguous().round()


def print_row(label, row):
    print(f"| {label} | " + " | ".join(f"{figure:.1f}" for figure in row) + " |", flush=True)


paths = sorted(Path(sys.argv[1]).glob("*.flac"))
print("| Clip | " + " | ".join(f"`{model}` kb/s | Ratio | SNR dB" for model in MODELS) + " |")
print("|---" * (1 + 3 * len(MODELS)) + "|")
rows = [[figure for model in MODELS for figure in figures(path, model)] for path in paths]
for path, row in zip(paths, rows, strict=True):
    print_row(path.stem, row)
print_row("**Mean**", np.mean(rows, axis=0))
generator = torch.Generator().manual_seed(0)
with mock.patch.object(streaming, "threshold", sampled):
    print_row("Mean, sampled", np.mean([figures(path, MODELS[0]) for path in paths], axis=0))
