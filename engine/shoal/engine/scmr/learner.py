"""Learns from a sample of the window, at counts of changes that grow geometrically.

The sample is drawn afresh from the live records each time, so nothing learned keeps a value.
"""

import msgspec
import numpy as np
from numpy.typing import NDArray

from shoal.engine.scmr import fields, member_rings, state
from shoal.engine.scmr.alignment import propose
from shoal.engine.scmr.change_loop import SWEEP, SWEEP_ON
from shoal.engine.scmr.memory import Memory
from shoal.engine.scmr.probes import sample_pairs
from shoal.engine.scmr.rivals import fit_rivals
from shoal.engine.scmr.valley import THRESHOLD, fit_valley
from shoal.engine.scmr.weights import Pairs, one_thread, prior
from shoal.engine.stores import Store
from shoal.schemas.outputs.entities import EntityEvent

Slots = NDArray[np.int64]

_KEY = b"learned"
_SAMPLE = 1500
_SAMPLE_OF_EACH_SOURCE = 100
_SAMPLED_CANDIDATES = 5
_OVERTURNED = 0.006  # the share of matches that a fit may overturn, for each doubling of the wait
_SPARSE = 0.06  # the share of a sparse source's records that may have a duplicate in it
_LONGEST_WAIT = 100_000
_AT_ONCE = 3000  # records that are placed again straight after learning, or in an idle step
_NEWS = 0.02  # of the records: fewer changes since a fit would not repay another


class _Learned(msgspec.Struct):
    due: int = 1  # the count of changes at which to learn next
    since: int = 0  # and that at which the newest source began
    inferred: tuple[int, int] = (0, 0)  # changes since then, and columns, when kinds were inferred
    sparse: list[int] = []
    weights: bytes = b""
    floors: tuple[float, float] = (0, 0)
    fitted: int = 0  # the count of changes at the last fit


class Learner:
    def __init__(self, memory: Memory, store: Store) -> None:
        self._memory, self._s, self._unsaved = memory, memory.s, False
        stored = store.get(_KEY)
        self._learned = msgspec.msgpack.decode(stored, type=_Learned) if stored else _Learned()
        self._s.floors[:] = self._learned.floors
        self._s.sparse[self._learned.sparse] = True
        self._s.weights[:] = prior(THRESHOLD)
        if self._learned.weights:
            self._s.weights[:] = np.frombuffer(self._learned.weights, np.float32).reshape(2, -1)

    @property
    def due(self) -> int:
        return self._learned.due

    def save(self) -> dict[bytes, bytes]:
        if not self._unsaved:
            return {}
        self._learned.weights, self._unsaved = self._s.weights.tobytes(), False
        self._learned.floors = float(self._s.floors[0]), float(self._s.floors[1])
        return {_KEY: msgspec.msgpack.encode(self._learned)}

    @property
    def has_news(self) -> bool:
        """Whether enough has changed since the last fit for an idle model to fit again."""
        totals = self._memory.totals
        return bool(totals["changes"] - self._learned.fitted > _NEWS * totals["records"])

    def sweep_on(self) -> None:
        """Places again some more of the records that the last fit left in doubt."""
        self._memory.command((SWEEP_ON, 0, _AT_ONCE))

    def start_over(self) -> None:
        """A new source has begun, so learn often again."""
        learned, self._unsaved = self._learned, True
        learned.since, learned.inferred = int(self._memory.totals["changes"]), (0, 0)
        learned.due = min(learned.due, learned.since + 1 + min(learned.since // 20, 100))

    @one_thread()
    def learn(self, finishing: bool) -> list[EntityEvent]:
        memory, learned = self._memory, self._learned
        changes = int(memory.totals["changes"])
        age = changes - learned.since
        learned.due, learned.fitted = changes + 1, changes
        self._unsaved = memory.ontology.unsaved = True
        window = memory.window_slots()
        if not len(window):
            return []
        slots, columns = self._sample(window), len(memory.ontology.columns)
        infer = age >= 2 * learned.inferred[0] or columns > learned.inferred[1]
        if infer:
            learned.inferred = age, columns
        weighed = fields.study(memory, slots, infer)
        pairs = self._pairs(slots)
        events = self._align(pairs, window)
        if events:
            weighed = fields.study(memory, slots, infer=True)
        if events or fields.mute_noise(memory, weighed, pairs):
            pairs = self._pairs(slots)
        # The more placements this fit overturns, the sooner comes the next.
        overturned = self._fit(pairs, weighed, window)
        growth = min(max(_OVERTURNED / overturned, 0.15 if changes < 3000 else 0.5), 1)
        growth = 0.7 if changes < 500 else 1.5 if age < changes / 10 else growth
        learned.due += min(int(age * growth), _LONGEST_WAIT - 1)
        memory.command((SWEEP, 0, 2**40 if finishing else _AT_ONCE))
        return events

    def _sample(self, window: Slots) -> Slots:
        """Spread evenly over the window, but with some of every source."""
        slots = window[np.argsort(window * 0x9E3779B1 & 0xFFFFFFFF)]
        sources = self._s.records["source"][slots]
        order = np.argsort(sources, kind="stable")
        late = np.zeros(len(slots), np.bool_)
        ranks = np.arange(len(slots)) - np.searchsorted(sources[order], sources[order])
        late[order] = ranks >= _SAMPLE_OF_EACH_SOURCE
        return slots[np.sort(np.argsort(late, kind="stable")[:_SAMPLE])]

    def _pairs(self, slots: Slots) -> Pairs:
        s, room = self._s, len(slots) * _SAMPLED_CANDIDATES
        pairs, rows = np.empty((room, 2), np.int64), np.empty((room, state.FEATURES), np.float32)
        count = self._memory.fetching(lambda: sample_pairs(s, slots, pairs, rows))
        return Pairs(slots, pairs[:count, 0], pairs[:count, 1], rows[:count])

    def _fit(self, pairs: Pairs, weighed: fields.Weighed, window: Slots) -> float:
        """Returns the share of the sample's matches that the new weights place otherwise."""
        s, sources = self._s, self._s.records["source"]
        flipped = self._find_sparse_sources(pairs, weighed)
        left, right = sources[pairs.left], sources[pairs.right]
        across = (left != right) & (s.sparse[left] | s.sparse[right])
        drift, overturned, matches = 64.0 * flipped, 0, 0
        for which, some in enumerate((pairs.where(~across), pairs.where(across))):
            before = some.rows @ s.weights[which]
            if which:
                s.weights[which] = fit_rivals(some, sources, s.sparse, self._taken(some, window))
            else:
                s.weights[which] = fit_valley(some, weighed.firm, weighed.kinds)
            after = some.rows @ s.weights[which]
            overturned += int(np.count_nonzero((before > 0) != (after > 0)))
            matches += int(np.count_nonzero(after > 0))
            moved = np.abs(after - before)[np.minimum(np.abs(after), np.abs(before)) < 3]
            drift = max(drift, float(np.percentile(moved, 90)) if len(moved) else 0.0)
            alike = some.rows[after > -2, state.TRIGRAMS]
            s.floors[which] = 0.8 * alike.min() if len(alike) >= 100 else 0
        steps = min(int(state.MARGIN_STEPS * (drift + 0.5)), 256)
        self._memory.totals["drift"] = (self._memory.totals["drift"] + steps) & state.DRIFT_MASK
        return (overturned + 1) / (matches + 100)

    def _find_sparse_sources(self, pairs: Pairs, weighed: fields.Weighed) -> bool:
        """Marks the sources that hold few duplicates of their own. Returns whether any changed."""
        s, count = self._s, len(self._memory.ontology.sources)
        if count == 1 or s.unique[:count].all():
            return False
        sources = s.records["source"]
        own = pairs.where(sources[pairs.left] == sources[pairs.right])
        matched = np.unique(own.left[own.rows @ fit_valley(own, weighed.firm, weighed.kinds) > 0])
        doubled = np.bincount(sources[matched], minlength=count)
        sampled = np.bincount(sources[pairs.sample], minlength=count)
        before = s.sparse[:count].copy()
        few = doubled + 1 < np.where(before, 1.5, 1) * _SPARSE * sampled  # slow to change back
        s.sparse[:count] = s.unique[:count] | np.where(sampled > 0, few, before)
        self._learned.sparse = np.flatnonzero(s.sparse & ~s.unique).tolist()
        return bool((s.sparse[:count] != before).any())

    def _taken(self, pairs: Pairs, window: Slots) -> NDArray[np.bool_]:
        """Which candidates outside the sample have another partner in the record's source."""
        if not len(pairs.left):
            return np.zeros(0, np.bool_)
        sources, entities = self._s.records["source"], self._s.records["entity"]
        places = np.sort(entities[window].astype(np.int64) << 16 | sources[window])
        wanted = entities[pairs.right].astype(np.int64) << 16 | sources[pairs.left]
        taken = places[np.minimum(np.searchsorted(places, wanted), len(places) - 1)] == wanted
        taken &= (entities[pairs.left] != entities[pairs.right]) & self._s.sparse[
            sources[pairs.left]
        ]
        return np.asarray(taken & ~np.isin(pairs.right, pairs.sample))

    def _align(self, pairs: Pairs, window: Slots) -> list[EntityEvent]:
        memory, ontology, events = self._memory, self._memory.ontology, []
        sources = list(ontology.sources)
        for a, b in propose(pairs, memory):
            for column in ontology.align(a, b):
                source, name = ontology.columns[column]
                to = ontology.field_name(column)
                events.append(EntityEvent("mapped", source=sources[source], field=name, to=to))
        if events:  # merged records name their fields anew
            records = self._s.records[window]
            mapped = [ontology.sources[event.source or ""] for event in events]
            for entity in np.unique(records["entity"][np.isin(records["source"], mapped)]).tolist():
                member_rings.touch(self._s, entity - 1)
                memory.read_journal()
        return events
