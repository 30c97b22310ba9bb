"""Questions about a model. None of them changes what it will place or publish."""

from itertools import chain, islice
from typing import Any

import numpy as np

from shoal.engine.scmr.assign.rulings import RULINGS, Rulings
from shoal.engine.scmr.explaining import explain, explain_across, probability
from shoal.engine.scmr.field_by_field import compare_fields, log_odds
from shoal.engine.scmr.learn.asking import best_questions
from shoal.engine.scmr.learn.fields import entity_weights
from shoal.engine.scmr.probes import likely_entities
from shoal.engine.scmr.rebuilding import Rebuild
from shoal.engine.scmr.state import WHOLE
from shoal.engine.scmr.store.entries import Entry
from shoal.engine.scmr.store.ids import INDEX
from shoal.engine.scmr.store.memory import Memory
from shoal.engine.scmr.store.publishing import Publisher
from shoal.engine.scmr.store.word_index import WordIndex
from shoal.schemas.outputs.entities import (
    Entity,
    EntityMetrics,
    Explanation,
    Match,
    Question,
    StoredRecord,
)
from shoal.schemas.rows import Decision, Member
from shoal.schemas.settings.entities import EntitySettings


class Queries:
    def __init__(
        self,
        settings: EntitySettings,
        memory: Memory,
        publisher: Publisher,
        rulings: Rulings,
        rebuild: Rebuild,
    ) -> None:
        self._settings, self._memory = settings, memory
        self._publisher, self._rulings = publisher, rulings
        self._rebuild, self._ids, self._words = rebuild, publisher.ids, WordIndex(memory)

    def metrics(self) -> EntityMetrics:
        s, totals, work = self._memory.s, self._memory.totals, self._memory.work
        count = {name: int(totals[name]) for name in s.totals.dtype.names or ()}
        if s.entities["size"][work["largest_entity"]] != work["largest"]:
            work["largest_entity"] = s.entities["size"].argmax()
            work["largest"] = s.entities["size"][work["largest_entity"]]
        held = *s, self._memory.catalog.ids.table, self._memory.catalog.keys.table
        return EntityMetrics(
            records=count["records"],
            records_in_memory=count["records"] - count["solid_records"],
            entities=count["entities"],
            merges=count["merges"],
            splits=count["splits"],
            purity=count["density"] / WHOLE / count["groups"] if count["groups"] else 1.0,
            largest_entity=int(work["largest"]),
            capped_blocks=count["capped_blocks"],
            state_bytes=sum(array.nbytes for array in held if array.flags.owndata),
            undecided=min(count["unswept"] + self._rebuild.left, count["records"]) + self.is_moving,
        )

    @property
    def is_moving(self) -> bool:
        """Whether it knows of entities that are on their way between partitions."""
        return False

    def expects(self, source: str, id: str) -> bool:
        """Whether it knows that some partition has a record, or soon will."""
        return False

    def _id_of(self, index: int) -> int:
        return int(self._memory.s.entities["generation"][index]) << 32 | index

    def _id_at(self, slot: int) -> int:
        return self._id_of(int(self._memory.s.records["entity"][slot]) - 1)

    def entity_id(self, source: str, id: str) -> str | None:
        slot, entry = self._memory.catalog.find(source, id)
        return self._ids.text(self._id_at(slot)) if entry and entry.fields is not None else None

    def entity(self, id: str) -> Entity | None:
        number = self._ids.parse(id)
        return (
            self._publisher.entities([number])[0]
            if number is not None and self._lives(number)
            else None
        )

    def _lives(self, id: int) -> bool:
        index = id & INDEX
        is_known = index < self._memory.totals["indexes"] and self._id_of(index) == id
        return bool(is_known and self._memory.s.entities["size"][index])

    def successor(self, id: str) -> str | None:
        """The living entity that this one is, or has merged into."""
        if (number := self._ids.parse(id)) is None:
            return None
        last = self._ids.last_successor(number)
        return self._ids.text(last) if self._lives(last) else None

    def last_known_as(self, id: str) -> str:
        """The id that this one had become, when it ended here or left for another partition."""
        number = self._ids.parse(id)
        return id if number is None else self._ids.text(self._ids.last_successor(number))

    def _index_of(self, id: str) -> int:
        return (self._ids.parse(id) or 0) & INDEX

    def field_weights(self, id: str) -> dict[str, float] | None:
        """Each field's weight in an entity (Equation 6). They add up to 1."""
        if not self.entity(id):
            return None
        weights = entity_weights(self._memory, self._index_of(id))
        return {self._memory.ontology.field_name(field): w for field, w in weights.items()}

    def entity_of(self, source: str, id: str) -> Entity | None:
        return self.entity(self.entity_id(source, id) or "")

    def record(self, source: str, id: str) -> StoredRecord | None:
        slot, entry = self._memory.catalog.find(source, id)
        return self._record_at(slot) if entry and entry.fields is not None else None

    def records_of(self, id: str, limit: int, offset: int = 0) -> list[StoredRecord]:
        """A page of a living entity's members, of which its centre is the first."""
        center = int(self._memory.s.entities["center"][index := self._index_of(id)])
        members = self._memory.members(index, offset + limit)
        slots = [center, *(slot for slot in members if slot != center)]
        return list(map(self._record_at, slots[offset : offset + limit]))

    def aligned_fields(self, source: str) -> dict[str, str]:
        """The names that its fields have in merged records, where those differ."""
        return dict(self._memory.ontology.renamed.get(source, {}))

    def _record_at(self, slot: int) -> StoredRecord:
        entry, entity = self._memory.catalog.get(slot), self._ids.text(self._id_at(slot))
        return StoredRecord(entry.source, entry.id or "", entity, dict(entry.fields or {}))

    def search(self, text: str, limit: int = 20, offset: int = 0) -> list[Entity]:
        """A page of the entities that this text names, and then of those with all its words.

        With no text: the densest entities, and then those of one record.
        """
        limit, offset = max(limit, 0), max(offset, 0)
        if not (text := text.strip()):
            return self._entities(self._densest(offset + limit)[0][offset:])
        named, words = self._read_search(text)
        others = self._words.entities_with(words, named, max(0, offset - len(named)))
        return self._entities(list(islice(chain(named[offset:], others), limit)))

    def ranks(self, text: str, limit: int) -> list[int]:
        """Numbers that put a search's first results in order, among those of other partitions."""
        if not (text := text.strip()):
            return self._densest(limit)[1]
        named, words = self._read_search(text)
        return [0] * len(named) + self._words.lengths_with(words, named)[:limit]

    def _read_search(self, text: str) -> tuple[list[int], str]:
        """The entities that it names, and the words to look for."""
        sources = self._memory.ontology.sources
        ids = [self.successor(text), *(self.entity_id(source, text) for source in sources)]
        ids += [self.entity_id(*text.split("/", 1))] if self._is_a_name(text) else []
        named = [self._index_of(id) for id in dict.fromkeys(ids) if id]
        return named, "" if self._is_a_name(text) else text

    def prepare_search(self, text: str) -> bool:
        """Does a bounded part of the indexing that a search needs. Returns whether all is done."""
        text = text.strip()
        return not text or self._is_a_name(text) or self._words.catch_up()

    def _is_a_name(self, text: str) -> bool:
        source, slash, _ = text.partition("/")
        return bool(slash) and (
            source in self._memory.ontology.sources or source in self._memory.edition.paths
        )

    def _entities(self, indexes: list[int]) -> list[Entity]:
        ids = list(map(self._id_of, indexes))
        return [entity for entity in self._publisher.entities(ids) if entity]

    def _densest(self, limit: int) -> tuple[list[int], list[int]]:
        """Their indexes and ranks."""
        rows = self._memory.s.entities
        size = np.minimum(rows["size"], 2**16).astype(np.int32)
        rank = -np.where(size > 1, rows["density"].astype(np.int32) + 1 << 17 | size, size)
        limit = max(0, min(limit, int(self._memory.totals["entities"])))
        best = np.flatnonzero(rank <= np.partition(rank, limit - 1)[limit - 1])
        best = best[np.argsort(rank[best], kind="stable")[:limit]]
        return best.tolist(), rank[best].tolist()

    def matches(self, fields: dict[str, Any], limit: int = 5) -> list[Match]:
        """The entities that a record is most like, best first. It is not stored."""
        memory, agreed = self._memory, self._memory.speller.agreed(fields)
        likely = likely_entities(memory, Entry("", None, None, 0, 0, 0, fields))
        likely.sort(key=lambda found: -found[1])
        total = sum(similarity for _, _, similarity in likely) or 1.0
        likely, found = likely[: max(limit, 0)], []
        entities = self._publisher.entities([id for id, _, _ in likely])
        for entity, (_, odds, similarity) in zip(entities, likely, strict=True):
            if entity:
                theirs = memory.speller.agreed(entity.record)
                allowed = all(a == b or not a or not b for a, b in zip(agreed, theirs, strict=True))
                chance = probability(memory, odds)
                found.append(Match(entity, chance, similarity / total, allowed and odds > 0))
        return found

    def explain(self, left: Member, right: Member) -> Explanation | None:
        """Why two records do or do not share an entity. None if either is unknown."""
        (a, first), (b, second) = (self._memory.catalog.find(m.source, m.id) for m in (left, right))
        if not first or not second or first.fields is None or second.fields is None:
            return None
        return explain(self._memory, self._settings, self._rulings, a, b)

    def explain_across(self, left: Member, right: StoredRecord) -> Explanation | None:
        """As `explain`, for a record of another partition."""
        slot, entry = self._memory.catalog.find(left.source, left.id)
        if not entry or entry.fields is None:
            return None
        return explain_across(self._memory, self._settings, slot, right)

    def review(self, limit: int = 5) -> list[Question]:
        """The pairs on which a decision would help most."""
        memory, questions = self._memory, []
        for a, b in best_questions(memory, self._rulings, limit):
            odds = log_odds(memory, (a, b), entries := [*map(memory.catalog.get, (a, b))])
            left, right, chance = self._record_at(a), self._record_at(b), probability(memory, odds)
            fields = compare_fields(memory, (a, b), entries)
            questions.append(Question(left, right, chance, left.entity == right.entity, fields))
        return questions

    def holds(self, decision: Decision) -> bool:
        """Whether this is the ruling on its two records."""
        a, b = (
            self._memory.catalog.find(m.source, m.id)[0] for m in (decision.left, decision.right)
        )
        return self._rulings.between(a, b) is RULINGS[decision.type]
