"""Trained parameters to a model file: integer weights, and Huffman tables from counted symbols."""

from collections.abc import Mapping

import numpy as np
import torch

from streamcodec.entropy.huffman import code_lengths
from streamcodec.entropy.integers import CLASSES, HISTOGRAM_BINS, SHIFTS, UNIT_CLASS, design_tables
from streamcodec.models.standard.bitstream import FIELD_SIZES, classes_of
from streamcodec.models.standard.context import OCTAVE
from streamcodec.models.standard.geometry import geometry_of
from streamcodec.models.standard.inference import GRID, checked_weights
from streamcodec.models.standard.network import EXACT, weight_shapes
from streamcodec.models.standard.syntax import header_fields
from streamcodec.training.standard.likelihood import survival
from streamcodec.training.standard.objective import code
from streamcodec.training.standard.parameters import weights_of
from streamcodec.training.standard.recipes import Recipe
from streamcodec.training.standard.segments import ClipPool
from streamcodec.training.standard.step import draw_batch

Tensor = torch.Tensor

_PRIOR_COUNT = 2000  # how many counted symbols the fitted distribution is worth


@torch.no_grad()
def export(parameters: Mapping[str, Tensor], pool: ClipPool, recipe: Recipe) -> dict[str, Tensor]:
    geometry, weights = geometry_of(recipe.hop), weights_of(parameters)
    tensors = {name: _stored(name, weights[name].cpu()) for name in weight_shapes(geometry)}
    checked_weights(tensors, geometry)

    rng = np.random.default_rng(recipe.seed)
    histograms = np.zeros((2, CLASSES, HISTOGRAM_BINS))
    fields = {name: np.ones(size, np.int64) for name, size in FIELD_SIZES.items()}
    for _ in range(recipe.table_batches):
        drawn = draw_batch(weights, pool, recipe, geometry, rng, daring=1)
        symbols = code(weights, drawn.batch, slope=1e6).symbols
        for histogram, (magnitudes, scales) in zip(histograms, symbols, strict=True):
            classes = classes_of(scales.cpu().numpy().ravel() + 0.5)
            bins = magnitudes.long().cpu().numpy().ravel() >> SHIFTS[classes]
            np.add.at(histogram, (classes, bins.clip(max=HISTOGRAM_BINS - 1)), 1)
        for header in (
            hop.header for segment in drawn.segments[: -recipe.twins] for hop in segment.hops
        ):
            for name, value in header_fields(header).items():
                fields[name][value] += name != "gap" or header.angles is not None
    fields["gap"][-1] = (
        fields["gap"].sum() // 8
    )  # mono in a stereo file: common, but not trained on

    tables = {name: code_lengths(counts) for name, counts in fields.items()}
    tables["hop"] = np.array(recipe.hop, np.int32)
    for name, counts, shape in zip(
        ("envelope", "residual"), histograms, weights["shape"], strict=True
    ):
        odds = counts + _PRIOR_COUNT * _fitted_odds(shape.cpu())
        odds /= odds.sum(axis=1, keepdims=True)
        tables[f"{name}.lengths"], tables[f"{name}.hazards"] = design_tables(odds)
    return tensors | {f"tables.{name}": torch.from_numpy(table) for name, table in tables.items()}


def _stored(name: str, weight: Tensor) -> Tensor:
    if not name.startswith(EXACT):
        return weight.half()
    if name.endswith(".b"):
        weight = weight + 0.5  # streams round down; training did not round
    units = (weight * GRID).round()
    if not name.endswith(".w"):
        return units.int()
    return (units if name == "inverse.0.w" else units.bfloat16()).short()


def _fitted_odds(shape: Tensor) -> np.ndarray:
    log_scales = (torch.arange(CLASSES)[:, None] + 0.5 - UNIT_CLASS) * OCTAVE / 4
    edges = torch.from_numpy(np.arange(HISTOGRAM_BINS) << SHIFTS[:, None]) - 0.5
    above = survival(edges.double(), log_scales, shape).numpy()
    return -np.diff(above, append=0, axis=1) + 1e-12
