"""The networks as streams run them on the CPU: numpy arrays, and a compiled call for each layer."""

from collections.abc import Mapping

import numpy as np
from numba import njit

from streamcodec.models.dense import TILE_ROWS, Limits, dense, dense_rows, packed, padded
from streamcodec.models.standard.context import CELL_INPUTS, FEATURES, LEVEL, SEEN, SEEN_CENTRE, Fine
from streamcodec.models.standard.geometry import BANDS, Geometry, Plane
from streamcodec.models.standard.header import Rows
from streamcodec.models.standard.network import STACK_DEPTH, Activation, Networks, layers_of

_STACK_ROWS = 32  # so many stay in the cache from layer to layer
_STEP_PLANE = int(Plane.STEP)
_FINE = len(Fine._fields)


class CompiledNetworks(Networks):
    xp = np

    def __init__(self, weights: Mapping[str, np.ndarray], geometry: Geometry) -> None:
        wide_gain = weights["inverse.gain"].astype(np.float64)
        super().__init__({**weights, "inverse.gain": wide_gain}, geometry)
        self._layers = {}
        for name, layer in layers_of(geometry).items():
            weight, bias = weights[f"{name}.w"], weights[f"{name}.b"]
            tiled = (packed(weight), padded(bias)) if layer.taps else (weight, bias)
            self._layers[name] = *tiled, layer
        self._stacks = {}
        for name, reach in geometry.reaches.items():
            own = [self._layers[f"{name}.{depth}"] for depth in range(STACK_DEPTH)]
            self._stacks[name] = (
                *reach,
                geometry.cell,
                tuple(packed(weight[0]) for weight, _, _ in own),
                tuple(padded(bias[0].repeat(TILE_ROWS, axis=0)) for _, bias, _ in own),
                own[-1][2].outputs,
            )

    def layer(
        self, name: str, x: np.ndarray, rows: Rows | None, activation: Activation
    ) -> np.ndarray:
        weight, bias, layer = self._layers[name]
        if rows is None:
            return dense_rows(x, weight, bias, np.zeros(len(x), np.int64), tuple(activation))
        if not layer.taps:
            return dense_rows(x, weight, bias, rows.split, tuple(activation))
        return _convolve(
            x, rows.conditions, weight, bias, rows.split, layer.outputs, tuple(activation)
        )

    def activate(self, x: np.ndarray, activation: Activation) -> np.ndarray:
        """What streams pass here is whole already."""
        return np.minimum(np.maximum(x, activation.low), activation.high, dtype=np.float32)

    def gain(self, name: str, rows: Rows) -> np.ndarray:
        return self.weights[name][rows.split, rows.quality]

    def spread(self, cells: np.ndarray, split: np.ndarray) -> Fine:
        return Fine(*_spread(cells, split, self.geometry.cell))

    def stack(
        self,
        name: str,
        cells: np.ndarray,
        planes: np.ndarray,
        opened: np.ndarray,
        split: np.ndarray,
        hidden: Activation,
    ) -> np.ndarray:
        return _stack(cells, planes, opened, split, *self._stacks[name], tuple(hidden))


@njit(cache=True, nogil=True)
def _convolve(
    x: np.ndarray,
    conditions: np.ndarray,
    weights: np.ndarray,
    biases: np.ndarray,
    split: np.ndarray,
    outputs: int,
    limits: Limits,
) -> np.ndarray:
    width, seen = x.shape[2], weights.shape[2] - conditions.shape[1]
    margin = (seen - width) // 2
    inputs = np.zeros((BANDS, weights.shape[2]), np.float32)
    out = np.empty((len(x), BANDS, outputs), np.float32)
    for row in range(len(x)):
        flat, own = x[row].reshape(-1), split[row] % len(weights)
        for band in range(BANDS):
            start = band * width - margin
            source, target = flat[max(start, 0) : start + seen], inputs[band, max(-start, 0) :]
            for n in range(len(source)):
                target[n] = source[n]
            for n in range(conditions.shape[1]):
                inputs[band, np.uint64(seen + n)] = conditions[row, n]
        result = dense(inputs, weights[own], biases[own], limits)
        for band in range(BANDS):
            for n in range(outputs):
                out[row, band, n] = result[band, n]
    return out


@njit(cache=True, nogil=True)
def _spread(cells: np.ndarray, split: np.ndarray, cell: np.ndarray) -> np.ndarray:
    fine = np.empty((_FINE, len(cells), cell.shape[1]), np.float32)
    for row in range(len(cells)):
        for i, own in enumerate(cell[split[row]]):
            for field in range(_FINE):
                fine[field, row, i] = cells[row, own, FEATURES + field]
    return fine


@njit(cache=True, nogil=True)
def _stack(
    cells: np.ndarray,
    planes: np.ndarray,
    opened: np.ndarray,
    split: np.ndarray,
    members: np.ndarray,
    context: np.ndarray,
    cell: np.ndarray,
    weights: tuple[np.ndarray, ...],
    biases: tuple[np.ndarray, ...],
    outputs: int,
    hidden: Limits,
) -> np.ndarray:
    u = np.uint64  # unsigned indices spare a test for negative ones
    out = np.zeros((outputs, len(cells), members.shape[1]), np.float32)
    inputs = np.zeros((_STACK_ROWS, CELL_INPUTS + context.shape[2]), np.float32)
    waiting = np.empty(members.shape[1], np.uint16)
    for row in range(len(cells)):
        own, flat, count = u(split[row]), planes[row].reshape(-1), 0
        for member in range(members.shape[1]):
            waiting[u(count)] = member
            count += opened[row, members[own, member]]
        for first in range(0, count, _STACK_ROWS):
            batch = waiting[first : min(first + _STACK_ROWS, count)]
            for n, member in enumerate(batch):
                at = members[own, member]
                for column in range(CELL_INPUTS):
                    inputs[u(n), column] = cells[row, cell[own, at], column]
                offset = SEEN_CENTRE - planes[row, _STEP_PLANE, at]
                for column in range(context.shape[2]):
                    entry = flat[context[own, member, column]]
                    inputs[u(n), u(CELL_INPUTS + column)] = SEEN[u(entry + offset)]
            x = inputs[: len(batch) + -len(batch) % TILE_ROWS]
            for depth in range(len(weights) - 1):
                x = dense(x, weights[depth], biases[depth], hidden)
            x = dense(x, weights[-1], biases[-1], (-np.inf, np.inf, False))
            for n, member in enumerate(batch):
                x[n, 0] += inputs[n, LEVEL]
                for column in range(outputs):
                    out[column, row, member] = x[n, column]
    return out
