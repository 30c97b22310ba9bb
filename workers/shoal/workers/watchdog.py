"""Ends a worker that hangs, while working or while stopping. Uncommitted work is done again."""

import faulthandler
import logging
import math
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("shoal")
_STOP_WITHIN_S = 8.0


class Stopping(Exception):
    """Leaves a wait, because the worker was asked to stop."""


class Watchdog:
    def __init__(self, stall_s: float) -> None:
        self._stall_s = stall_s
        self._beat_at = time.monotonic()
        self._stop_by: float | None = None
        self.exit_code = 0
        self._closed = threading.Event()
        threading.Thread(target=self._watch, name="watchdog", daemon=True).start()

    @property
    def stopping(self) -> bool:
        return self._stop_by is not None

    @property
    def alive(self) -> bool:
        return time.monotonic() - self._beat_at < self._stall_s / 2

    def beat(self) -> None:
        self._beat_at = time.monotonic()

    @contextmanager
    def suspended(self) -> Iterator[None]:
        self._beat_at = math.inf
        try:
            yield
        finally:
            self.beat()

    def waiting(self) -> None:
        """Waiting for a broker is progress. A last commit gets half the time left to stop."""
        self.beat()
        if self._stop_by and time.monotonic() > self._stop_by - _STOP_WITHIN_S / 2:
            raise Stopping

    def stop(self) -> None:
        self._stop_by = self._stop_by or time.monotonic() + _STOP_WITHIN_S

    def close(self) -> None:
        self._closed.set()

    def _watch(self) -> None:
        while not self._closed.wait(0.25):
            now = time.monotonic()
            if self._stop_by and now > self._stop_by:
                log.warning("Stopping without waiting any longer")
                os._exit(self.exit_code)
            if now - self._beat_at > self._stall_s:
                log.error("No progress for %.0f s: exiting", self._stall_s)
                faulthandler.dump_traceback()
                os._exit(1)
