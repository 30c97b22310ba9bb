"""Models of `type: entities`."""

from typing import Any

from shoal.engine.model import Figure, Model, ModelKind, Opening, Place, Preparation
from shoal.engine.stores import Local, Store
from shoal.schemas.outputs.contracts import CONTRACTS
from shoal.schemas.outputs.topics import Topic
from shoal.schemas.settings.entities import EntitySettings

_REBUILT = "it rebuilds its entities from the stored records"
_PREPARED_ROWS, _EMBEDDED_ROWS = 5000, 16
_EFFECTS = {
    "window": "it applies at once",
    "threshold": "it decides its records again",
    "priority": "it publishes the merged records that change",
    "merge": "it publishes the merged records that change",
}


class EntityKind(ModelKind[EntitySettings]):
    settings_type = EntitySettings
    topics = {
        "entities": Topic(CONTRACTS["entities"], "compacted"),
        "links": Topic(CONTRACTS["links"], "compacted", holds_values=False),
        "events": Topic(CONTRACTS["entity-events"], "expiring"),
        "decisions": Topic(CONTRACTS["decisions"], "for ever", is_input=True),
    }
    takes_rows_twice = sends_memos = True
    metrics = CONTRACTS["entity-metrics"]
    figures = {
        "records": Figure("records", "Records held, in memory and on disk."),
        "records_in_memory": Figure("records_in_memory", "Records that have not solidified."),
        "undecided": Figure("undecided_records", "Records that wait to be decided again."),
        "entities": Figure("entities", "Entities."),
        "merges": Figure("entity_merges_total", "Merges of entities."),
        "splits": Figure("entity_splits_total", "Splits of entities."),
        "purity": Figure("purity_ratio", "The mean density of entities with several records."),
        "largest_entity": Figure("largest_entity_records", "Records in the largest entity."),
        "capped_blocks": Figure("capped_blocks_total", "Blocks too large to compare in full."),
        "state_bytes": Figure(
            "entity_memory_bytes", "Memory of its arrays, but for those in files."
        ),
    }

    @property
    def is_spread(self) -> bool:
        return bool(self.settings.scope)

    def summary(self) -> dict[str, Any]:
        return {"fields": list(self.settings.fields)}

    def effect_of_change(self, key: str, before: EntitySettings) -> str:
        now = self.settings
        added = [name for name in now.fields_read if name not in before.fields_read]
        if key == "fields" and before.fields and (added or not now.fields):
            lacking = ", ".join(added) or "the other fields"
            if now.fill:
                return f"{_REBUILT}, and reads its topics again for {lacking}"
            return f"{_REBUILT}. Only with `fill: true` does it read its topics again for {lacking}"
        return _EFFECTS.get(key, _REBUILT)

    @classmethod
    def rehearse(cls) -> None:
        from shoal.engine.scmr.rehearsal import rehearse

        rehearse()

    def _paths(self) -> dict[str, dict[str, list[str]]]:
        return {
            name: {field: rule.paths for field, rule in source.rules.items() if rule.paths}
            for name, source in self.pipeline.sources.items()
            if self.name in source.models
        }

    def publishes(self, model: Any, key: str) -> bool:
        return model.entity(key) is not None

    def preparation(self) -> Preparation:
        from shoal.engine.scmr.compare.speller import Speller
        from shoal.engine.scmr.store.edition import Edition, edition_of

        edition = edition_of(self.settings, (), self._paths(), "", Edition())
        speller = Speller(self.settings, edition.spelling)
        return Preparation(speller.prepare, _EMBEDDED_ROWS if edition.embedded else _PREPARED_ROWS)

    def open(self, store: Store) -> Model[Any]:
        return self.opening(store, None, Place()).open()

    def opening(self, store: Store, local: Local | None, place: Place) -> Opening:
        from shoal.engine.scmr.opening import EntityOpening

        pipeline, sources = self.pipeline, self.pipeline.sources.items()
        # Under a new name or in a new format, it publishes everything again.
        audience = "" if self.settings.was in (None, self.name) else self.name
        audience += "" if pipeline.output.format == "json" else f" as {pipeline.output.format}"
        return EntityOpening(
            self.settings,
            {name for name, source in sources if source.unique},
            store,
            local,
            place,
            paths=self._paths(),
            audience=audience,
            tables=frozenset(name for name, source in sources if source.format == "debezium"),
            remember_deletes_ms=pipeline.erase_after_ms,
            lasts=self.first is not None,
        )
