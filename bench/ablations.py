"""What each network of a standard model saves: python bench/ablations.py FOLDER [MODEL]

One network at a time gives way to a plain rule, with nothing retrained. The figure is that codec's
bits over the whole model's at an equal score, so above 1 the network earns its place.
"""

import sys
from pathlib import Path
from unittest import mock

import numpy as np
from curves import curves

from streamcodec.measure.quality import find_clips, load_clip
from streamcodec.measure.ratio import bit_ratio, geometric_mean
from streamcodec.models.standard.compiled import CompiledNetworks
from streamcodec.models.standard.context import LEVEL, OCTAVE

MODEL = sys.argv[2] if len(sys.argv) > 2 else "standard"
prior = CompiledNetworks.prior


def levels(networks, cells, split):
    return np.take_along_axis(cells[..., LEVEL], networks.geometry.cell[split], axis=1)


def level_alone(self, number, cells, planes, opened, split):
    members = self.geometry.reaches[f"residual.{number}"].members[split]
    return np.take_along_axis(levels(self, cells, split), members, axis=1)


def prior_without_context(self, known, references, rows):
    """It still knows the header, but nothing of the latents sent before."""
    return prior(self, 0 * known, references, rows)


def plain_reconstruction(self, cells, planes, opened, split, halves, fill):
    noise = np.exp2(np.minimum(levels(self, cells, split) / OCTAVE, -2))
    return np.where(halves == 0, noise * fill, halves / 2)


def one_tiling(self, features, left):
    costs = np.ones((len(left), len(self.geometry.splits), len(self.geometry.overlaps)))
    costs[:, costs.shape[1] // 2, costs.shape[1] // 2] = 0
    return costs


RULES = {
    "Residual: the envelope's level alone": ("residual", level_alone),
    "Prior: without its second pass": ("prior", prior_without_context),
    "Decoder: no shift, and noise at the envelope's level": ("reconstruct", plain_reconstruction),
    "Blocks: always the middle choice": ("block_costs", one_tiling),
}

clips = [load_clip(path) for path in find_clips(Path(sys.argv[1]))]
whole = [curves(audio, MODEL, (14, 22, 34, 52)) for audio in clips]
print("| In place of a network | Zimtohrli | ViSQOL |\n|---|---|---|")
for label, rule in RULES.items():
    with mock.patch.object(CompiledNetworks, *rule):
        ratios = [
            map(bit_ratio, curves(audio, MODEL, (24, 48)), own)
            for audio, own in zip(clips, whole, strict=True)
        ]
    means = (geometric_mean(column) for column in zip(*ratios, strict=True))
    print(f"| {label} | " + " | ".join(f"{mean:.2f}" for mean in means) + " |", flush=True)
