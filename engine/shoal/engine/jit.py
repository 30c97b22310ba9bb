"""Compiling hot loops, and the cache of what was compiled.

Compiled code holds the functions that it calls and the constants that it reads, but numba's own
cache looks only at the kernel's file. So here a kernel is filed under a digest of its module and of
every module that this imports, however indirectly. The cache is never needed: where it cannot be
read or written, kernels are compiled again.
"""

import hashlib
import logging
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from pickle import UnpicklingError
from types import SimpleNamespace
from typing import Any, cast

import numba
from numba.core import caching, codegen, compiler, event
from numba.core.runtime.nrt import rtsys
from numba.misc.appdirs import user_cache_dir

log = logging.getLogger("shoal")

_PLAIN: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
# Lean loops allocate nothing, so they count no references. They pass dozens of arrays to each
# other, and two atomic operations for each would cost more than the work of a call.
_LEAN = _PLAIN | {
    "nogil": True,
    "_nrt": False,
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
}
_SCALARS: dict[object, Any] = {int: numba.int64, float: numba.float64, bool: numba.boolean}
_kernels: list[Any] = []
_IMPORT = re.compile(r"^(?:from|import) ([\w.]+)(?: import (\([^)]*\)|.*))?", re.MULTILINE)


class _Unfinished(codegen.JITCodeLibrary):
    """numba would optimise each loop with all that it calls, and make machine code of it. A kernel
    does both again for the whole, so that work would be repeated at every level of calls."""

    codegen: Any = SimpleNamespace(set_env=lambda *_: None)  # it has no code to tell

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _PartCompiler(compiler.Compiler):
    def __init__(self, typing: Any, target: Any, _: object, *rest: Any) -> None:
        library = cast(Any, _Unfinished)(target.codegen(), "part")
        cast(Any, super()).__init__(typing, target, library, *rest)


_PART: dict[str, Any] = {"no_cpython_wrapper": True, "pipeline_class": _PartCompiler}


def kernel[F: Callable[..., Any]](function: F) -> F:
    """A loop that Python calls. It releases the GIL, so heartbeats go on."""
    return _cached(function, _PLAIN | {"nogil": True})


def loose_kernel[F: Callable[..., Any]](function: F) -> F:
    """A kernel on finite numbers, whose sums may be taken in any order."""
    return _cached(function, _PLAIN | {"nogil": True, "fastmath": True})


def inline[F: Callable[..., Any]](function: F) -> F:
    """A part of a kernel that is too short to be worth a call."""
    return cast(F, numba.njit(**_PLAIN, **_PART, forceinline=True)(function))


def lean_kernel[F: Callable[..., Any]](function: F) -> F:
    """A lean loop that Python calls."""
    return _cached(function, _LEAN)


def lean_loop[F: Callable[..., Any]](function: F, forceinline: bool = False) -> F:
    """A lean loop that only other loops call.

    Scalars take their annotated types, so it compiles once whatever width it is given.
    """
    wanted = [_SCALARS.get(hint) for hint in function.__annotations__.values()]
    options: Any = _LEAN | _PART | {"forceinline": forceinline}
    loop: Any = numba.njit(**options)(function)
    template = loop.get_call_template
    loop.get_call_template = lambda given, named: template(
        tuple(scalar or type for scalar, type in zip(wanted, given, strict=False)), named
    )
    return cast(F, loop)


def lean_inline[F: Callable[..., Any]](function: F) -> F:
    """A part of a lean loop that is too short to be worth a call."""
    return lean_loop(function, forceinline=True)


def _cached[F: Callable[..., Any]](function: F, options: dict[str, Any]) -> F:
    compiled: Any = numba.njit(**options)(function)
    compiled._cache = cast(Any, _Cache)(function)  # where `cache=True` would put numba's own
    _kernels.append(compiled)
    return cast(F, compiled)


def compiled_share() -> float:
    """Of the kernels that have been imported: compiled here, or by any process into the cache."""
    done = (one.overloads or Path(one._cache._cache_file._index_path).exists() for one in _kernels)
    return sum(map(bool, done)) / len(_kernels)


@cache
def _source(module: str) -> str:
    path = sys.modules[module].__file__
    return Path(path).read_text("utf-8") if path else ""


@cache
def _imports(module: str) -> list[str]:
    """The modules of the same top-level package that one imports outside any function."""
    named = (
        name
        for parent, children in _IMPORT.findall(_source(module))
        if parent.partition(".")[0] == module.partition(".")[0]
        for name in (parent, *(f"{parent}.{child}" for child in re.findall(r"\w+", children)))
    )
    return [name for name in named if name in sys.modules]


@cache
def _digest(module: str) -> str:
    reached = [module]
    for importer in reached:
        reached += [name for name in dict.fromkeys(_imports(importer)) if name not in reached]
    parts = [numba.__version__, *map(_source, reached)]
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:20]


def _folder() -> Path:
    # A user with no home gets a plain `~`, which must not become a folder beside their files.
    usual = Path("/", user_cache_dir("shoal"), "kernels")
    return Path(cast(Any, numba.config).CACHE_DIR or usual)


class _Locator(caching._CacheLocator):
    """A folder for each digest, so that two versions of Shoal never share a file."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @classmethod
    def from_function(cls, function: Callable[..., Any], _: str) -> _Locator:
        return cls(function)

    def get_cache_path(self) -> str:
        return str(_folder() / f"{self._function.__module__}-{self.get_source_stamp()}")

    def get_source_stamp(self) -> str:
        return _digest(self._function.__module__)

    def get_disambiguator(self) -> str:
        return str(self._function.__code__.co_firstlineno)


class _Files(caching.CompileResultCacheImpl):
    _locator_classes: Any = [_Locator]


class _Cache(caching.FunctionCache):
    _impl_class = _Files

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # and not the whole compiler, which takes 0.2 s more
        with self._guard_against_spurious_io_errors():
            try:
                return cast(Any, self)._load_overload(signature, context)
            except EOFError, UnpicklingError:  # a file cut short, as by a power cut
                cast(Any, self).flush()
        return None

    @contextmanager
    def _guard_against_spurious_io_errors(self) -> Iterator[None]:
        """numba loads and saves inside this."""
        try:
            yield
        except OSError as error:
            _say_once(
                logging.WARNING,
                f"Cannot keep compiled kernels in {_folder()} ({error.strerror}), so every run "
                "compiles them. Set NUMBA_CACHE_DIR to a folder that can be written.",
            )


@cache
def _say_once(level: int, text: str) -> None:
    log.log(level, text)


class _SayCompiling(event.Listener):
    def on_start(self, _: object) -> None:
        _say_once(logging.INFO, "Compiling the kernels. Later runs reuse them.")

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _SayCompiling())
