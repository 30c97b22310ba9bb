"""Operators' rulings, from an entity model's decisions topic."""

import msgspec

from shoal.schemas import limits
from shoal.schemas.decoders.decoder import Document, Refused
from shoal.schemas.mapping.batch import Batch, Faults, as_text, take
from shoal.schemas.mapping.fields import Field
from shoal.schemas.rows import Decision, Decisions


class DecisionMapping:
    def __init__(self, source_name: str) -> None:
        self._source_name = source_name
        self.fields: list[Field] = []

    def map(self, batch: Batch, left_out: set[int]) -> tuple[Decisions | None, Faults]:
        faults: Faults = {}
        decisions: list[Decision | None] = []
        for row, document in enumerate(batch.documents):
            decisions.append(_read(document))
            if decisions[row] is None:
                faults[row] = Refused(
                    "a decision has a type (must-link, cannot-link or forget), and a left and a "
                    "right that each have a source and an id; to withdraw one, send a forget",
                    "field",
                )
        rows = list(filter(None, take(decisions, batch.rows_left(faults, left_out))))
        mapped = Decisions(rows, source=self._source_name, partition=batch.partition or 0)
        return mapped if rows else None, faults


def _read(document: Document) -> Decision | None:
    for side in ("left", "right"):
        member = document.get(side)
        if isinstance(member, dict) and type(member.get("id")) is int:
            document = document | {side: member | {"id": as_text(member["id"])}}
    try:
        decision = msgspec.convert(document, Decision)
    except msgspec.ValidationError:
        return None
    names = (decision.left.source, decision.left.id, decision.right.source, decision.right.id)
    return decision if max(map(len, names)) <= limits.MAX_ID_CHARS else None
