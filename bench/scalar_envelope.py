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
from curves import curves

from streamcodec.measure.quality import find_clips, load_clip
from streamcodec.measure.ratio import bit_ratio, geometric_mean
from streamcodec.models.compute import choose_device
from streamcodec.training.data import Excerpts, find_recordings
from streamcodec.training.standard import start, train
from streamcodec.training.standard.recipes import RECIPES

usual_group = train.optimiser_group


def scalar_basis(centred, geometry, split):
    """Orthonormal means over the cells of a band and block, at most four blocks a band."""
    cells, count = np.arange(geometry.cells), geometry.latents - geometry.first_latents
    blocks = geometry.stride[split, geometry.band_edges[cells // 8]]
    _, group = np.unique(cells // 8 * 8 + cells % blocks * 4 // blocks, return_inverse=True)
    spread = np.linspace(0, group.max(), geometry.first_latents).round().astype(int)
    order = [*spread, *np.setdiff1d(np.arange(count), spread)]  # a sketch goes first
    vectors = torch.nn.functional.normalize(torch.tensor(group[:, None] == order).float(), dim=0)
    return (centred @ vectors).var(0), vectors


def without_a_learned_encoder(name, parameters):
    frozen = name.removeprefix("shared.") in ("encoder.3.w", "encoder.4.w")
    return usual_group(name, parameters) | ({"share": 0} if frozen else {})


def trained(data, path, steps):
    recipe, device = replace(RECIPES["standard"], steps=steps), choose_device("auto")
    if not path.exists():
        train.train_standard(Excerpts(find_recordings(data)), recipe.on(device), path, device)
    return path


if __name__ == "__main__":
    data, clips, work = map(Path, sys.argv[1:4])
    steps = int(sys.argv[4]) if len(sys.argv) > 4 else 1000
    cae = trained(data, work / "cae.safetensors", steps)
    with (
        mock.patch.object(start, "level_basis", scalar_basis),
        mock.patch.object(train, "optimiser_group", without_a_learned_encoder),
    ):
        scalar = trained(data, work / "scalar.safetensors", steps)
    ratios = [
        map(bit_ratio, curves(audio, scalar, (24, 48)), curves(audio, cae, (14, 22, 34, 52)))
        for audio in map(load_clip, find_clips(clips))
    ]
    zimtohrli, visqol = (geometric_mean(column) for column in zip(*ratios, strict=True))
    print(f"The scalar envelope's bits: {zimtohrli:.2f} times by Zimtohrli, {visqol:.2f} by ViSQOL")
