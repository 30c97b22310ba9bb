"""Entity resolution from Python."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, Self, cast

import msgspec

from shoal.engine.model import Place
from shoal.engine.scmr.model import EntityModel
from shoal.engine.scmr.opening import EntityOpening
from shoal.engine.stores import LOCAL, DiskStore, Local, MemoryStore, Section, Store
from shoal.schemas.outputs.entities import Entity, EntityMetrics, Explanation, Match, Question
from shoal.schemas.outputs.output import Output
from shoal.schemas.rows import Decision, Member, Record
from shoal.schemas.settings.entities import EntitySettings, FieldKind

Name = tuple[str, str]  # of a record: its source and id

# Dates, decimals and NumPy's scalars become what they would be in a message; NaN becomes null.
_encode = msgspec.json.Encoder(
    enc_hook=lambda value: value.tolist() if hasattr(value, "tolist") else str(value)
).encode
_decode = msgspec.json.Decoder(dict[str, Any]).decode


def _plain(record: Mapping[str, Any]) -> dict[str, Any]:
    return _decode(_encode(record if type(record) is dict else dict(record)))


class EntityResolver:
    """Keeps records grouped into entities as they are added, changed and deleted.

    `unique_sources` hold no duplicates of their own. `window` is the number of records to keep in
    memory, and `settings` are those of a pipeline's model. With a `folder` or a `store`, solidified
    entities live there, and a resolver opened on it later goes on where this one stopped. If
    its settings differ, each change also does a step of the rebuild, and `finish` the rest.

    Methods that change something return the messages that the worker would publish.
    """

    def __init__(
        self,
        unique_sources: Iterable[str] = (),
        fields: Mapping[str, FieldKind] | None = None,
        *,
        window: int | None = None,
        folder: str | Path | None = None,
        store: Store | None = None,
        **settings: Any,
    ) -> None:
        settings["fields"] = dict(fields or {})
        if window is not None:
            settings["window"] = {"records": window}
        checked = msgspec.convert(settings, EntitySettings)
        if folder is not None and store is not None:
            raise ValueError("give a folder or a store, not both")
        self._disk = None if folder is None else DiskStore(Path(folder))
        unique = {unique_sources} if isinstance(unique_sources, str) else set(unique_sources)
        lasting = store or self._disk
        local = None
        if self._disk and folder is not None:
            local = Local(Section(self._disk, LOCAL), Path(folder) / "indexes")
        self._opening = EntityOpening(
            checked, unique, lasting or MemoryStore(), local, Place(), lasts=bool(lasting)
        )
        self._model = cast(EntityModel, self._opening.open())

    def _flush(self) -> list[Output]:
        if self._model.has_changed:
            self._model.rebuild_on()
        outputs = self._model.flush()
        self._opening.save(urgently=False)
        return outputs

    def upsert(self, source: str, id: str, record: Mapping[str, Any]) -> list[Output]:
        return self.upsert_many([(source, id, record)])

    def upsert_many(self, rows: Iterable[tuple[str, str, Mapping[str, Any]]]) -> list[Output]:
        """A record past a limit raises ValueError. Those before it are kept, and their changes
        are returned by the next call."""
        take = self._model.take
        try:
            for source, id, record in rows:
                if refusal := take(source, Record(str(id), _plain(record))):
                    raise ValueError(f"{source}/{id!s:.100}: {refusal.cause}")
        finally:
            self._model.apply()
        return self._flush()

    def delete(self, source: str, id: str) -> list[Output]:
        if self._model.record(source, str(id)):
            self._model.take(source, Record(str(id), None))
            self._model.apply()
        return self._flush()

    def decide(
        self, type: Literal["must-link", "cannot-link", "forget"], left: Name, right: Name
    ) -> list[Output]:
        """Rules on two records, which need not have arrived. `forget` withdraws a ruling."""
        if type not in ("must-link", "cannot-link", "forget"):
            raise ValueError(f"{type!r} is not must-link, cannot-link or forget")
        if refusal := self._model.decide(Decision(type, _member(left), _member(right))):
            raise ValueError(refusal.cause)
        return self._flush()

    def review(self, limit: int = 5) -> list[Question]:
        """The pairs on which a decision would help most. None has been ruled on."""
        return self._model.review(limit)

    def finish(self) -> list[Output]:
        """Learns from all the records and decisions so far, without waiting. Others may follow."""
        self._model.finish()
        return self._model.flush()

    def entity_of(self, source: str, id: str) -> str | None:
        return self._model.entity_id(source, str(id))

    def entity(self, id: str) -> Entity | None:
        return self._model.entity(id)

    def successor(self, id: str) -> str | None:
        """The id of the living entity that this one is, or has merged into."""
        return self._model.successor(id)

    def field_weights(self, id: str) -> dict[str, float] | None:
        """How much each field counts in an entity, by the members that have it."""
        return self._model.field_weights(id)

    def entities(self, limit: int | None = None) -> list[Entity]:
        """Densest first, with those of a single record last."""
        return self._model.search("", self.metrics().entities if limit is None else limit)

    def search(self, text: str, limit: int = 20, offset: int = 0) -> list[Entity]:
        """A page of the entities that this text names, and then of those with all its words."""
        return self._model.search(text, limit, offset)

    def matches(self, record: Mapping[str, Any], limit: int = 5) -> list[Match]:
        """The entities that a record is most like. It is not stored."""
        return self._model.matches(_plain(record), limit)

    def explain(self, left: Name, right: Name) -> Explanation | None:
        """Why two records did or did not match. None if either is unknown."""
        return self._model.explain(_member(left), _member(right))

    def metrics(self) -> EntityMetrics:
        return self._model.metrics()

    def close(self) -> None:
        """Closes the folder, after erasing deleted values from its files."""
        self._model.flush()
        if self._disk:
            self._opening.save(urgently=True)
            if self._model.has_deleted:
                self._disk.erase_deleted()
            self._disk.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _member(name: Name) -> Member:
    return Member(name[0], str(name[1]))
