"""The one way in which labelcost compiles a function.

Kernels are serial and release the GIL, and threads come from outside: numba's own parallelism kills forked children.
A kernel calls only kernels of its own file, because numba's cache misses edits to a callee in another one.
"""

from collections.abc import Callable
from typing import Any

import numba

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
