"""The CAE against a scalar-coded envelope: python bench/scalar_envelope.py DATA CLIPS WORK [STEPS]

Two models are trained from nothing, alike but for the envelope's encoder. In the scalar one each
latent is one band's mean level in one block. Its steps and entropy model are still learned.
"""

import sys
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import torch

from streamcodec.measure.quality import find_clips, load_clip
from streamcodec.measure.ratio import bit_ratio, geometric_mean
from streamcodec.measure.roundtrip import round_trip
from streamcodec.measure.scores import SCORES
from streamcodec.training.data import Excerpts, find_recordings
from streamcodec.training.standard import parameters, train
from streamcodec.training.standard.recipes import RECIPES

data, clips, work = map(Path, sys.argv[1:4])
steps = int(sys.argv[4]) if len(sys.argv) > 4 else 1000
recipe = replace(RECIPES["standard"], steps=steps, table_batches=40)
usual_share = train._share


def scalar_basis(centred, geometry, split):
    """Orthonormal means over the cells of a band and block, at most four blocks a band."""
    tiling, cells = geometry.tilings[split], np.arange(geometry.cells)
    blocks = tiling.stride[geometry.band_edges[cells // 8]]
    _, group = np.unique(cells // 8 * 8 + cells % blocks * 4 // blocks, return_inverse=True)
    spread = np.linspace(0, group.max(), geometry.first_latents).round().astype(int)
    order = [*spread, *np.setdiff1d(np.arange(geometry.latents), spread)]  # a sketch goes first
    vectors = torch.nn.functional.normalize(torch.tensor(group[:, None] == order).float(), dim=0)
    return (centred @ vectors).var(0), vectors


def without_a_learned_encoder(name, values):
    frozen = name.removeprefix("shared.") in ("encoder.2.w", "encoder.3.w")
    return 0 if frozen else usual_share(name, values)


def trained(name):
    if not (path := work / f"{name}.safetensors").exists():
        train.train_standard(Excerpts(find_recordings(data)), recipe, path)
    return path


def curves(audio, model, rates):
    results = [round_trip(audio, 48_000, model, 1000 * kbps * audio.shape[1]) for kbps in rates]
    return [[(r.kbps, SCORES[s](audio, r.audio)) for r in results] for s in ("zimtohrli", "visqol")]


cae = trained("cae")
with (
    mock.patch.object(parameters, "_basis", scalar_basis),
    mock.patch.object(train, "_share", without_a_learned_encoder),
):
    scalar = trained("scalar")
ratios = [
    map(bit_ratio, curves(audio, scalar, (24, 48)), curves(audio, cae, (14, 22, 34, 52)))
    for audio in map(load_clip, find_clips(clips))
]
zimtohrli, visqol = (geometric_mean(column) for column in zip(*ratios, strict=True))
print(
    f"The scalar envelope needs {zimtohrli:.2f} times the bits by Zimtohrli, {visqol:.2f} by ViSQOL"
)
