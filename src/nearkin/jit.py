"""The one way in which nearkin compiles a function."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def _compile(function: F, **options: Any) -> F:
    options.update(nogil=True, error_model="numpy")
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        return cast(F, numba.njit(**options)(function))


def kernel(function: F) -> F:
    """Compile a serial function that releases the GIL and keeps the order of its arithmetic."""
    return _compile(function)


def loose_kernel(function: F) -> F:
    """Like `kernel`, but sums may be reordered into vector lanes. Never for the exact distance."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})
