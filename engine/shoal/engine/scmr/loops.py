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
_SCALARS: dict[object, Any] = {int: numba.int64, float: numba.float64, bool: numba.boolean}


def entry(function: F) -> F:
    """A loop that Python calls."""
    return cast(F, numba.njit(cache=True, **_OPTIONS)(function))


def _register(function: F, forceinline: bool) -> F:
    """Scalars take their annotated types, so a loop compiles once whatever width it is given."""
    wanted = [_SCALARS.get(hint) for hint in function.__annotations__.values()]
    options: Any = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": forceinline}
    loop: Any = numba.njit(**options)(function)
    template = loop.get_call_template
    loop.get_call_template = lambda given, named: template(
        tuple(scalar or type for scalar, type in zip(wanted, given, strict=False)), named
    )
    return cast(F, loop)


def inner(function: F) -> F:
    """A loop that only other loops call."""
    return _register(function, forceinline=False)


def inlined(function: F) -> F:
    """A part of a hot loop, too small to be worth passing the state to."""
    return _register(function, forceinline=True)
