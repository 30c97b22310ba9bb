"""What a source has been seen to hold. It is only reported: no mapped row depends on it."""

from itertools import islice

from shoal.schemas import limits
from shoal.schemas.mapping.table import Table
from shoal.schemas.settings.entities import Kind
from shoal.schemas.values import infer_kind

SAMPLES = 100  # values of each field, kept only until its kind is settled
_TYPE_NAMES = {str: "text", int: "number", float: "number", bool: "boolean", list: "list"}


class Survey:
    def __init__(self, has_lists_of_one: bool) -> None:
        self._has_lists_of_one = has_lists_of_one
        self._types: dict[str, set[str]] = {}
        self._samples: dict[str, list[object]] = {}
        self._kinds: dict[str, Kind] = {}

    @property
    def kinds(self) -> dict[str, Kind]:
        sampled = {path: infer_kind(values) for path, values in list(self._samples.items())}
        return dict(sorted((self._kinds | sampled).items()))

    def observe(self, table: Table) -> list[str]:
        """Notices of fields and types that the first record lacked, each given once."""
        if not self._types and table.types:
            first = min(_first_row(table.columns[path]) for path in table.types)
            for path in table.types:
                if (cell := table.columns[path][first]) is not None:
                    self._types[path] = {self._type_name(type(cell))}
        notices = []
        for path, types in table.types.items():
            names = set(map(self._type_name, types))
            if path not in self._types:
                if len(self._types) >= limits.MAX_FIELDS:
                    continue
                notices.append(f"new field {path!r} ({' or '.join(sorted(names))})")
                self._types[path] = names
            elif new := names - self._types[path]:
                was, now = (" or ".join(sorted(each)) for each in (self._types[path], new))
                notices.append(f"retyped field {path!r}: was {was}, now also {now}")
                self._types[path] |= new
            if path not in self._kinds:
                self._sample(path, table.columns[path])
        return notices

    def _type_name(self, cell_type: type) -> str:
        return _TYPE_NAMES[cell_type] if self._has_lists_of_one else "text"

    def _sample(self, path: str, cells: list[object]) -> None:
        samples = self._samples.setdefault(path, [])
        for cell in islice((cell for cell in cells if cell is not None), SAMPLES - len(samples)):
            samples.append([] if isinstance(cell, list) else str(cell)[:200])
        if len(samples) == SAMPLES:
            self._kinds[path] = infer_kind(self._samples.pop(path))


def _first_row(cells: list[object]) -> int:
    return next(row for row, cell in enumerate(cells) if cell is not None)
