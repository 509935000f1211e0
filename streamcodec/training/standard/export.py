"""Between model files and training: integer weights, and Huffman tables from counted symbols."""

from collections.abc import Iterable, Mapping

import numpy as np
import torch
from numba import njit

from streamcodec.entropy.huffman import code_lengths
from streamcodec.entropy.integers import CLASSES, HISTOGRAM_BINS, SHIFTS, design_tables
from streamcodec.models.base import Tensors
from streamcodec.models.standard.bitstream import class_of
from streamcodec.models.standard.fields import FIELD_SIZES, GAP
from streamcodec.models.standard.geometry import Geometry
from streamcodec.models.standard.network import EXACT, weight_shapes
from streamcodec.models.standard.tensors import TensorNetworks
from streamcodec.models.standard.weights import GRID, checked_weights, narrow_weights
from streamcodec.training.standard.batch import Batch
from streamcodec.training.standard.coding import code
from streamcodec.training.standard.likelihood import class_scales, lower_edge, survival

Tensor = torch.Tensor

_PRIOR_COUNT = 2000  # how many counted symbols the fitted distribution is worth


def imported(tensors: Tensors, geometry: Geometry) -> dict[str, Tensor]:
    """A model file's weights as training has them."""
    return {name: w - _rounding(name) for name, w in checked_weights(tensors, geometry).items()}


@torch.no_grad()
def exported(
    weights: Mapping[str, Tensor], geometry: Geometry, batches: Iterable[Batch]
) -> dict[str, Tensor]:
    tensors = {}
    for name in weight_shapes(geometry):
        weight = weights[name].cpu()
        units = ((weight + _rounding(name)) * GRID).round()
        if name in narrow_weights(geometry):
            tensors[name] = units.bfloat16().short()
        elif name.startswith(EXACT):
            tensors[name] = units.short() if name.endswith(".w") else units.int()
        else:
            tensors[name] = weight.half()
    checked_weights(tensors, geometry)
    tables = _tables(TensorNetworks(weights, geometry, exact=False), batches)
    return tensors | {f"tables.{name}": torch.from_numpy(table) for name, table in tables.items()}


def _rounding(name: str) -> float:
    """What a model file's weight has over training's: streams round down, and training does not."""
    return 0.5 * (name.startswith(EXACT) and name.endswith(".b"))


def _tables(networks: TensorNetworks, batches: Iterable[Batch]) -> dict[str, np.ndarray]:
    histograms = np.zeros((2, 2, CLASSES, HISTOGRAM_BINS))
    fields = (np.arange(FIELD_SIZES.max()) < FIELD_SIZES[:, None]).astype(np.int64)
    for batch in batches:
        for histogram, symbols in zip(histograms, code(networks, batch, 1e6).symbols, strict=True):
            counts, odd, scales = (x[symbols.sent].cpu().numpy() for x in symbols[:3])
            _count(histogram, counts.astype(np.int64), odd.astype(np.int64), scales)
        values = batch.segments.fields[batch.segments.twin < 0].flatten(0, 1).cpu().numpy()
        np.add.at(fields, (np.arange(len(fields)), values), 1)
    silent = FIELD_SIZES[GAP] - 1  # single channels were counted there; mono in a pair is rarer
    fields[GAP, silent] = fields[GAP, :silent].sum() // 8 + 1

    tables = {
        "hop": np.array(networks.geometry.hop, np.int32),
        "fields": np.stack([*map(code_lengths, fields)]),
    }
    for number, (name, quantisers) in enumerate((("envelope", 1), ("residual", 2))):
        fitted = _fitted_odds(networks.weights["encoder.shapes"][number].cpu())
        odds = (histograms[number] + _PRIOR_COUNT * fitted)[:quantisers]
        odds /= odds.sum(axis=2, keepdims=True)
        tables[f"{name}.lengths"], tables[f"{name}.hazards"] = design_tables(odds)
    return tables


@njit(cache=True)
def _count(histogram: np.ndarray, counts: np.ndarray, odd: np.ndarray, scales: np.ndarray) -> None:
    for i, scale in enumerate(scales):
        number = class_of(scale + 0.5)
        histogram[odd[i], number, min(counts[i] >> SHIFTS[number], HISTOGRAM_BINS - 1)] += 1


def _fitted_odds(shape: Tensor) -> np.ndarray:
    counts = torch.from_numpy(np.arange(HISTOGRAM_BINS) << SHIFTS[:, None]).double()
    edges = lower_edge(counts, torch.arange(2.0)[:, None, None], shape)
    return -np.diff(survival(edges, class_scales(shape), shape).numpy(), append=0) + 1e-12
