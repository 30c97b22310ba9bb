"""An entity model on a store. So far it joins only records whose folded text is the same."""

from typing import Any

import msgspec

from shoal.engine.stores import Store
from shoal.schemas.outputs.entities import (
    Entity,
    EntityEvent,
    EntityMetrics,
    Explanation,
    FieldComparison,
    Link,
    Match,
    StoredRecord,
)
from shoal.schemas.outputs.output import Output
from shoal.schemas.rows import Decisions, Member, Records, Refusal
from shoal.schemas.settings.entities import EntitySettings


def _text(fields: dict[str, Any]) -> str:
    return "".join(c for value in fields.values() for c in str(value).casefold() if c.isalnum())


class EntityModel:
    def __init__(self, settings: EntitySettings, unique_sources: set[str], store: Store) -> None:
        self._store = store
        self._records: dict[Member, StoredRecord] = {}
        self._members: dict[str, list[Member]] = {}
        self._by_text: dict[str, str] = {}
        self._changes: dict[bytes, bytes | None] = {}
        self._outputs: list[Output] = []
        for _, value in store.scan(b"r"):
            self._add(msgspec.json.decode(value, type=StoredRecord))

    def _add(self, record: StoredRecord) -> None:
        member = Member(record.source, record.id)
        self._records[member] = record
        self._members.setdefault(record.entity, []).append(member)
        self._by_text[_text(record.fields)] = record.entity

    def process(self, rows: Records | Decisions, now_ms: int) -> list[Refusal]:
        for row in rows.rows if isinstance(rows, Records) else ():
            member = Member(rows.source, row.id or row.key or "")
            key = f"{member.source}/{member.id}"
            if old := self._records.get(member):
                if old.fields == row.fields:
                    continue
                del self._records[member]
                self._members[old.entity].remove(member)
                self._outputs.append(Output("entities", old.entity, self.entity(old.entity)))
                self._outputs.append(Output("links", key, None))
                self._changes[b"r" + key.encode()] = None
            if row.fields is not None:
                entity = self._by_text.get(_text(row.fields), f"e{len(self._members)}")
                if entity not in self._members:
                    self._outputs.append(Output("events", entity, EntityEvent("born", entity)))
                record = StoredRecord(member.source, member.id, entity, row.fields)
                self._add(record)
                self._changes[b"r" + key.encode()] = msgspec.json.encode(record)
                self._outputs.append(Output("entities", entity, self.entity(entity)))
                self._outputs.append(Output("links", key, Link(member.source, member.id, entity)))
        return []

    def advance(self, now_ms: int, watermark_ms: int | None) -> None:
        pass

    def finish(self) -> None:
        pass

    def flush(self) -> list[Output]:
        self._store.write(self._changes)
        outputs, self._outputs, self._changes = self._outputs, [], {}
        return outputs

    def metrics(self) -> EntityMetrics:
        count = len(self._records)
        return EntityMetrics(count, count, len(self._members), 0, 0, 1.0, 1, 0, 0)

    def entity(self, id: str) -> Entity | None:
        if not (members := self._members.get(id)):
            return None
        first = self._records[members[0]]
        sources = dict.fromkeys(first.fields, first.source)
        return Entity(id, 1, len(members), list(members), first.fields, sources, 1.0, members[0])

    def entity_of(self, source: str, id: str) -> Entity | None:
        record = self.record(source, id)
        return self.entity(record.entity) if record else None

    def record(self, source: str, id: str) -> StoredRecord | None:
        return self._records.get(Member(source, id))

    def search(self, text: str, limit: int = 20) -> list[Entity]:
        wanted = _text({"": text})
        found = (self.entity(id) for known, id in self._by_text.items() if wanted in known)
        return [entity for entity in found if entity][:limit]

    def matches(self, fields: dict[str, Any], limit: int = 5) -> list[Match]:
        entity = self.entity(self._by_text.get(_text(fields), ""))
        return [Match(entity, 1.0, 1.0, True)] if entity else []

    def explain(self, left: Member, right: Member) -> Explanation | None:
        a, b = self._records.get(left), self._records.get(right)
        if not a or not b:
            return None
        same = a.entity == b.entity
        fields = [
            FieldComparison(name, "text", value, b.fields.get(name), None, 0.0)
            for name, value in a.fields.items()
        ]
        reason = "Their text is the same." if same else "Their text differs."
        return Explanation(left, right, same, reason, float(same), 0.5, float(same), fields)
