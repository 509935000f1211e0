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
        for tile in range(tiles):
            start = bias[row % len(bias), tile * TILE :]
            _tile(x[row], weight[tile], start, out[row, tile * TILE :], inputs, width)  # type: ignore[call-arg]
    activate(out.ravel(), low, high, whole)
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
def _tile(_: Any, x: Any, weight: Any, start: Any, out: Any, inputs: Any, width: Any) -> Any:
    """TILE by TILE outputs, summed in vector registers, which plain loops are not compiled to."""
    if not all(a.dtype == types.float32 and a.layout == "C" for a in (x, weight, start, out)):
        return None

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector, index = ir.VectorType(ir.FloatType(), TILE), ir.IntType(32)
        arrays = zip(signature.args[:4], args, strict=False)
        x, weight, start, out = (context.make_array(t)(context, builder, a).data for t, a in arrays)
        inputs, width = args[4:]

        def line(base: Any, number: Any, length: Any) -> Any:
            return builder.gep(base, [builder.mul(number, length)])

        def vector_at(base: Any, number: Any, length: Any) -> Any:
            return builder.bitcast(line(base, number, length), vector.as_pointer())

        rows = [inputs.type(row) for row in range(TILE)]
        firsts = [builder.load(vector_at(start, row, width), align=4) for row in rows]
        sums = [cgutils.alloca_once_value(builder, first) for first in firsts]
        with cgutils.for_range(builder, inputs) as loop:
            column = builder.load(vector_at(weight, loop.index, inputs.type(TILE)), align=4)
            for row, total in zip(rows, sums, strict=True):
                value = builder.load(builder.gep(line(x, row, inputs), [loop.index]))
                value = builder.insert_element(vector(None), value, index(0))
                value = builder.shuffle_vector(value, value, ir.VectorType(index, TILE)(None))
                product = builder.fmul(value, column, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        for row, total in zip(rows, sums, strict=True):
            builder.store(builder.load(total), vector_at(out, row, width), align=4)

    return types.void(x, weight, start, out, types.intp, types.intp), build
