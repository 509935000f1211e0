"""The networks, written once for training and for streaming.

Activations count sixteenths and stop at 255. The layers named in EXACT stand between bytes and
symbols: when streaming, they have integer activations and weights on a grid, so their float32
sums are exact in any order, on any machine. The others may round as they like.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import ModuleType
from typing import Any, NamedTuple

from streamcodec.models.standard.blocks import feature_count
from streamcodec.models.standard.context import (
    CELL_OUTPUTS,
    CHANGES,
    LATENT_SCALE,
    LIMIT,
    OCTAVE,
    REFERENCE_LATENTS,
)
from streamcodec.models.standard.geometry import BANDS, PASSES, Geometry
from streamcodec.models.standard.header import CONDITIONS, QUALITIES
from streamcodec.models.standard.synthesis import NOISE_FRAMES

EXACT = ("inverse", "prior", "residual")
RATE_KNOTS = 7
MAX_LATENT = 4095
NEVER_SENT = 0.25
"""In steps: `rounding` cannot lift a smaller coefficient above zero."""
Array = Any


class Activation(NamedTuple):
    low: float
    high: float
    whole: bool
    """Whether streams round it down."""


LINEAR = Activation(-math.inf, math.inf, False)
RELU = Activation(0.0, math.inf, False)
UNSIGNED = Activation(0.0, float(LIMIT), True)
SIGNED = Activation(-float(LIMIT), float(LIMIT), True)
_USUAL_NOISE = Activation(-math.inf, -1.5 * OCTAVE, False)
_NOISE = Activation(-math.inf, 0.5 * OCTAVE, False)
STACKS = {"rounding": 2, "decoder": 3} | {f"residual.{number}": 3 for number in range(PASSES)}
"""The networks that see a coefficient at a time, and how many layers each has."""


def layer_shapes(geometry: Geometry) -> dict[str, tuple[int, int, bool, bool]]:
    """Each layer's inputs and outputs, whether it differs by split, and its bias by band."""
    cells, first, rest = geometry.cells_per_band, geometry.first_latents, geometry.latents
    tiling = geometry.tilings[0]
    summary = CONDITIONS + CHANGES + 2 * REFERENCE_LATENTS
    context = CELL_OUTPUTS + tiling.context.shape[2]
    around = CELL_OUTPUTS + 2 + tiling.around.shape[1]
    width = 96 if geometry.hop == 1024 else 48
    shapes = {
        "encoder.0": (6 * cells + CONDITIONS, width * 2 // 3, True, True),
        "encoder.1": (2 * width, width * 2 // 3, False, False),
        "encoder.2": (width * 2 // 3, cells, True, True),
        "encoder.3": (geometry.cells, geometry.latents, True, False),
        "inverse.0": (geometry.latents, geometry.cells, True, False),
        "inverse.1": (6 * cells + CONDITIONS, width, True, True),
        "inverse.2": (3 * width, width, False, True),
        "inverse.3": (width + cells + CONDITIONS, cells * CELL_OUTPUTS, True, True),
        "prior.0.0": (summary, 64, True, False),
        "prior.0.1": (64, 2 * first, True, False),
        "prior.1.0": (summary + first, 96, True, False),
        "prior.1.1": (96, 2 * (rest - first), True, False),
        "rounding.0": (around, 24, False, False),
        "rounding.1": (24, 1, False, False),
        "decoder.0": (around, 32, False, False),
        "decoder.1": (32, 16, False, False),
        "decoder.2": (16, 2, False, False),
        "blocks.0": (feature_count(geometry), 48, False, False),
        "blocks.1": (48, len(geometry.tilings) + len(geometry.overlaps), False, False),
        "rate.0": (2 * BANDS + CONDITIONS, 64, False, False),
        "rate.1": (64, RATE_KNOTS, False, False),
    }
    for number in range(PASSES):
        shapes[f"residual.{number}.0"] = (context, 56, False, False)
        shapes[f"residual.{number}.1"] = (56, 24, False, False)
        shapes[f"residual.{number}.2"] = (24, 1, False, False)
    return shapes


def weight_shapes(geometry: Geometry) -> dict[str, tuple[int, ...]]:
    """Every tensor that `Networks` needs. Those that differ by split have that axis first."""
    splits = len(geometry.tilings)
    shapes: dict[str, tuple[int, ...]] = {
        "decoder.noise": (2, NOISE_FRAMES),
        "encoder.floor": (3, BANDS, 1),
        "encoder.gain": (splits, QUALITIES, geometry.latents),
        "inverse.gain": (splits, QUALITIES, geometry.latents),
        "blocks.together": (len(geometry.overlaps), splits, len(geometry.overlaps)),
        "prior.each": (splits, 4, geometry.latents),
    }
    for name, (inputs, outputs, by_split, by_band) in layer_shapes(geometry).items():
        shapes[f"{name}.w"] = (splits,) * by_split + (inputs, outputs)
        shapes[f"{name}.b"] = (splits,) * by_split + (BANDS,) * by_band + (outputs,)
    return shapes


class Networks(ABC):
    """Rows are channel-hops. Arrays are those of `xp`, which is numpy or torch."""

    xp: ModuleType

    def __init__(self, weights: Mapping[str, Array], geometry: Geometry) -> None:
        self.weights = weights
        self.geometry = geometry

    @abstractmethod
    def layer(self, name: str, x: Array, activation: Activation = LINEAR) -> Array:
        """A dense layer along the last axis, with the weights of each row's split."""

    @abstractmethod
    def activate(self, x: Array, activation: Activation) -> Array: ...

    @abstractmethod
    def lookup(self, name: str, quality: Array = None) -> Array:
        """Each row's entry in a table by split, and by quality if one is given."""

    @abstractmethod
    def taps(self, x: Array) -> Array:
        """Each band between its two neighbours: a dense layer on this is a convolution."""

    @abstractmethod
    def beside(self, x: Array, conditions: Array) -> Array:
        """Each band followed by its row's conditions."""

    def stack(self, name: str, x: Array, hidden: Activation) -> Array:
        """One of STACKS, whose last layer is linear: (rows, inputs) -> (outputs, rows)."""
        for number in range(STACKS[name] - 1):
            x = self.layer(f"{name}.{number}", x, hidden)
        return self.layer(f"{name}.{STACKS[name] - 1}", x).T

    def levels(self, energies: Array, conditions: Array) -> Array:
        """(rows, cells) -> (rows, bands, cells a band), on a floor that sinks as quality rises."""
        base, by_quality, by_quiet = self.weights["encoder.floor"]
        quiet = conditions[:, 2] + conditions[:, 7] * (conditions[:, 7] > 0)
        floor = base + by_quality * conditions[:, 0, None, None] + by_quiet * quiet[:, None, None]
        energies = energies.reshape(len(energies), BANDS, -1)
        return self.xp.log2(energies + self.xp.exp2(floor)) * (OCTAVE / 2)

    def encode(self, levels: Array, partners: Array, conditions: Array, quality: Array) -> Array:
        """The CAE: (rows, latents) values for the SBA. `partners` is the other channel's levels."""
        x = self.layer("encoder.0", self._band_inputs(levels, partners, conditions), RELU)
        x = self.layer("encoder.1", self.taps(x), RELU)
        x = (levels + self.layer("encoder.2", x)).reshape(len(x), -1)
        return self.layer("encoder.3", x) * self.lookup("encoder.gain", quality)

    def outline(self, latents: Array, quality: Array) -> Array:
        """The inverse CAE's first layer: rough levels. Streaming runs it in float64."""
        x = self.layer("inverse.0", latents * self.lookup("inverse.gain", quality), SIGNED)
        return x.reshape(len(x), BANDS, -1)

    def envelope(self, outline: Array, partners: Array, conditions: Array) -> Array:
        """The rest of the inverse CAE: (rows, cells, CELL_OUTPUTS)."""
        x = self.layer("inverse.1", self._band_inputs(outline, partners, conditions), UNSIGNED)
        x = self.layer("inverse.2", self.taps(x), UNSIGNED)
        x = self.beside(self.xp.concatenate((x, outline), axis=2), conditions)
        return self.layer("inverse.3", x, SIGNED).reshape(len(x), -1, CELL_OUTPUTS)

    def prior(self, number: int, summary: Array, each: Array, known: Array) -> Array:
        """(rows, 2, latents of pass `number`): their means in quarters, and their log scales."""
        first = self.geometry.first_latents
        if number:
            known = self.activate(known * LATENT_SCALE, SIGNED)
            summary = self.xp.concatenate((summary, known), axis=1)
        x = self.layer(f"prior.{number}.0", summary, UNSIGNED)
        x = self.layer(f"prior.{number}.1", x).reshape(len(x), 2, -1)
        own = slice(first, None) if number else slice(first)
        each = (each * self.lookup("prior.each"))[..., own]
        return self.activate(x + each[:, :2] + each[:, 2:], SIGNED)

    def residual(self, number: int, context: Array) -> Array:
        """A row a coefficient of pass `number` -> its log scale, in steps."""
        return self.stack(f"residual.{number}", context, UNSIGNED)[0] + context[:, 0]

    def rounding(self, surroundings: Array) -> Array:
        """How much of a step the encoder takes off each magnitude before rounding it."""
        return self.xp.tanh(self.stack("rounding", surroundings, RELU)[0] / 32) * 0.35 + 0.1

    def reconstruction(self, surroundings: Array) -> tuple[Array, Array]:
        """In steps: what to add to a magnitude above zero, and the noise to put in for a zero."""
        shift, noise = self.stack("decoder", surroundings, RELU)
        noise = noise + self.activate(surroundings[:, 0], _USUAL_NOISE)
        return self.xp.tanh(shift / 32) * 0.6, self.xp.exp2(self.activate(noise, _NOISE) / OCTAVE)

    def block_costs(self, features: Array, left: Array) -> Array:
        """(rows, splits, right overlaps): each choice's cost in bits and error, in per cent."""
        x = self.layer("blocks.1", self.layer("blocks.0", features, RELU))
        splits = len(self.geometry.tilings)
        return x[:, :splits, None] + x[:, None, splits:] + self.weights["blocks.together"][left]

    def rate_knots(self, features: Array) -> Array:
        """log2 of a channel-hop's bits at evenly spaced qualities, for rate control."""
        return self.layer("rate.1", self.layer("rate.0", features, RELU)) / OCTAVE

    def _band_inputs(self, own: Array, partners: Array, conditions: Array) -> Array:
        taps = self.taps(self.xp.concatenate((own, partners), axis=2))
        return self.beside(taps, conditions)
