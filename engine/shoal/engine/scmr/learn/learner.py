"""Learns from a sample of the window, at counts of changes that grow geometrically.

The sample is drawn afresh from the live records each time, so nothing learned keeps a value.
"""

from collections.abc import Callable
from typing import NamedTuple
from zlib import crc32

import msgspec
import numpy as np

from shoal.engine.scmr import constants, state
from shoal.engine.scmr.assign import member_rings
from shoal.engine.scmr.assign.change_loop import SWEEP, SWEEP_ON
from shoal.engine.scmr.assign.rulings import Examples, Rulings
from shoal.engine.scmr.compare.features import ACROSS, WITHIN, Whole
from shoal.engine.scmr.learn import fields
from shoal.engine.scmr.learn.alignment import propose
from shoal.engine.scmr.learn.prior import shipped
from shoal.engine.scmr.learn.sample import Sample, Slots, draw, gather, strangers
from shoal.engine.scmr.learn.survey import Surveyor
from shoal.engine.scmr.learn.teaching import examples_of, install, ruled_pairs, teach
from shoal.engine.scmr.state import Floats
from shoal.engine.scmr.store.memory import Memory
from shoal.engine.scmr.store.ontology import Column
from shoal.engine.stores import Store
from shoal.engine.threads import one_thread
from shoal.schemas.outputs.entities import EntityEvent

_KEY = b"learned"


class _Learned(msgspec.Struct):
    due: int = 1  # the count of changes at which to learn next
    since: int = 0  # and that at which the newest source began
    inferred: tuple[int, int] = (0, 0)  # changes since then, and columns, when kinds were inferred
    sparse: list[int] = []
    fitted: int = 0  # the count of changes at the last fit
    prior: str = ""  # the digest of the one that made the context
    contexts: list[bytes] = []  # without their unused places
    outdated: bool = False  # whether another prior made the placements
    lesson: bytes = b""  # its weights, likewise
    decisions: int = 0  # since the last fit
    shared: int = 0  # a digest of the ruled pairs that other partitions have been shown


class Fit(NamedTuple):
    events: list[EntityEvent]
    was_overruled: bool = False  # whether new decisions overturned any of the sample


def _wait(changes: int, age: int, overturned: float) -> int:
    """The more placements a fit overturns, the sooner comes the next."""
    least = constants.GROWTH[changes >= constants.CHEAP_FITS]
    growth = min(max(constants.OVERTURNED / overturned, least), constants.GROWTH[-1])
    if changes < constants.FEW_RECORDS:
        growth = constants.EARLY_GROWTH
    elif age < constants.NEW_SOURCE * changes:
        growth = constants.NEW_SOURCE_GROWTH
    return min(int(age * growth), constants.LONGEST_WAIT - 1)


def _floor(sample: Sample, odds: Floats, across: int) -> float:
    """The similarity under which a candidate is not weighed."""
    pairs = sample.pairs
    alike = pairs["whole"][:, Whole.SIMILARITY]
    likely = alike[(odds > constants.LEAST_VOUCHER) & (pairs["across"] == across)]
    if len(likely) >= constants.FEWEST_FOR_FLOOR:
        least = float(np.quantile(likely, constants.FLOOR_QUANTILE))
        return min(constants.FLOOR_SLACK * least, constants.HIGHEST_FLOOR)
    nearest = alike[pairs["rank"] == 0]
    usual = float(np.median(nearest)) if len(nearest) else 0.0
    return min(constants.FLOOR_SLACK * float(likely.min(initial=usual)), constants.FAINT)


class Learner:
    def __init__(self, memory: Memory, rulings: Rulings, store: Store, afresh: bool) -> None:
        """It fits `afresh` where what was learned belongs to other settings."""
        self._memory, self._prior, self._unsaved = memory, shipped(), False
        self._rulings = rulings
        self.propose_elsewhere: Callable[[Column, Column], None] | None = None  # what to align
        self.share_examples: Callable[[Examples], None] | None = None
        stored = store.get(_KEY)
        self._learned = msgspec.msgpack.decode(stored, type=_Learned) if stored else _Learned()
        self._s.sources["sparse"][self._learned.sparse] = True
        self._prior.install(self._s)
        is_same_prior = self._learned.prior == self._prior.digest
        if is_same_prior and not afresh:
            for row, saved in zip(self._context_bytes, self._learned.contexts, strict=True):
                row[: len(saved)] = np.frombuffer(saved, np.uint8)
            install(self._s, np.frombuffer(self._learned.lesson, np.float32))
            return
        if not is_same_prior:
            self._learned.prior, self._learned.outdated = self._prior.digest, bool(stored)
            self._learned.fitted = 0
        self._unsaved = memory.ontology.unsaved = True
        with one_thread():
            slots = draw(memory, memory.window_slots())
            fields.study(memory, slots)
            self._fit(self._gather(slots))

    @property
    def _s(self) -> state.State:
        return self._memory.s

    @property
    def _context_bytes(self) -> np.ndarray:
        return self._s.context.view(np.uint8).reshape(2, -1)

    @property
    def due(self) -> int:
        return self._learned.due

    def save(self) -> dict[bytes, bytes]:
        if not self._unsaved:
            return {}
        self._learned.contexts = [row.tobytes().rstrip(b"\0") for row in self._context_bytes]
        self._learned.lesson = np.trim_zeros(self._s.lesson["weights"][0], "b").tobytes()
        self._unsaved = False
        return {_KEY: msgspec.msgpack.encode(self._learned)}

    @property
    def has_news(self) -> bool:
        """Whether enough has changed since the last fit for an idle model to fit again."""
        totals, learned = self._memory.totals, self._learned
        are_many = totals["changes"] - learned.fitted > constants.NEWS * totals["records"]
        return bool(are_many or learned.decisions)

    def count_decision(self) -> bool:
        """Returns whether enough have come to fit again."""
        self._learned.decisions, self._unsaved = self._learned.decisions + 1, True
        due = max(constants.FEWEST_DECISIONS, constants.NEW_DECISIONS * self._rulings.count)
        return self._learned.decisions >= due

    def sweep_on(self) -> None:
        """Places again some more of the records that the last fit left in doubt."""
        self._memory.command((SWEEP_ON, 0, constants.AT_ONCE))

    def start_over(self) -> None:
        """A new source has begun, so learn often again."""
        learned, self._unsaved = self._learned, True
        learned.since, learned.inferred = int(self._memory.totals["changes"]), (0, 0)
        learned.due = min(learned.due, learned.since + 1 + min(learned.since // 20, 100))

    @one_thread()
    def learn(self, finishing: bool) -> Fit:
        memory, learned = self._memory, self._learned
        changes = int(memory.totals["changes"])
        age = changes - learned.since
        has_decisions = learned.decisions > 0
        learned.due, learned.fitted, learned.decisions = changes + 1, changes, 0
        self._unsaved = memory.ontology.unsaved = True
        window = memory.window_slots()
        if not len(window):
            self._share()
            return Fit([])
        slots, columns = draw(memory, window), len(memory.ontology.columns)
        if age >= 2 * learned.inferred[0] or columns > learned.inferred[1]:
            learned.inferred = age, columns
            fields.study(memory, slots)
        sample = self._gather(slots)
        events = self._align(sample)
        if events:
            fields.study(memory, slots)
        if events or fields.mute_noise(memory, sample):
            sample = self._gather(slots)
        before = sample.taught_odds(self._s) - self._s.lesson["threshold"]
        after = self._fit(sample)
        overruled = np.abs(after - before)[((before > 0) != (after > 0)) & has_decisions]
        overturned = self._note_drift(sample, before, after, overruled.max(initial=0))
        self._share()
        learned.due += _wait(changes, age, overturned)
        memory.command((SWEEP, 0, 2**40 if finishing else constants.AT_ONCE))
        return Fit(events, len(overruled) > 0)

    def _share(self) -> None:
        if self.share_examples:
            ruled = ruled_pairs(self._memory, self._rulings)
            if (digest := crc32(ruled.tobytes())) != self._learned.shared:
                self._learned.shared = digest
                self.share_examples(examples_of(self._memory, ruled))

    def _gather(self, slots: Slots) -> Sample:
        return gather(self._memory, slots, constants.SAMPLED_CANDIDATES, strangers(slots))

    def _fit(self, sample: Sample) -> Floats:
        """Returns the sample's log-odds, less the threshold."""
        s = self._s
        odds = self._prior.fit(s, sample, Surveyor(s, sample, fields.by_place(self._memory)))
        teach(self._memory, self._rulings, sample)
        odds = sample.taught_odds(s) if s.lesson["is_taught"] else odds
        odds -= s.lesson["threshold"]
        for across in (WITHIN, ACROSS):
            s.context["floor"][across] = _floor(sample, odds, across)
        return odds

    def _note_drift(self, sample: Sample, before: Floats, after: Floats, least: float) -> float:
        """Returns the share of the sample's matches that the new context places otherwise."""
        totals, learned = self._memory.totals, self._learned
        moved = np.abs(after - before)[
            np.minimum(np.abs(after), np.abs(before)) < constants.CLOSE_CALL
        ]
        drift = float(np.percentile(moved, constants.DRIFT_PERCENTILE)) if len(moved) else 0.0
        drift = max(drift, least)
        is_small = len(after) < constants.FEWEST_FOR_DRIFT
        if self._find_sparse_sources(sample, after) or learned.outdated or is_small:
            drift, learned.outdated = constants.EVERY_RECORD, False
        steps = int(state.MARGIN_STEPS * min(drift + constants.DRIFT_SLACK, constants.EVERY_RECORD))
        totals["drift"] = (totals["drift"] + steps) & state.DRIFT_MASK
        overturned = np.count_nonzero((before > 0) != (after > 0))
        return float((overturned + 1) / (np.count_nonzero(after > 0) + 100))

    def _find_sparse_sources(self, sample: Sample, odds: Floats) -> bool:
        """Marks the sources that hold few duplicates of their own. Returns whether any changed."""
        count, source_of = len(self._memory.ontology.sources), self._s.records["source"]
        unique, sparse = self._s.sources["unique"][:count], self._s.sources["sparse"][:count]
        if count == 1 or unique.all():
            return False
        matched = np.unique(sample.pairs["left"][(odds > 0) & (sample.pairs["across"] == WITHIN)])
        doubled = np.bincount(source_of[matched], minlength=count)
        sampled = np.bincount(source_of[sample.slots], minlength=count)
        before = sparse.copy()
        few = doubled + 1 < np.where(before, constants.SPARSE_STAYS, 1) * constants.SPARSE * sampled
        sparse[:] = unique | np.where(sampled > 0, few, before)
        self._learned.sparse = np.flatnonzero(sparse & ~unique).tolist()
        return bool((sparse != before).any())

    def _align(self, sample: Sample) -> list[EntityEvent]:
        ontology, events = self._memory.ontology, []
        for pair in propose(sample.pairs, self._memory):
            if self.propose_elsewhere:
                self.propose_elsewhere(*map(ontology.first_column, pair))
            else:
                events += ontology.align(*ontology.by_precedence(*pair))
        self.follow_alignment(events)
        return events

    def follow_alignment(self, events: list[EntityEvent]) -> None:
        memory, ontology = self._memory, self._memory.ontology
        if events:  # merged records name their fields anew
            records = self._s.records[memory.window_slots()]
            mapped = [ontology.sources[event.source or ""] for event in events]
            for entity in np.unique(records["entity"][np.isin(records["source"], mapped)]).tolist():
                member_rings.touch(self._s, entity - 1)
                memory.read_journal()

    def study_again(self) -> None:
        self._learned.inferred = 0, 0
