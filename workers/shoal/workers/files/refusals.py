"""Tells the user of the rows that were refused, once for each cause."""

import logging
from collections import Counter
from collections.abc import Iterable

from shoal.schemas.errors import UsageError
from shoal.schemas.rows import Refusal

log = logging.getLogger("shoal")
_MAX_CAUSES = 10
_ROWS_NAMED = 5
_OPTIONS = {  # causes speak of a pipeline's keys, which these commands take as options
    "the source's `decimal`": "--decimal",
    "`encoding`": "--encoding",
    "`pattern`": "--pattern",
    "the message": "the row",
}


class RefusalReport:
    """The refusals of one file."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._counts: Counter[str] = Counter()
        self._rows: dict[str, list[int]] = {}

    @property
    def count(self) -> int:
        return self._counts.total()

    def add(self, refusals: Iterable[Refusal]) -> None:
        for refusal in refusals:
            known = refusal.cause in self._rows or len(self._rows) < _MAX_CAUSES
            cause = refusal.cause if known else "other causes"
            self._counts[cause] += 1
            if len(rows := self._rows.setdefault(cause, [])) < _ROWS_NAMED:
                rows.append(refusal.offset)

    def warn(self, outcome: str) -> None:
        for cause, _ in self._counts.most_common():
            log.warning("%s (%s)", self._describe(cause), outcome)

    def stop_if_most(self, rows: int) -> None:
        """When most rows fail, the fault is in how the file is read, and a result would mislead."""
        if 2 * self.count > rows:
            message = self._describe(self._counts.most_common(1)[0][0])
            for key, option in _OPTIONS.items():
                message = message.replace(key, option)
            raise UsageError(f"{message}. {self.count} of {rows} rows cannot be used.")

    def _describe(self, cause: str) -> str:
        rows, count = self._rows[cause], self._counts[cause]
        more = f" and {count - len(rows)} more" if count > len(rows) else ""
        return f"{self._path}: row{'s' * (count > 1)} {', '.join(map(str, rows))}{more}: {cause}"
