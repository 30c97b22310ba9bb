"""The engines' tables are too small to gain from BLAS's threads, which spin long after each use."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_libraries = cache(ThreadpoolController)
_limiting = threading.Lock()  # the limit is process-wide: two at once would restore it wrongly


@contextmanager
def one_thread() -> Iterator[None]:
    with _limiting, _libraries().limit(limits=1, user_api="blas"):
        yield
