"""The one way in which labelcost compiles a function.

Kernels are serial and release the GIL, and threads come from outside: numba's own parallelism kills forked children.
A kernel calls only kernels of its own file, because numba's cache misses edits to a callee in another one.
"""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic

# Sums may be reordered so that they vectorise. Infinities keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # No folder is writable: compile in every process.
        return numba.njit(**_OPTIONS)(function)


LANES = 16


def padded(width: int) -> int:
    return -(-width // LANES) * LANES


@intrinsic
def add_lanes(context: Any, to: Any, to_start: Any, source: Any, source_start: Any, scale: Any) -> Any:
    """`to.flat[to_start:][:LANES] += scale * source.flat[source_start:][:LANES]`, for C-ordered float32 arrays.

    Written out as one vector operation, because numba's loops this short spend most of their time on set-up.
    """
    if any(array.dtype != numba.float32 or array.layout != "C" for array in (to, source)):
        return None

    def generate(target: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), LANES)

        def address(place: int) -> Any:
            data = target.make_array(signature.args[place])(target, builder, values[place]).data
            return builder.bitcast(builder.gep(data, [values[place + 1]]), vector.as_pointer())

        first = builder.insert_element(ir.Constant(vector, None), values[4], ir.IntType(32)(0))
        scales = builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), LANES), None))
        scaled = builder.fmul(scales, builder.load(address(2), align=4), flags=["contract"])
        builder.store(builder.fadd(builder.load(address(0), align=4), scaled, flags=["contract"]), address(0), align=4)

    return numba.void(to, numba.intp, source, numba.intp, numba.float32), generate
