"""Operators' rulings, from an entity model's decisions topic."""

from typing import Any, get_args, get_type_hints

from shoal.schemas import limits
from shoal.schemas.formats.decoder import Refused
from shoal.schemas.mapping.batch import Batch, Faults, take
from shoal.schemas.rows import Decision, Decisions, Member
from shoal.schemas.values.text import as_text

_PATHS = ("type", "left.source", "left.id", "right.source", "right.id")
_RULINGS = get_args(get_type_hints(Decision)["type"])


class DecisionMapping:
    def __init__(self, source_name: str) -> None:
        self._source_name = source_name

    def paths(self) -> dict[str, str | None]:
        return {}

    def map(self, batch: Batch, left_out: set[int]) -> tuple[Decisions | None, Faults]:
        faults: Faults = {}
        columns = zip(*map(batch.cells, _PATHS), strict=True)
        decisions = [_read(*cells) for cells in columns]
        for row, decision in enumerate(decisions):
            if decision is None:
                faults[row] = Refused(
                    "a decision has a type (must-link, cannot-link or forget), and a left and a "
                    "right that each have a source and an id; to withdraw one, send a forget",
                    "field",
                )
        left = batch.rows_left(faults, left_out)
        rows, offsets = list(filter(None, take(decisions, left))), take(batch.offsets, left)
        mapped = Decisions(rows, offsets, source=self._source_name, partition=batch.partition or 0)
        return mapped if rows else None, faults


def _read(ruling: Any, *cells: object) -> Decision | None:
    names = [as_text(cell) for cell in cells if type(cell) in (str, int) and cell != ""]
    if ruling not in _RULINGS or len(names) < 4 or max(map(len, names)) > limits.MAX_ID_CHARS:
        return None
    return Decision(ruling, Member(*names[:2]), Member(*names[2:]))
