"""The networks as streams run them: one hop, numpy in and out, integers where it must be exact."""

from abc import abstractmethod
from collections.abc import Mapping
from types import ModuleType

import numpy as np
import torch
from numba import njit

from streamcodec.errors import ModelError
from streamcodec.models.dense import TILE, activate, dense, dense_rows, dense_stack, packed
from streamcodec.models.standard.context import LIMIT
from streamcodec.models.standard.geometry import BANDS, Geometry
from streamcodec.models.standard.network import (
    EXACT,
    LINEAR,
    STACKS,
    Activation,
    Array,
    Networks,
    layer_shapes,
    weight_shapes,
)

Tensor = torch.Tensor

GRID = 512
"""Exact weights are stored as whole multiples of 1 / GRID."""
_WIDE = "inverse.0", "inverse.gain"  # their inputs are too large for float32
_MAX_SUM = (1 << 24) // GRID
_MAX_EACH = 8
_TABLES = "encoder.gain", "inverse.gain", "prior.each"
_ONE_ROW_A_HOP = "encoder.3", "inverse.0", "prior", "blocks", "rate"


def checked_weights(tensors: Mapping[str, Tensor], geometry: Geometry) -> dict[str, Tensor]:
    """A model file's weights as floats, once it is certain that the exact layers will be exact."""
    weights = {}
    for name, shape in weight_shapes(geometry).items():
        tensor = tensors.get(name)
        exact = name.startswith(EXACT)
        if tensor is None or tensor.shape != shape or tensor.is_floating_point() == exact:
            raise ModelError(f"its {name} does not fit the standard design")
        weight = tensor.double() / GRID if exact else tensor
        weights[name] = weight if name.startswith(_WIDE) else weight.float()
    for layer in layer_shapes(geometry):
        if layer.startswith(EXACT) and not layer.startswith(_WIDE):
            weight, bias = weights[f"{layer}.w"], weights[f"{layer}.b"]
            largest = LIMIT * (weight.abs().sum(-2).max() + 2 * _MAX_EACH) + bias.abs().max()
            # With 8 significant bits, products stay exact if a library drops to TF32 or bfloat16.
            if largest >= _MAX_SUM or not torch.equal(weight.bfloat16().float(), weight):
                raise ModelError(f"its layer {layer} cannot be computed exactly")
    limits = {"prior.each": _MAX_EACH, "inverse.gain": 1024, "inverse.0.w": 16, "inverse.0.b": 1024}
    for name, limit in limits.items():
        if weights[name].abs().max() > limit:
            raise ModelError(f"its {name} cannot be computed exactly")
    return weights


class HopNetworks(Networks):
    """The networks for one split."""

    def __init__(self, weights: Mapping[str, Tensor], geometry: Geometry, split: int) -> None:
        self.noise = weights["decoder.noise"].numpy()
        by_split = {name for name, shape in layer_shapes(geometry).items() if shape[2]}
        own = {
            name: weight[split] if name[:-2] in by_split or name in _TABLES else weight
            for name, weight in weights.items()
        }
        super().__init__({name: self.take(w.numpy()) for name, w in own.items()}, geometry)

    @abstractmethod
    def take(self, array: np.ndarray) -> Array:
        """Moves an array to where the networks run."""

    @abstractmethod
    def give(self, array: Array) -> np.ndarray: ...

    def lookup(self, name: str, quality: int | None = None) -> Array:
        return self.weights[name] if quality is None else self.weights[name][quality]

    def encode_envelope(
        self, energies: np.ndarray, conditions: np.ndarray, quality: int
    ) -> np.ndarray:
        known = self.take(conditions)
        levels = self.levels(self.take(energies), known)
        return self.give(self.encode(levels, _partners(levels), known, quality))

    def decode_envelope(
        self, latents: np.ndarray, conditions: np.ndarray, quality: int
    ) -> np.ndarray:
        outline = self.outline(self.take(latents.astype(np.float64)), quality)
        outline = self.xp.asarray(outline, dtype=self.xp.float32)
        return self.give(self.envelope(outline, _partners(outline), self.take(conditions)))

    def predict_latents(
        self, number: int, summary: np.ndarray, each: np.ndarray, known: np.ndarray
    ) -> np.ndarray:
        take = self.take
        inputs = take(summary[None]), take(each[None]), take(known[None].astype(np.float32))
        return self.give(self.prior(number, *inputs))[0]

    def predict_residual(self, number: int, context: np.ndarray) -> np.ndarray:
        return self.give(self.residual(number, self.take(context)))

    def predict_rounding(self, surroundings: np.ndarray) -> np.ndarray:
        return self.give(self.rounding(self.take(surroundings)))

    def predict_reconstruction(self, surroundings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shift, noise = self.reconstruction(self.take(surroundings))
        return self.give(shift), self.give(noise)

    def predict_block_costs(self, features: np.ndarray, left: int) -> np.ndarray:
        return self.give(self.block_costs(self.take(features[None]), left))[0]

    def predict_rate(self, features: np.ndarray) -> np.ndarray:
        return self.give(self.rate_knots(self.take(features)))


class CompiledNetworks(HopNetworks):
    """For the CPU."""

    xp = np

    def __init__(self, weights: Mapping[str, Tensor], geometry: Geometry, split: int) -> None:
        super().__init__(weights, geometry, split)
        self._layers = {}
        for name, (_, outputs, _, _) in layer_shapes(geometry).items():
            weight, bias = self.weights[f"{name}.w"], self.weights[f"{name}.b"]
            if name.startswith(_ONE_ROW_A_HOP):
                self._layers[name] = dense_rows, weight.astype(np.float32), bias, outputs
            else:
                bias = np.broadcast_to(bias, (BANDS if bias.ndim == 2 else TILE, outputs))
                bias = np.ascontiguousarray(np.pad(bias, ((0, 0), (0, -outputs % TILE))))
                self._layers[name] = dense, packed(weight), bias, outputs
        self._stacks = {}
        for name, depth in STACKS.items():
            _, own, biases, widths = zip(
                *(self._layers[f"{name}.{n}"] for n in range(depth)), strict=True
            )
            self._stacks[name] = own, biases, widths[-1]

    def take(self, array: np.ndarray) -> np.ndarray:
        return array

    give = take

    def layer(self, name: str, x: np.ndarray, activation: Activation = LINEAR) -> np.ndarray:
        kernel, weight, bias, outputs = self._layers[name]
        x = np.ascontiguousarray(x)
        if x.ndim == 2:
            return kernel(x, weight, bias, *activation)[:, :outputs]
        rows = kernel(x.reshape(-1, x.shape[2]), weight, bias, *activation)
        return rows.reshape(len(x), BANDS, -1)[:, :, :outputs]

    def stack(self, name: str, x: np.ndarray, hidden: Activation) -> np.ndarray:
        return dense_stack(x, *self._stacks[name], *hidden)

    def activate(self, x: np.ndarray, activation: Activation) -> np.ndarray:
        x = x.copy()
        activate(x.ravel(), *activation)
        return x

    def taps(self, x: np.ndarray) -> np.ndarray:
        return _taps(np.ascontiguousarray(x))

    def beside(self, x: np.ndarray, conditions: np.ndarray) -> np.ndarray:
        joined = np.empty((len(x), BANDS, x.shape[2] + conditions.shape[1]), np.float32)
        joined[:, :, : x.shape[2]] = x
        joined[:, :, x.shape[2] :] = conditions[:, None]
        return joined


class TorchArrays:
    """What streaming and training have in common when they run on torch."""

    xp: ModuleType = torch

    def taps(self, x: Tensor) -> Tensor:
        padded = torch.constant_pad_nd(x, (0, 0, 1, 1))
        return torch.cat((padded[:, :-2], x, padded[:, 2:]), dim=2)

    def beside(self, x: Tensor, conditions: Tensor) -> Tensor:
        return torch.cat((x, conditions[:, None].expand(-1, BANDS, -1)), dim=2)


class TorchNetworks(TorchArrays, HopNetworks):
    """For any device of torch's."""

    def __init__(
        self, weights: Mapping[str, Tensor], geometry: Geometry, split: int, device: torch.device
    ) -> None:
        self._device = device
        super().__init__(weights, geometry, split)

    def take(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self._device)

    def give(self, array: Tensor) -> np.ndarray:
        return array.cpu().numpy()

    def layer(self, name: str, x: Tensor, activation: Activation = LINEAR) -> Tensor:
        return self.activate(x @ self.weights[f"{name}.w"] + self.weights[f"{name}.b"], activation)

    def activate(self, x: Tensor, activation: Activation) -> Tensor:
        return (x.floor() if activation.whole else x).clamp(activation.low, activation.high)


@njit(cache=True)
def _taps(x: np.ndarray) -> np.ndarray:
    rows, bands, width = x.shape
    taps = np.zeros((rows, bands, 3 * width), np.float32)
    for row in range(rows):
        flat = x[row].ravel()
        for band in range(bands):
            source, target = (
                flat[max(band - 1, 0) * width : (band + 2) * width],
                taps[row, band, (band == 0) * width :],
            )
            for n in range(len(source)):
                target[n] = source[n]
    return taps


def _partners(rows: Array) -> Array:
    return rows[[1, 0]] if len(rows) == 2 else rows * 0
