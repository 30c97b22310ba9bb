"""What a source has been seen to hold. It is only reported: no mapped row depends on it."""

from itertools import islice

import numpy as np

from shoal.schemas import limits
from shoal.schemas.formats.placeholders import UNAVAILABLE
from shoal.schemas.mapping.columns import numbers
from shoal.schemas.mapping.frame import Cells, Frame
from shoal.schemas.settings.entities import FieldKind
from shoal.schemas.values.kinds import infer_kind
from shoal.schemas.values.numbers import parse_number
from shoal.schemas.values.text import is_placeholder

SAMPLES = 100  # values of each field, kept only until its kind is settled
_TYPE_NAMES = {str: "text", int: "number", float: "number", bool: "boolean", list: "list"}


class Survey:
    def __init__(self, is_typed: bool) -> None:
        self._is_typed = is_typed
        self._types: dict[str, set[str]] = {}
        self._samples: dict[str, list[object]] = {}
        self._kinds: dict[str, FieldKind] = {}

    @property
    def kinds(self) -> dict[str, FieldKind]:
        sampled = {path: infer_kind(values, path) for path, values in list(self._samples.items())}
        return dict(sorted((self._kinds | sampled).items()))

    def observe(self, frame: Frame) -> list[str]:
        """Notices of fields and types that the first record lacked, each given once."""
        if not self._types:
            rows = (
                row
                for row in zip(*frame.columns.values(), strict=True)
                if any(cell not in (None, "") for cell in row)
            )
            for path, cell in zip(frame.types, next(rows, ()), strict=False):
                if cell is not None:
                    self._types[path] = self._names({type(cell)}, [cell])
        notices = []
        for path, types in frame.types.items():
            known = self._types.get(path, ())
            if self._is_typed:
                names = self._names(types, [])
                if "text" not in known and str in types and _are_left_out(frame.column(path)):
                    names.discard("text")
            else:
                names = set() if "text" in known else self._names(types, frame.column(path))
            if path not in self._types:
                if len(self._types) >= limits.MAX_FIELDS:
                    continue
                notices.append(f"new field {path!r} ({' or '.join(sorted(names)) or 'empty'})")
                self._types[path] = names
            elif not known:
                self._types[path] = names
            elif new := names - self._types[path]:
                was, now = (" or ".join(sorted(each)) for each in (self._types[path], new))
                notices.append(f"retyped field {path!r}: was {was}, now also {now}")
                self._types[path] |= new
            if path not in self._kinds:
                self._sample(path, frame.column(path))
        return notices

    def _names(self, types: set[type], cells: Cells) -> set[str]:
        if self._is_typed:
            return {_TYPE_NAMES[each] for each in types}
        # Where all is text, a field is numeric until a value shows otherwise.
        if list in types:
            cells = [one for cell in cells for one in (cell if type(cell) is list else [cell])]
        rows = np.flatnonzero(np.isnan(numbers(cells))).tolist()
        if any(
            not is_placeholder(cells[row]) and parse_number(cells[row], ".") is None for row in rows
        ):
            return {"text"}
        return {"number"} if len(rows) < len(cells) else set()

    def _sample(self, path: str, cells: list[object]) -> None:
        samples = self._samples.setdefault(path, [])
        for cell in islice((cell for cell in cells if cell is not None), SAMPLES - len(samples)):
            samples.append([] if isinstance(cell, list) else str(cell)[:200])
        if len(samples) == SAMPLES:
            self._kinds[path] = infer_kind(self._samples.pop(path), path)


def _are_left_out(cells: Cells) -> bool:
    """Whether its only texts are Debezium's placeholder, which stands for any type."""
    return UNAVAILABLE in cells and all(c == UNAVAILABLE for c in cells if type(c) is str)
