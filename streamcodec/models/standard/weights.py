"""A model file's weights, and the limits under which its exact layers really are exact."""

from collections.abc import Mapping

import torch

from streamcodec.errors import ModelError
from streamcodec.models.standard.context import LIMIT
from streamcodec.models.standard.geometry import Geometry
from streamcodec.models.standard.network import EXACT, layers_of, weight_shapes

GRID = 512
"""Exact weights are stored as whole multiples of 1 / GRID."""
WIDE = "inverse.0"
"""The layer whose inputs are too large for float32."""
MAX_COLUMN_SUM = 120
_LIMITS = {"prior.each": 8, "inverse.gain": 1024, "inverse.0.w": 16}
_MAX_BIAS = (1 << 24) // GRID - LIMIT * (MAX_COLUMN_SUM + 1) - 1


def checked_weights(
    tensors: Mapping[str, torch.Tensor], geometry: Geometry
) -> dict[str, torch.Tensor]:
    """The weights as floats. Raises ModelError."""
    weights = {}
    for name, shape in weight_shapes(geometry).items():
        tensor = tensors.get(name)
        exact = name.startswith(EXACT)
        if tensor is None or tensor.shape != shape or tensor.is_floating_point() == exact:
            raise ModelError(f"its {name} does not fit the standard design")
        weights[name] = weight = tensor.float() / (GRID if exact else 1)
        if exact and weight.abs().max() > _LIMITS.get(name, _MAX_BIAS):
            raise ModelError(f"its {name} cannot be computed exactly")
    for name in narrow_weights(geometry):
        weight = weights[name]
        # With 8 significant bits, products stay exact if a library drops to TF32 or bfloat16.
        if weight.abs().sum(1).max() > MAX_COLUMN_SUM or (weight.bfloat16() != weight).any():
            raise ModelError(f"its {name} cannot be computed exactly")
    return weights


def narrow_weights(geometry: Geometry) -> list[str]:
    """The matrices whose sums must stay under 2^24."""
    return [f"{name}.w" for name in layers_of(geometry) if name.startswith(EXACT) and name != WIDE]
