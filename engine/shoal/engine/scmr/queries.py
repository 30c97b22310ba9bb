"""Questions about a model. None of them changes what it will place or publish."""

from itertools import chain, islice
from typing import Any

import numpy as np

from shoal.engine.scmr.assign.rulings import Rulings
from shoal.engine.scmr.explaining import explain, probability
from shoal.engine.scmr.learn.fields import entity_weights
from shoal.engine.scmr.probes import likely_entities
from shoal.engine.scmr.state import WHOLE
from shoal.engine.scmr.store.catalog import Entry
from shoal.engine.scmr.store.memory import Memory
from shoal.engine.scmr.store.publishing import Publisher, id_text, parse_id
from shoal.engine.scmr.store.word_index import WordIndex
from shoal.schemas.outputs.entities import Entity, EntityMetrics, Explanation, Match, StoredRecord
from shoal.schemas.rows import Member
from shoal.schemas.settings.entities import EntitySettings


class Queries:
    def __init__(
        self, settings: EntitySettings, memory: Memory, publisher: Publisher, rulings: Rulings
    ) -> None:
        self._settings, self._memory = settings, memory
        self._publisher, self._rulings = publisher, rulings
        self._words = WordIndex(memory)

    def metrics(self) -> EntityMetrics:
        s, totals, work = self._memory.s, self._memory.totals, self._memory.work
        count = {name: int(totals[name]) for name in s.totals.dtype.names or ()}
        if s.entities["size"][work["largest_entity"]] != work["largest"]:
            work["largest_entity"] = s.entities["size"].argmax()
            work["largest"] = s.entities["size"][work["largest_entity"]]
        names = self._memory.catalog.ids.table, self._memory.catalog.keys.table
        return EntityMetrics(
            records=count["records"],
            records_in_memory=count["records"] - count["solid_records"],
            entities=count["entities"],
            merges=count["merges"],
            splits=count["splits"],
            purity=count["density"] / WHOLE / count["groups"] if count["groups"] else 1.0,
            largest_entity=int(work["largest"]),
            capped_blocks=count["capped_blocks"],
            state_bytes=sum(array.nbytes for array in (*s, *names)),
            undecided=min(count["unswept"], count["records"]),
        )

    def _id_of(self, index: int) -> int:
        return int(self._memory.s.entities["generation"][index]) << 32 | index

    def _id_at(self, slot: int) -> int:
        return self._id_of(int(self._memory.s.records["entity"][slot]) - 1)

    def entity_id(self, source: str, id: str) -> str | None:
        slot, entry = self._memory.catalog.find(source, id)
        return id_text(self._id_at(slot)) if entry and entry.fields is not None else None

    def entity(self, id: str) -> Entity | None:
        number = parse_id(id)
        if number is None or number % 2**32 >= self._memory.totals["indexes"]:
            return None
        return self._publisher.entities([number])[0]

    def field_weights(self, id: str) -> dict[str, float] | None:
        """Each field's weight in an entity (Equation 6). They add up to 1."""
        if not self.entity(id):
            return None
        weights = entity_weights(self._memory, (parse_id(id) or 0) % 2**32)
        return {self._memory.ontology.field_name(field): w for field, w in weights.items()}

    def entity_of(self, source: str, id: str) -> Entity | None:
        return self.entity(self.entity_id(source, id) or "")

    def record(self, source: str, id: str) -> StoredRecord | None:
        slot, entry = self._memory.catalog.find(source, id)
        if not entry or entry.fields is None:
            return None
        return StoredRecord(source, id, id_text(self._id_at(slot)), dict(entry.fields))

    def search(self, text: str, limit: int = 20, offset: int = 0) -> list[Entity]:
        """A page of the entities that this text names, and then of those with all its words.

        With no text: the densest entities, and then those of one record.
        """
        limit, offset, sources = max(limit, 0), max(offset, 0), self._memory.ontology.sources
        if not (text := text.strip()):
            return self._entities(self._densest(offset + limit)[offset:])
        ids = [text, *(self.entity_id(source, text) for source in sources)]
        ids += [self.entity_id(*text.split("/", 1))] if self._is_a_name(text) else []
        named = [(parse_id(id) or 0) % 2**32 for id in dict.fromkeys(ids) if id and self.entity(id)]
        words, skip = "" if self._is_a_name(text) else text, max(0, offset - len(named))
        found = chain(named[offset:], self._words.entities_with(words, named, skip))
        return self._entities(list(islice(found, limit)))

    def prepare_search(self, text: str) -> bool:
        """Does a bounded part of the indexing that a search needs. Returns whether all is done."""
        text = text.strip()
        return not text or self._is_a_name(text) or self._words.catch_up()

    def _is_a_name(self, text: str) -> bool:
        source, slash, _ = text.partition("/")
        return bool(slash) and source in self._memory.ontology.sources

    def _entities(self, indexes: list[int]) -> list[Entity]:
        ids = list(map(self._id_of, indexes))
        return [entity for entity in self._publisher.entities(ids) if entity]

    def _densest(self, limit: int) -> list[int]:
        rows = self._memory.s.entities
        size = np.minimum(rows["size"], 2**16).astype(np.int32)
        rank = -np.where(size > 1, rows["density"].astype(np.int32) + 1 << 17 | size, size)
        limit = max(0, min(limit, int(self._memory.totals["entities"])))
        best = np.flatnonzero(rank <= np.partition(rank, limit - 1)[limit - 1])
        return list(map(int, best[np.argsort(rank[best], kind="stable")[:limit]]))

    def matches(self, fields: dict[str, Any], limit: int = 5) -> list[Match]:
        """The entities that a record is most like, best first. It is not stored."""
        memory, agreed = self._memory, self._memory.reader.agreed(fields)
        likely = likely_entities(memory, Entry("", None, None, 0, 0, 0, fields))
        likely.sort(key=lambda found: -found[1])
        total = sum(similarity for _, _, similarity in likely) or 1.0
        likely, found = likely[: max(limit, 0)], []
        entities = self._publisher.entities([id for id, _, _ in likely])
        for entity, (_, odds, similarity) in zip(entities, likely, strict=True):
            if entity:
                theirs = memory.reader.agreed(entity.record)
                allowed = all(a == b or not a or not b for a, b in zip(agreed, theirs, strict=True))
                found.append(
                    Match(entity, probability(odds), similarity / total, allowed and odds > 0)
                )
        return found

    def explain(self, left: Member, right: Member) -> Explanation | None:
        """Why two records do or do not share an entity. None if either is unknown."""
        (a, first), (b, second) = (self._memory.catalog.find(m.source, m.id) for m in (left, right))
        if not first or not second or first.fields is None or second.fields is None:
            return None
        return explain(self._memory, self._settings, self._rulings, a, b)
