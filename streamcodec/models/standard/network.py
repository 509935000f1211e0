"""The networks, written once for training and for streaming.

Activations count sixteenths and stop at 255. The layers named in EXACT stand between bytes and
symbols: when streaming, they have integer activations and weights on a grid, so their float32
sums are exact in any order, on any machine. The others may round as they like.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import ModuleType
from typing import NamedTuple

from streamcodec.entropy.integers import CLASSES, HISTOGRAM_BINS
from streamcodec.models.standard.analysis import BAND_FEATURES
from streamcodec.models.standard.blocks import feature_count
from streamcodec.models.standard.context import (
    CELL_INPUTS,
    CELL_OUTPUTS,
    COUPLING,
    GATE,
    LIMIT,
    OCTAVE,
)
from streamcodec.models.standard.geometry import BANDS, PASSES, Array, Geometry
from streamcodec.models.standard.header import (
    CHANGES,
    CONDITIONS,
    FIRST,
    GAP,
    QUALITIES,
    QUALITY,
    QUIET,
    Rows,
)
from streamcodec.models.standard.synthesis import NOISE_FRAMES

EXACT = ("inverse", "prior", "residual")
RATE_KNOTS = 7
MAX_LATENT = 1023
LATENT_SCALE = 4
"""A latent is its prior's mean, in quarters, plus a whole count."""
STACK_DEPTH = 3
PRIOR_OUTPUTS = 4
_REFERENCE_LATENTS = 40


class Activation(NamedTuple):
    low: float
    high: float
    whole: bool
    """Whether streams round it down."""


LINEAR = Activation(-math.inf, math.inf, False)
RELU = Activation(0.0, math.inf, False)
UNSIGNED = Activation(0.0, float(LIMIT), True)
SIGNED = Activation(-float(LIMIT), float(LIMIT), True)
_GAP = Activation(-math.inf, 4.0 * OCTAVE, False)
_SMALL = Activation(0.0, 4.0 * LATENT_SCALE, False)


class Layer(NamedTuple):
    inputs: int
    outputs: int
    by_split: bool = False
    taps: int = 0
    """If above 0, it is a convolution over so many bands, which also sees the row's conditions."""


class References(NamedTuple):
    """What the envelope's prior knows before any of a row's own latents."""

    summary: Array
    latents: Array
    """(rows, 2, latents), of which the network says how much each mean takes."""
    scales: Array


def layers_of(geometry: Geometry) -> dict[str, Layer]:
    cells, first, latents = geometry.cells_per_band, geometry.first_latents, geometry.latents
    sketch = cells + 1  # a band's levels, and its likeness to the other channel
    narrow, wide = (64, 96) if geometry.hop == 1024 else (48, 64)
    summary = CONDITIONS + CHANGES + 2 * _REFERENCE_LATENTS
    layers = {
        "encoder.0": Layer(2 * sketch, narrow, by_split=True, taps=3),
        "encoder.1": Layer(narrow, narrow, taps=3),
        "encoder.2": Layer(narrow, narrow, taps=3),
        "encoder.3": Layer(narrow, sketch, by_split=True, taps=1),
        "encoder.4": Layer(BANDS * sketch, latents, by_split=True),
        "inverse.0": Layer(latents, BANDS * sketch, by_split=True),
        "inverse.1": Layer(2 * sketch, wide, by_split=True, taps=3),
        "inverse.2": Layer(wide, wide, taps=3),
        "inverse.3": Layer(wide, wide, taps=3),
        "inverse.4": Layer(wide + 2 * sketch, cells * CELL_OUTPUTS, by_split=True, taps=1),
        "decoder.0": Layer(CELL_INPUTS + geometry.reaches["decoder"].context.shape[2], 48),
        "decoder.1": Layer(48, 16),
        "decoder.2": Layer(16, 2),
        "blocks.0": Layer(feature_count(geometry), 128),
        "blocks.1": Layer(128, 64),
        "blocks.2": Layer(64, len(geometry.splits) + len(geometry.overlaps)),
        "rate.0": Layer(BAND_FEATURES * BANDS + CONDITIONS - QUIET, 96),
        "rate.1": Layer(96, RATE_KNOTS),
    }
    for number, (known, count) in enumerate(((0, first), (first, latents - first))):
        layers[f"prior.{number}.0"] = Layer(summary + known, 96, by_split=True)
        layers[f"prior.{number}.1"] = Layer(96, 80)
        layers[f"prior.{number}.2"] = Layer(80, PRIOR_OUTPUTS * count, by_split=True)
    for number in range(PASSES):
        context = geometry.reaches[f"residual.{number}"].context.shape[2]
        layers[f"residual.{number}.0"] = Layer(CELL_INPUTS + context, 80 if number else 48)
        layers[f"residual.{number}.1"] = Layer(80 if number else 48, 32)
        layers[f"residual.{number}.2"] = Layer(32, 1)
    return layers


def weight_shapes(geometry: Geometry) -> dict[str, tuple[int, ...]]:
    """Every tensor of a model but its tables. A layer's first axis is the split, or of length 1."""
    splits = len(geometry.splits)
    shapes: dict[str, tuple[int, ...]] = {
        "decoder.noise": (2, NOISE_FRAMES),
        "encoder.floor": (3, BANDS, 1),
        "encoder.gain": (splits, QUALITIES, geometry.latents),
        "encoder.costs": (CLASSES, 2, HISTOGRAM_BINS),
        "encoder.shapes": (2, 5),  # of the distributions that training fitted
        "inverse.gain": (splits, QUALITIES, geometry.latents),
        "blocks.together": (len(geometry.overlaps), splits, len(geometry.overlaps)),
        "prior.each": (2, geometry.latents),
    }
    for name, (inputs, outputs, by_split, taps) in layers_of(geometry).items():
        versions = splits if by_split else 1
        shapes[f"{name}.w"] = versions, taps * inputs + CONDITIONS if taps else inputs, outputs
        shapes[f"{name}.b"] = versions, BANDS if taps else 1, outputs
    return shapes


class Networks(ABC):
    """Arrays are those of `xp`, which is numpy or torch, and have a row for each of `rows`."""

    xp: ModuleType

    def __init__(self, weights: Mapping[str, Array], geometry: Geometry) -> None:
        self.weights = weights
        self.geometry = geometry

    @abstractmethod
    def layer(self, name: str, x: Array, rows: Rows | None, activation: Activation) -> Array:
        """Only layers by split, and convolutions, need `rows`."""

    @abstractmethod
    def activate(self, x: Array, activation: Activation) -> Array: ...

    @abstractmethod
    def gain(self, name: str, rows: Rows) -> Array:
        """Each row's entry in a table by split and quality."""

    @abstractmethod
    def with_partners(self, x: Array, rows: Rows) -> Array:
        """Each band followed by the other channel's, or by zeros."""

    @abstractmethod
    def stack(
        self,
        name: str,
        cells: Array,
        planes: Array,
        opened: Array,
        split: Array,
        hidden: Activation,
    ) -> Array:
        """(outputs, rows, members) of a network that sees one coefficient's cell and context.

        The cell's level is added to the first output. Only the `opened` coefficients' count.
        """

    def sketch(self, energies: Array, features: Array, rows: Rows) -> Array:
        """(rows, bands, cells a band + 1). Levels stand on a floor that sinks as quality rises."""
        base, by_quality, by_quiet = self.weights["encoder.floor"]
        conditions = rows.conditions[:, :, None, None]
        quiet = conditions[:, QUIET] + conditions[:, GAP] * (conditions[:, GAP] > 0)
        floor = self.xp.exp2(base + by_quality * conditions[:, QUALITY] + by_quiet * quiet)
        levels = self.xp.log2(energies.reshape(len(energies), BANDS, -1) + floor) * (OCTAVE / 2)
        return self.xp.concatenate((levels, features[:, -1, :, None]), 2)

    def encode(self, energies: Array, features: Array, rows: Rows) -> Array:
        """The CAE: (rows, latents) values for the SBA."""
        sketch = self.sketch(energies, features, rows)
        x = self.layer("encoder.0", self.with_partners(sketch, rows), rows, RELU)
        x = self.layer("encoder.2", self.layer("encoder.1", x, rows, RELU), rows, RELU) + x
        x = (sketch + self.layer("encoder.3", x, rows, LINEAR)).reshape(len(x), -1)
        return self.layer("encoder.4", x, rows, LINEAR) * self.gain("encoder.gain", rows)

    def envelope(self, latents: Array, rows: Rows) -> Array:
        """The inverse CAE: (rows, cells, CELL_OUTPUTS). Streams run its first layer in float64."""
        xp, count, per_band = self.xp, len(latents), self.geometry.cells_per_band
        x = self.layer("inverse.0", latents * self.gain("inverse.gain", rows), rows, SIGNED)
        sketches = self.with_partners(x.reshape(count, BANDS, -1), rows)
        x = self.layer("inverse.1", sketches, rows, UNSIGNED)
        deep = self.layer("inverse.3", self.layer("inverse.2", x, rows, UNSIGNED), rows, UNSIGNED)
        x = xp.concatenate((self.activate(x + deep, UNSIGNED), sketches), 2)
        cells = self.layer("inverse.4", x, rows, SIGNED).reshape(count, -1, CELL_OUTPUTS)
        # The coupling is said as a correlation. It is the one output that need not be exact.
        gap = (sketches[..., :per_band] - sketches[..., per_band + 1 : -1]).reshape(count, -1, 1)
        ratio = xp.exp2(self.activate(gap, _GAP) / OCTAVE - 6)
        return xp.concatenate((cells[..., :COUPLING], cells[..., COUPLING:] * ratio), 2)

    def gates(self, cells: Array) -> Array:
        """(rows, bands). Below zero a band is shut: it is not coded, and noise stands in for it."""
        return cells[..., GATE].reshape(len(cells), BANDS, -1).sum(2)

    def opened(self, gates: Array, rows: Rows) -> Array:
        """(rows, bands). A second channel leans on the first, so it opens that one's too."""
        own = (gates >= 0) & (rows.gain > 0)[:, None]
        return own | (own[rows.partner] & (rows.conditions[:, FIRST, None] > 0))

    def references(self, others: Array, rows: Rows) -> References:
        """`others` is (rows, 2, latents): the previous hop's and the first channel's, or zeros."""
        others = self.activate(others * LATENT_SCALE, SIGNED)
        leading = others[..., :_REFERENCE_LATENTS].reshape(len(others), -1)
        sizes = self.activate(abs(others), _SMALL) * self.weights["prior.each"]
        summary = self.xp.concatenate((rows.conditions, rows.changes, leading), 1)
        return References(summary, others / 64, sizes[:, 0] + sizes[:, 1])

    def prior(self, known: Array, references: References, rows: Rows) -> tuple[Array, Array]:
        """For the next pass after the `known` latents: their means in quarters, and log scales."""
        x, number, own = references.summary, 0, slice(self.geometry.first_latents)
        if known.shape[1]:
            x = self.xp.concatenate((x, self.activate(known * LATENT_SCALE, SIGNED)), 1)
            number, own = 1, slice(known.shape[1], None)
        for depth, activation in enumerate((UNSIGNED, UNSIGNED, SIGNED)):
            x = self.layer(f"prior.{number}.{depth}", x, rows, activation)
        x = x.reshape(len(x), PRIOR_OUTPUTS, -1)
        leaning = x[:, 2:] * references.latents[..., own]
        return x[:, 0] + leaning[:, 0] + leaning[:, 1], x[:, 1] + references.scales[:, own]

    def residual(
        self, number: int, cells: Array, planes: Array, opened: Array, split: Array
    ) -> Array:
        """(rows, members): the log scale, in steps, of each coefficient of pass `number`."""
        return self.stack(f"residual.{number}", cells, planes, opened, split, UNSIGNED)[0]

    def reconstruct(
        self, cells: Array, planes: Array, opened: Array, split: Array, halves: Array, fill: Array
    ) -> Array:
        """(rows, hop) in steps: each value at its expected place, and scaled `fill` for zeros."""
        xp = self.xp
        noise, shift = self.stack("decoder", cells, planes, opened, split, RELU)
        noise = 0.7 + 0.7 * xp.tanh(noise / 46 - 0.7)
        return xp.where(
            halves == 0, noise * fill, halves / 2 + xp.sign(halves) * xp.tanh(shift / 32)
        )

    def block_costs(self, features: Array, left: Array) -> Array:
        """(groups, splits, right overlaps): each choice's cost in bits and error, in per cent."""
        x = self.layer("blocks.1", self.layer("blocks.0", features, None, RELU), None, RELU)
        x, splits = self.layer("blocks.2", x, None, LINEAR), len(self.geometry.splits)
        return x[:, :splits, None] + x[:, None, splits:] + self.weights["blocks.together"][left]

    def rate_knots(self, features: Array, rows: Rows) -> Array:
        """log2 of a row's bits at evenly spaced qualities, for rate control."""
        x = self.xp.concatenate(
            (features.reshape(len(features), -1), rows.conditions[:, QUIET:]), 1
        )
        return self.layer("rate.1", self.layer("rate.0", x, None, RELU), None, LINEAR) / OCTAVE
