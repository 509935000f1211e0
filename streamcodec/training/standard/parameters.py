"""The trainable form of the weights: in units in which one learning rate suits them all."""

from collections.abc import Mapping

import torch

from streamcodec.models.standard.context import OCTAVE
from streamcodec.models.standard.geometry import Geometry
from streamcodec.models.standard.header import QUALITIES
from streamcodec.models.standard.weights import MAX_COLUMN_SUM, narrow_weights
from streamcodec.training.standard.likelihood import count_costs

Tensor = torch.Tensor

GAIN_KNOTS = 5
# These are a part common to all splits plus each one's own, so that rare splits learn as fast.
SHARED = [
    f"{layer}.{part}"
    for layer in ("encoder.0", "encoder.3", "inverse.1", "inverse.4", "prior.0.0", "prior.1.0")
    for part in "wb"
] + ["gain"]
_UNITS = {"encoder.floor": [[[4]], [[0.1]], [[0.1]]], "blocks.together": 8}


def between_knots(knots: Tensor) -> Tensor:
    """Values at evenly spaced qualities, along the last axis -> values at every quality."""
    flat = knots.reshape(1, -1, knots.shape[-1])
    lines = torch.nn.functional.interpolate(flat, QUALITIES, mode="linear", align_corners=True)
    return lines.view(*knots.shape[:-1], QUALITIES)


def weights_of(parameters: Mapping[str, Tensor]) -> dict[str, Tensor]:
    weights = {name: p for name, p in parameters.items() if not name.startswith("shared.")}
    for name in SHARED:
        weights[name] = weights[name] + parameters[f"shared.{name}"]
    weights = {name: p * OCTAVE if name.endswith(".b") else p for name, p in weights.items()}
    for name, unit in _UNITS.items():
        weights[name] = weights[name] * weights[name].new_tensor(unit)
    gain = weights.pop("gain")
    for name, sense in (("encoder.gain", 1), ("inverse.gain", -1)):
        weights[name] = between_knots(parameters[name] + sense * gain).exp2().mT
    weights["encoder.costs"] = count_costs(parameters["encoder.shapes"][1].detach())
    return weights


def parameters_of(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The inverse of `weights_of`."""
    values = {name: w / OCTAVE if name.endswith(".b") else w for name, w in weights.items()}
    del values["encoder.costs"]
    for name, unit in _UNITS.items():
        values[name] = values[name] / torch.tensor(unit)
    to_knots = torch.linalg.pinv(between_knots(torch.eye(GAIN_KNOTS)))
    for name in ("encoder.gain", "inverse.gain"):
        values[name] = values[name].clamp(min=1e-6).log2().mT @ to_knots
    values["gain"] = torch.zeros_like(values["encoder.gain"])
    values |= {f"shared.{name}": torch.zeros_like(values[name][:1]) for name in SHARED}
    return {name: value.clone() for name, value in values.items()}


@torch.no_grad()
def keep_exact(parameters: Mapping[str, Tensor], geometry: Geometry) -> None:
    """Shrinks any column whose sum could grow too large for exact arithmetic."""
    for name in narrow_weights(geometry):
        weight = parameters[name] + parameters.get(f"shared.{name}", 0)
        kept = 0.95 * MAX_COLUMN_SUM / weight.abs().sum(1, keepdim=True)
        parameters[name].sub_(weight * (1 - kept).clamp(min=0))
