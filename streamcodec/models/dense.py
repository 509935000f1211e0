"""A small dense layer on one CPU thread: product, bias and activation in one compiled call.

A hop's layers take microseconds each, which is less than a tensor library spends on calling them,
and a BLAS may start threads of its own.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

TILE = 8
_STACK_ROWS = 32


def packed(weight: np.ndarray) -> np.ndarray:
    """(inputs, outputs) -> (tiles, inputs, TILE), padded with zeros: the order it is read in."""
    padded = np.pad(weight.astype(np.float32), ((0, 0), (0, -weight.shape[1] % TILE)))
    return np.ascontiguousarray(padded.reshape(len(weight), -1, TILE).transpose(1, 0, 2))


@njit(cache=True, fastmath={"contract", "nnan", "nsz"})
def dense(
    x: np.ndarray, weight: np.ndarray, bias: np.ndarray, low: float, high: float, whole: bool
) -> np.ndarray:
    """`x @ weight + bias` from `low` to `high`, rounded down if `whole`, with padded outputs.

    `x` is C-ordered float32 with a multiple of TILE rows, and `weight` is packed. `bias` has a
    multiple of TILE padded rows too, and is repeated down the result.
    """
    tiles, inputs, _ = weight.shape
    rows, width = len(x), tiles * TILE
    if x.shape[1] != inputs or bias.shape[1] != width or rows % TILE or len(bias) % TILE:
        raise ValueError("the layer does not fit its input")
    out = np.empty((rows, width), np.float32)
    for row in range(0, rows, TILE):
        _tiles(x[row], weight, bias[row % len(bias)], out[row], inputs, tiles)  # type: ignore[call-arg]
    activate(out.ravel(), low, high, whole)
    return out


@njit(cache=True)
def dense_stack(
    x: np.ndarray,
    weights: tuple[np.ndarray, ...],
    biases: tuple[np.ndarray, ...],
    outputs: int,
    low: float,
    high: float,
    whole: bool,
) -> np.ndarray:
    """Layers in a row, the last one linear: (outputs, rows). A few rows at a time stay in cache."""
    out = np.empty((outputs, len(x)), np.float32)
    for first in range(0, len(x), _STACK_ROWS):
        rows = x[first : first + _STACK_ROWS]
        for number in range(len(weights) - 1):
            rows = dense(rows, weights[number], biases[number], low, high, whole)
        rows = dense(rows, weights[-1], biases[-1], -np.inf, np.inf, False)
        for column in range(outputs):
            for row in range(len(rows)):
                out[column, first + row] = rows[row, column]
    return out


@njit(cache=True, fastmath={"contract", "nnan", "nsz"})
def dense_rows(
    x: np.ndarray, weight: np.ndarray, bias: np.ndarray, low: float, high: float, whole: bool
) -> np.ndarray:
    """The same for a row or two, in the precision of `x`, with a plain weight and bias."""
    if x.shape[1] != len(weight) or len(bias) != weight.shape[1]:
        raise ValueError("the layer does not fit its input")
    out = np.empty((len(x), len(bias)), x.dtype)
    for row in range(len(x)):
        total = out[row]
        total[:] = bias
        for k in range(len(weight)):
            value, line = x[row, k], weight[k]
            if value:
                for column in range(len(total)):
                    total[column] += value * line[column]
    activate(out.ravel(), low, high, whole)
    return out


@njit(cache=True, fastmath={"nnan", "nsz"})
def activate(values: np.ndarray, low: float, high: float, whole: bool) -> None:
    """In place."""
    low, high = np.float32(low), np.float32(high)  # type: ignore[assignment]
    for i in range(len(values)):
        value = np.floor(values[i]) if whole else values[i]
        value = value if value > low else low
        values[i] = value if value < high else high


@intrinsic
def _tiles(_: Any, x: Any, weight: Any, start: Any, out: Any, inputs: Any, tiles: Any) -> Any:
    """TILE rows of outputs, summed in vector registers, which plain loops are not compiled to."""
    if not all(a.dtype == types.float32 and a.layout == "C" for a in (x, weight, start, out)):
        return None

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector, index = ir.VectorType(ir.FloatType(), TILE), ir.IntType(32)
        arrays = zip(signature.args[:4], args, strict=False)
        x, weight, start, out = (context.make_array(t)(context, builder, a).data for t, a in arrays)
        inputs, tiles = args[4:]
        rows = [inputs.type(row) for row in range(TILE)]
        weight, start, out = (builder.bitcast(p, vector.as_pointer()) for p in (weight, start, out))
        sums = [cgutils.alloca_once(builder, vector) for _ in rows]

        def at(base: Any, row: Any, length: Any, column: Any) -> Any:
            return builder.gep(base, [builder.add(builder.mul(row, length), column)])

        with cgutils.for_range(builder, tiles) as tile:
            for row, total in zip(rows, sums, strict=True):
                builder.store(builder.load(at(start, row, tiles, tile.index), align=4), total)
            with cgutils.for_range(builder, inputs) as loop:
                column = builder.load(at(weight, tile.index, inputs, loop.index), align=4)
                for row, total in zip(rows, sums, strict=True):
                    value = builder.load(at(x, row, inputs, loop.index))
                    value = builder.insert_element(vector(None), value, index(0))
                    value = builder.shuffle_vector(value, value, ir.VectorType(index, TILE)(None))
                    product = builder.fmul(value, column, flags=["contract"])
                    builder.store(
                        builder.fadd(builder.load(total), product, flags=["contract"]), total
                    )
            for row, total in zip(rows, sums, strict=True):
                builder.store(builder.load(total), at(out, row, tiles, tile.index), align=4)

    return types.void(x, weight, start, out, types.intp, types.intp), build
