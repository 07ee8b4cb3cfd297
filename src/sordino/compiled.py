"""The numba options that every inner loop is compiled with."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise; infinities and NaNs keep their meaning.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}}


def kernel(function: Function) -> Function:
    """Compile on first call and cache on disk. Kernels check no bounds: their callers validate."""
    return _compiled(function, allocates=True)


def lean_kernel(function: Function) -> Function:
    """A kernel that makes no arrays, and so can do without the atomic reference counts that every call would pay."""
    return _compiled(function, allocates=False)


def _compiled(function: Function, *, allocates: bool) -> Function:
    options: dict[str, Any] = _OPTIONS | {"_nrt": allocates}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # There is no folder to write a cache to.
        return cast(Function, numba.njit(**options)(function))
