"""The networks as streams run them on the CPU: numpy arrays, and a compiled call for each layer."""

from collections.abc import Mapping

import numpy as np
from numba import njit

from streamcodec.models.dense import TILE_ROWS, Limits, dense, dense_rows, packed, padded
from streamcodec.models.standard.context import CELL_INPUTS, LEVEL, SEEN, SEEN_CENTRE
from streamcodec.models.standard.geometry import BANDS, Geometry, Plane
from streamcodec.models.standard.header import FIRST, SECOND, Rows
from streamcodec.models.standard.network import STACK_DEPTH, Activation, Networks, layers_of

_STACK_ROWS = 32  # so many stay in the cache from layer to layer
_STEP_PLANE = int(Plane.STEP)
_NO_SPLITS = np.zeros(0, np.int64)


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
        weight, bias, (_, outputs, _, taps) = self._layers[name]
        if taps and rows:
            return _convolve(x, rows.conditions, weight, bias, rows.split, outputs, *activation)
        return dense_rows(x, weight, bias, rows.split if rows else _NO_SPLITS, *activation)

    def activate(self, x: np.ndarray, activation: Activation) -> np.ndarray:
        """What streams pass here is whole already."""
        return np.minimum(np.maximum(x, activation.low), activation.high)

    def gain(self, name: str, rows: Rows) -> np.ndarray:
        return self.weights[name][rows.split, rows.quality]

    def with_partners(self, x: np.ndarray, rows: Rows) -> np.ndarray:
        return _with_partners(x, rows.partner, rows.conditions)

    def stack(
        self,
        name: str,
        cells: np.ndarray,
        planes: np.ndarray,
        opened: np.ndarray,
        split: np.ndarray,
        hidden: Activation,
    ) -> np.ndarray:
        return _stack(cells, planes, opened, split, *self._stacks[name], hidden[:])


@njit(cache=True, nogil=True)
def _convolve(
    x: np.ndarray,
    conditions: np.ndarray,
    weights: np.ndarray,
    biases: np.ndarray,
    split: np.ndarray,
    outputs: int,
    low: float,
    high: float,
    whole: bool,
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
        result = dense(inputs, weights[own], biases[own], (low, high, whole))
        for band in range(BANDS):
            for n in range(outputs):
                out[row, band, n] = result[band, n]
    return out


@njit(cache=True, nogil=True)
def _with_partners(x: np.ndarray, partner: np.ndarray, conditions: np.ndarray) -> np.ndarray:
    rows, bands, width = x.shape
    out = np.empty((rows, bands, 2 * width), np.float32)
    for row in range(rows):
        paired = conditions[row, FIRST] + conditions[row, SECOND] > 0
        for band in range(bands):
            for n in range(width):
                out[row, band, n] = x[row, band, n]
                out[row, band, np.uint64(width + n)] = x[partner[row], band, n] if paired else 0
    return out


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
