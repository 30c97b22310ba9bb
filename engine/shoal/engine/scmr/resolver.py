"""Entity resolution from Python."""

from collections.abc import Iterable, Mapping
from typing import Any

from shoal.engine.scmr.model import EntityModel
from shoal.engine.stores import MemoryStore
from shoal.schemas.outputs.entities import Explanation
from shoal.schemas.outputs.output import Output
from shoal.schemas.rows import Member, Record, Records
from shoal.schemas.settings.entities import EntitySettings, Kind


class EntityResolver:
    def __init__(
        self, unique_sources: Iterable[str] = (), fields: Mapping[str, Kind] | None = None
    ) -> None:
        settings = EntitySettings(fields=dict(fields or {}))
        self._model = EntityModel(settings, set(unique_sources), MemoryStore())

    def upsert(self, source: str, id: str, record: Mapping[str, Any]) -> list[Output]:
        return self.upsert_many([(source, id, record)])

    def upsert_many(self, rows: Iterable[tuple[str, str, Mapping[str, Any]]]) -> list[Output]:
        for source, id, record in rows:
            self._model.process(Records(source=source, rows=[Record(id, dict(record))]), 0)
        return self._model.flush()

    def delete(self, source: str, id: str) -> list[Output]:
        self._model.process(Records(source=source, rows=[Record(id, None)]), 0)
        return self._model.flush()

    def entity_of(self, source: str, id: str) -> str | None:
        record = self._model.record(source, id)
        return record.entity if record else None

    def explain(self, left: tuple[str, str], right: tuple[str, str]) -> Explanation | None:
        return self._model.explain(Member(*left), Member(*right))
