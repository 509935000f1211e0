"""Small dense layers on one CPU thread: product, bias and activation in one compiled call.

A hop's layers take microseconds each, which is less than a tensor library spends on calling them,
and a BLAS may start threads of its own. Each row of a result depends on its own input alone.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

TILE_ROWS, TILE_WIDTH = 8, 16
Limits = tuple[float, float, bool]
"""An activation: its lowest and highest value, and whether it rounds down."""


def padded(array: np.ndarray) -> np.ndarray:
    """With zeros after the last axis, up to whole tiles."""
    widths = [(0, 0)] * (array.ndim - 1) + [(0, -array.shape[-1] % TILE_WIDTH)]
    return np.pad(array.astype(np.float32), widths)


def packed(weight: np.ndarray) -> np.ndarray:
    """(..., inputs, outputs) -> (..., tiles, inputs, TILE_WIDTH): the order it is read in."""
    tiled = padded(weight).reshape(*weight.shape[:-1], -1, TILE_WIDTH)
    return np.ascontiguousarray(tiled.swapaxes(-2, -3))


@njit(cache=True)
def dense(x: np.ndarray, weight: np.ndarray, bias: np.ndarray, limits: Limits) -> np.ndarray:
    """`x @ weight + bias` within `limits`, with padded outputs.

    `x` is C-ordered float32 with a multiple of TILE_ROWS rows, and `weight` is packed. `bias` has
    such a multiple of padded rows too, and is repeated down the result.
    """
    tiles, inputs, _ = weight.shape
    rows, width = len(x), tiles * TILE_WIDTH
    if x.shape[1] != inputs or bias.shape[1] != width or rows % TILE_ROWS or len(bias) % TILE_ROWS:
        raise ValueError("the layer does not fit its input")
    out = np.empty((rows, width), np.float32)
    low, high, whole = np.float32(limits[0]), np.float32(limits[1]), limits[2]
    for row in range(0, rows, TILE_ROWS):
        _tiles(x[row], weight, bias[row % len(bias)], out[row], inputs, tiles, low, high, whole)  # type: ignore[call-arg]
    return out


@njit(cache=True, nogil=True, fastmath={"contract", "nnan", "nsz"})
def dense_rows(
    x: np.ndarray,
    weights: np.ndarray,
    biases: np.ndarray,
    choice: np.ndarray,
    low: float,
    high: float,
    whole: bool,
) -> np.ndarray:
    """The same in the precision of `x`, where each row has its `choice` of plain weights."""
    if x.shape[1] != weights.shape[1] or biases.shape[2] != weights.shape[2]:
        raise ValueError("the layer does not fit its input")
    out = np.empty((len(x), weights.shape[2]), np.float32)
    total = np.empty(weights.shape[2], x.dtype)
    for row in range(len(x)):
        own = choice[row] if len(weights) > 1 else 0
        for column in range(len(total)):
            total[column] = biases[own, 0, column]
        for k in range(x.shape[1]):
            value = x[row, k]
            if value:
                for column in range(len(total)):
                    total[column] += value * weights[own, k, column]
        for column in range(len(total)):
            out[row, column] = min(
                max(np.floor(total[column]) if whole else total[column], low), high
            )
    return out


@intrinsic
def _tiles(
    _: Any,
    x: Any,
    weight: Any,
    start: Any,
    out: Any,
    inputs: Any,
    tiles: Any,
    low: Any,
    high: Any,
    whole: Any,
) -> Any:
    """TILE_ROWS rows of outputs, summed in vector registers, which plain loops do not get."""
    if not all(a.dtype == types.float32 and a.layout == "C" for a in (x, weight, start, out)):
        return None

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector, index = ir.VectorType(ir.FloatType(), TILE_WIDTH), ir.IntType(32)
        arrays = zip(signature.args[:4], args, strict=False)
        x, weight, start, out = (context.make_array(t)(context, builder, a).data for t, a in arrays)
        weight, start, out = (builder.bitcast(p, vector.as_pointer()) for p in (weight, start, out))
        inputs, tiles, low, high, whole = args[4:]
        floor = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector]), f"llvm.floor.v{TILE_WIDTH}f32"
        )
        # AVX2's registers hold the sums of only half the rows.
        together = TILE_ROWS // (1 if "+avx512f" in context.codegen().magic_tuple()[2] else 2)
        sums = [cgutils.alloca_once(builder, vector) for _ in range(together)]

        def at(base: Any, row: Any, length: Any, column: Any) -> Any:
            return builder.gep(base, [builder.add(builder.mul(row, length), column)])

        def splat(value: Any) -> Any:
            first = builder.insert_element(vector(None), value, index(0))
            return builder.shuffle_vector(first, first, ir.VectorType(index, TILE_WIDTH)(None))

        def activated(value: Any) -> Any:
            value = builder.select(whole, builder.call(floor, [value]), value)
            for test, limit in ((">", splat(low)), ("<", splat(high))):
                value = builder.select(builder.fcmp_ordered(test, value, limit), value, limit)
            return value

        with cgutils.for_range(builder, tiles) as tile:
            for first in range(0, TILE_ROWS, together):
                rows = [(inputs.type(first + n), total) for n, total in enumerate(sums)]
                for row, total in rows:
                    builder.store(builder.load(at(start, row, tiles, tile.index), align=4), total)
                with cgutils.for_range(builder, inputs) as loop:
                    column = builder.load(at(weight, tile.index, inputs, loop.index), align=4)
                    for row, total in rows:
                        value = splat(builder.load(at(x, row, inputs, loop.index)))
                        product = builder.fmul(value, column, flags=["contract"])
                        added = builder.fadd(builder.load(total), product, flags=["contract"])
                        builder.store(added, total)
                for row, total in rows:
                    target = at(out, row, tiles, tile.index)
                    builder.store(activated(builder.load(total)), target, align=4)

    scalars = types.intp, types.intp, types.float32, types.float32, types.boolean
    return types.void(x, weight, start, out, *scalars), build
