"""Array type names, and the one way that loops are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Keys = NDArray[np.uint64]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def sum_by(group: Ints, *values: Floats, groups: int = 0) -> Floats:
    """Add up each array of values by group number. The result has shape (arrays, groups)."""
    return np.array([np.bincount(group, column, groups) for column in values], dtype=np.float64)


def kernel(function: _Function) -> _Function:
    """Compile a loop with numba: cached on disk, and free of the GIL so that threads can share blocks."""
    return _compile(function, fastmath=False)


def vector_kernel(function: _Function) -> _Function:
    """As `kernel`, but sums may be reordered so that they use vector instructions."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz", "arcp"})


def _compile(function: _Function, fastmath: bool | set[str]) -> _Function:
    import numba

    compiled = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath)(function)
    # Where no folder is writable, each process compiles. A shared one would let other users plant code.
    if compiled is not function:  # NUMBA_DISABLE_JIT leaves it as it is
        with suppress(RuntimeError):
            compiled.enable_caching()
    return cast(_Function, compiled)
