"""The table in docs/thesis-models.md: python bench/thesis_table.py FOLDER"""

import sys
from pathlib import Path

import numpy as np
import soundfile

from streamcodec.measure.roundtrip import round_trip
from streamcodec.measure.snr import mean_snr_db

MODELS = ("thesis-low", "thesis-high")


def print_row(label, figures):
    print(f"| {label} | " + " | ".join(f"{figure:.1f}" for figure in figures) + " |")


print("| Clip | " + " | ".join(f"`{model}` kb/s | Ratio | SNR dB" for model in MODELS) + " |")
print("|---" * (1 + 3 * len(MODELS)) + "|")
rows = []
for path in sorted(Path(sys.argv[1]).glob("*.flac")):
    audio, rate = soundfile.read(path, dtype="float32", always_2d=True)
    row = []
    for model in MODELS:
        result = round_trip(audio, rate, model)
        pcm_kbps = rate * audio.shape[1] * 16 / 1000
        row += [result.kbps, pcm_kbps / result.kbps, mean_snr_db(audio, result.audio)]
    rows.append(row)
    print_row(path.stem, row)
print_row("**Mean**", np.mean(rows, axis=0))
