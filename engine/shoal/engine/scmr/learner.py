"""Learns from a sample of the window, at fixed counts of changes."""

from collections import defaultdict

import msgspec
import numpy as np
from numpy.typing import NDArray

from shoal.engine.scmr import membership, state
from shoal.engine.scmr.alignment import propose
from shoal.engine.scmr.changes import SWEEP
from shoal.engine.scmr.memory import Memory
from shoal.engine.scmr.probes import sample_pairs
from shoal.engine.scmr.weights import Pairs, fit_open, fit_unique, prior
from shoal.engine.stores import Store
from shoal.schemas.outputs.entities import EntityEvent

_KEY = b"learned"
_SAMPLE = 1500
_VALUES = 48  # of a field, to infer its kind from
_GROWTH = 1.25
_LONGEST_WAIT = 100_000
_AT_ONCE = 3000  # records that are decided again straight after learning


class _Saved(msgspec.Struct):
    due: int
    since: int
    weights: bytes


class Learner:
    def __init__(self, memory: Memory, store: Store) -> None:
        self._memory, self._s = memory, memory.s
        self.due, self._since = 1, 0  # counts of changes: of the next fit, and the newest source
        self._unsaved = False
        self._s.weights[:] = prior(10)
        self._firm = np.zeros(state.WEIGHED_FIELDS, np.bool_)
        self._kinds = np.zeros(state.WEIGHED_FIELDS, np.int64)
        if stored := store.get(_KEY):
            saved = msgspec.msgpack.decode(stored, type=_Saved)
            self.due, self._since = saved.due, saved.since
            self._s.weights.flat = np.frombuffer(saved.weights, np.float32)

    def save(self) -> dict[bytes, bytes]:
        if not self._unsaved:
            return {}
        self._unsaved = False
        return {
            _KEY: msgspec.msgpack.encode(_Saved(self.due, self._since, self._s.weights.tobytes()))
        }

    def start_over(self) -> None:
        """A new source has begun, so learn often again."""
        self._since = int(self._memory.totals["changes"])
        self.due, self._unsaved = min(self.due, self._since + 1 + self._since // 100), True

    def learn(self, finishing: bool) -> list[EntityEvent]:
        memory, changes = self._memory, int(self._memory.totals["changes"])
        wait = max(int((changes - self._since) * (_GROWTH - 1)), changes // 20, 1)
        self.due = changes + min(wait, _LONGEST_WAIT)
        self._unsaved = memory.ontology.unsaved = True
        slots = self._sample()
        if not len(slots):
            return []
        self._study_fields(slots)
        pairs = self._pairs(slots)
        events = self._align(pairs)
        if events:
            self._study_fields(slots)
            pairs = self._pairs(slots)
        self._fit(pairs)
        memory.totals["epoch"] = (memory.totals["epoch"] + 1) % 2**15
        memory.command((SWEEP, 0, 2**40 if finishing else _AT_ONCE))
        return events

    def _fit(self, pairs: Pairs) -> None:
        s, window = self._s, self._memory.window_slots()
        sources, entities = s.records["source"], s.records["entity"]
        unique = s.unique[sources[pairs.left]] & s.unique[sources[pairs.right]]
        s.weights[0] = fit_open(pairs.where(~unique), self._firm, self._kinds)
        pairs = pairs.where(unique)
        near = np.union1d(window, pairs.right)
        places = entities[near].astype(np.int64) << 16 | sources[near]
        theirs = entities[pairs.right].astype(np.int64) << 16 | sources[pairs.left]
        taken = np.isin(theirs, places) & (entities[pairs.left] != entities[pairs.right])
        taken &= ~np.isin(pairs.right, pairs.sample)  # whose rivals are in the sample
        s.weights[1] = fit_unique(pairs, sources, taken)

    def _sample(self) -> NDArray[np.int64]:
        slots = self._memory.window_slots()
        order = np.argsort(slots * 0x9E3779B1 & 0xFFFFFFFF)  # spread evenly, and alike each time
        return slots[order[:_SAMPLE]]

    def _pairs(self, slots: NDArray[np.int64]) -> Pairs:
        s, room = self._s, len(slots) * int(self._s.knobs[10])
        pairs, rows = np.zeros((room, 2), np.int64), np.zeros((room, state.FEATURES), np.float32)
        count = self._memory.fetching(lambda: sample_pairs(s, slots, pairs, rows))
        return Pairs(slots, pairs[:count, 0], pairs[:count, 1], rows[:count])

    def _study_fields(self, slots: NDArray[np.int64]) -> None:
        """Infers kinds, and gives the commonest fields weights of their own."""
        memory, table = self._memory, self._s.columns
        fields = table["field"].tolist()
        values: dict[int, list[object]] = defaultdict(list)
        for slot in slots[:300].tolist():
            entry = memory.catalog.get(slot)
            record = entry.fields or {}
            columns = memory.ontology.layout(entry.source, record)
            for column, value in zip(columns, record.values(), strict=True):
                values[fields[column]].append(value)
        values.pop(0, None)
        table["features"], self._firm[:] = 0, False
        commonest = sorted(values, key=lambda field: (-len(values[field]), field))
        for rank, field in enumerate(commonest[: state.MAX_FIELDS]):
            memory.ontology.infer(field, values[field][:_VALUES])
            if rank < state.WEIGHED_FIELDS:
                first = state.WHOLE_FEATURES + rank * state.FIELD_FEATURES
                table["features"][table["field"] == field] = first
                kind = self._kinds[rank] = table["kind"][field]
                texts = [str(value) for value in values[field]]
                distinct, digits = len(set(texts)), sum(map(str.isdigit, texts)) > len(texts) / 2
                few = distinct <= len(texts) / 8
                self._firm[rank] = (
                    kind in (state.TEXT, state.NAME, state.LIST, state.DATE) and not few
                ) or (
                    digits
                    and kind in (state.CATEGORY, state.IDENTIFIER)
                    and distinct < 0.9 * len(texts)
                )

    def _align(self, pairs: Pairs) -> list[EntityEvent]:
        memory, ontology, events = self._memory, self._memory.ontology, []
        sources = list(ontology.sources)
        for a, b in propose(pairs, memory):
            for column in ontology.align(a, b):
                source, name = ontology.columns[column]
                to = ontology.field_name(column)
                events.append(EntityEvent("mapped", source=sources[source], field=name, to=to))
        if events:  # merged records name their fields anew
            records = self._s.records[memory.window_slots()]
            mapped = [ontology.sources[event.source or ""] for event in events]
            for entity in np.unique(records["entity"][np.isin(records["source"], mapped)]).tolist():
                membership.touch(self._s, entity - 1)
                memory.read_journal()
        return events
