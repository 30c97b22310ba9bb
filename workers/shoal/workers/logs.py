"""Logs go to standard error: plain on a terminal, and one JSON object a line elsewhere."""

import json
import logging
import os
import sys
import traceback
from datetime import UTC, datetime
from typing import Any

log = logging.getLogger("shoal")
_REPEAT_AFTER_S = 10
_SAFE_TO_QUOTE = ("OSError", "MemoryError", "KafkaException", "KafkaError", "UsageError")


class Plain(logging.Formatter):
    def formatException(self, exc_info: Any) -> str:
        if log.isEnabledFor(logging.DEBUG):
            return super().formatException(exc_info)
        return _without_values(exc_info[1])


class JsonLines(Plain):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, ensure_ascii=False)


class _FewerRepeats(logging.Filter):
    """While a broker is away, libraries say so dozens of times a second."""

    def __init__(self) -> None:
        self._quiet_until: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        place = record.pathname, record.lineno
        if record.name != log.name and record.created < self._quiet_until.get(place, 0):
            return False
        self._quiet_until[place] = record.created + _REPEAT_AFTER_S
        return True


def configure() -> None:
    handler = logging.StreamHandler()
    plain = Plain("%(asctime)s %(levelname)-7s %(message)s", "%H:%M:%S")
    handler.setFormatter(plain if sys.stderr.isatty() else JsonLines())
    handler.addFilter(_FewerRepeats())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.captureWarnings(True)
    level = logging.getLevelNamesMapping().get((os.environ.get("SHOAL_LOG") or "info").upper())
    log.setLevel(level or logging.INFO)
    if not level:
        log.warning("SHOAL_LOG must be debug, info, warning or error")


def log_crashes() -> None:
    """Makes a fault that ends the process a log line like any other."""
    sys.excepthook = lambda *exc_info: log.critical("Ended by a fault", exc_info=exc_info)


def _without_values(error: BaseException | None) -> str:
    """Where it was raised, and its type. Its text may quote a record, or a request's token."""
    parts: list[str] = []
    while error and len(parts) < 10:
        safe = any(kind.__name__ in _SAFE_TO_QUOTE for kind in type(error).__mro__)
        text = str(error) if safe else "(SHOAL_LOG=debug shows its text)"
        frames = "".join(traceback.format_tb(error.__traceback__))
        parts.append(f"Traceback (most recent call last):\n{frames}{type(error).__name__}: {text}")
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    return "\n\nwhich led to:\n\n".join(reversed(parts))
