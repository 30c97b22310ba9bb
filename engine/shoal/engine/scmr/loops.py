"""Decorators for loops that allocate nothing.

The loops pass the whole state to each other. With reference counts, every call would pay two
atomic operations for each of its arrays, which costs more than comparing two records.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

import shoal.engine.compiled  # noqa: F401  (says when compiling starts)

F = TypeVar("F", bound=Callable[..., Any])
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}
_OPTIONS["fastmath"] = {"reassoc", "contract", "arcp", "nsz"}


def entry(function: F) -> F:
    """A loop that Python calls."""
    return cast(F, numba.njit(cache=True, **_OPTIONS)(function))


def inner(function: F) -> F:
    """A loop that only other loops call."""
    return cast(F, numba.extending.register_jitable(**_OPTIONS)(function))


def inlined(function: F) -> F:
    """A part of a hot loop, too small to be worth passing the state to."""
    return cast(F, numba.extending.register_jitable(forceinline=True, **_OPTIONS)(function))
