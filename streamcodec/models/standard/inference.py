"""The networks as streams run them: one hop, numpy in and out, integers where it must be exact."""

from collections.abc import Mapping

import numpy as np
import torch

from streamcodec.errors import ModelError
from streamcodec.models.standard.context import LIMIT
from streamcodec.models.standard.geometry import Geometry
from streamcodec.models.standard.network import EXACT, Networks, layer_shapes, weight_shapes

Tensor = torch.Tensor

GRID = 512
"""Exact weights are stored as whole multiples of 1 / GRID."""
_WIDE = "inverse.0", "inverse.gain"  # their inputs are too large for float32
_MAX_SUM = (1 << 24) // GRID
_MAX_EACH = 8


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

    def __init__(
        self, weights: Mapping[str, Tensor], geometry: Geometry, split: int, device: torch.device
    ) -> None:
        super().__init__({name: weight.to(device) for name, weight in weights.items()}, geometry)
        self._split = split
        self._device = device
        self._layers = {
            name: tuple(self.weights[f"{name}.{part}"][split if by_split else ...] for part in "wb")
            for name, (_, _, by_split, _) in layer_shapes(geometry).items()
        }

    def linear(self, name: str, x: Tensor) -> Tensor:
        weight, bias = self._layers[name]
        return torch.addmm(bias, x, weight) if x.dim() == 2 else (x @ weight).add_(bias)

    def lookup(self, name: str, quality: Tensor | int | None = None) -> Tensor:
        table = self.weights[name]
        return table[self._split] if quality is None else table[self._split, quality]

    def settle(self, x: Tensor, low: int = 0) -> Tensor:
        return x.floor_().clamp_(low, LIMIT)

    def encode_envelope(self, energies: np.ndarray, conditions: np.ndarray, quality: int) -> np.ndarray:
        known = self._tensor(conditions)
        levels = self.levels(self._tensor(energies), known)
        return _array(self.encode(levels, _partners(levels), known, quality))

    def decode_envelope(self, latents: np.ndarray, conditions: np.ndarray, quality: int) -> np.ndarray:
        outline = self.outline(self._tensor(latents.astype(np.float64)), quality)
        return _array(self.envelope(outline, _partners(outline), self._tensor(conditions)))

    def predict_latents(
        self, number: int, summary: np.ndarray, each: np.ndarray, known: np.ndarray
    ) -> np.ndarray:
        inputs = (self._tensor(x[None]) for x in (summary, each, known.astype(np.float32)))
        return _array(self.prior(number, *inputs))[0]

    def predict_residual(self, number: int, context: np.ndarray) -> np.ndarray:
        return _array(self.residual(number, self._tensor(context)))

    def predict_rounding(self, surroundings: np.ndarray) -> np.ndarray:
        return _array(self.rounding(self._tensor(surroundings)))

    def predict_reconstruction(self, surroundings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shift, noise = self.reconstruction(self._tensor(surroundings))
        return _array(shift), _array(noise)

    def predict_rate(self, features: np.ndarray) -> np.ndarray:
        return _array(self.rate_knots(self._tensor(features)))

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self._device)


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.cpu().numpy()


def _partners(rows: Tensor) -> Tensor:
    return rows.flip(0) if len(rows) == 2 else torch.zeros_like(rows)
