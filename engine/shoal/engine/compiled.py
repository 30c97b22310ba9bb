"""The decorator for hot loops."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compiles on first use and caches on disk. Kernels release the GIL, so heartbeats go on."""
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


class _SayCompiling(event.Listener):
    said = False

    def on_start(self, _: object) -> None:
        if not self.said:
            self.said = True
            logging.getLogger("shoal").info("Compiling the kernels. Later runs reuse them.")

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _SayCompiling())
