"""Runs a problem through the engine's own reading, blocking and comparing, and labels the pairs."""

from collections import defaultdict
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shoal.engine.scmr.compare.features import Whole
from shoal.engine.scmr.constants import SAMPLED_CANDIDATES
from shoal.engine.scmr.learn import fields
from shoal.engine.scmr.learn.sample import NAMED, Sample, Slots, draw, gather, strangers
from shoal.engine.scmr.learn.survey import Surveyor
from shoal.engine.scmr.state import State, Structs
from shoal.engine.scmr.store.catalog import CHUNK
from shoal.engine.scmr.store.edition import Edition
from shoal.engine.scmr.store.entries import Entry
from shoal.engine.scmr.store.indexes import Indexes
from shoal.engine.scmr.store.memory import Memory
from shoal.engine.stores import MemoryStore
from shoal.schemas.settings.entities import EntitySettings, FieldKind
from shoal.schemas.values.kinds import infer_kind, mailboxes_in
from training.entities.problems import Problem
from training.generated_records import Labelled

Mask = NDArray[np.bool_]

_NOTHING_IS_WEIGHED = 2  # a floor above any similarity
_NEAREST = 5  # candidates of a record; further ones are seldom in doubt
_FIRST = 300  # records, from which fields are first studied
_MATES = 1200


class Lesson(NamedTuple):
    """A problem's labelled pairs."""

    surveyor: Surveyor
    candidates: Sample
    are_one: Mask
    are_beaten: Mask  # false, and a nearer true pair takes the place anyway
    mates: Sample  # of a record, with another record of its candidate's thing
    vouchers: Slots  # that candidate's pair
    contrasts: Sample
    contrasts_are_one: Mask
    missed: float  # see `World`


def _kinds(problem: Problem) -> dict[str, FieldKind]:
    values = defaultdict(list)
    for record in problem.records[: 100 * problem.declares_kinds]:
        for name, value in record.fields.items():
            values[name].append(value)
    mailboxes = mailboxes_in(values.values())
    return {name: infer_kind(values[name], name, mailboxes) for name in values}


def _write(memory: Memory, records: Sequence[Labelled]) -> None:
    for start in range(0, len(records), CHUNK):
        writes = []
        for record in records[start : start + CHUNK]:
            memory.ontology.source(record.source)
            slot = memory.catalog.new_slot()
            entry = Entry(record.source, str(slot), None, 0, 0, 0, record.fields)
            memory.catalog.put(slot, entry, None)
            writes.append((slot, entry, None, None))
        memory.write(writes)


def _gather(memory: Memory, lefts: Slots, nearest: int, named: Slots) -> Sample:
    sample = gather(memory, lefts.copy(), nearest, named.reshape(-1, 1).copy())
    return sample._replace(pairs=sample.pairs.copy(), fields=sample.fields.copy())


def lesson_of(problem: Problem) -> Lesson:
    settings, store = EntitySettings(fields=_kinds(problem)), MemoryStore()
    memory = Memory(settings, problem.unique, store, Indexes(settings, store, Edition()))
    memory.s.context["floor"] = _NOTHING_IS_WEIGHED
    for records in filter(None, (problem.records[:_FIRST], problem.records[_FIRST:])):
        _write(memory, records)
        fields.study(memory, slots := draw(memory, memory.window_slots()))
        fields.mute_noise(memory, _gather(memory, slots[:_FIRST], 1, strangers(slots[:_FIRST])))
    candidates = _gather(memory, slots, _NEAREST, strangers(slots))
    pairs, truth = candidates.pairs, np.array([record.truth for record in problem.records])
    are_one = truth[pairs["left"]] == truth[pairs["right"]]
    are_beaten = _are_beaten(memory.s, pairs, truth, are_one)
    vouchers, lefts, mates = _choose_mates(memory.s, pairs, truth)
    vouched = _gather(memory, lefts, 0, mates)
    surveyor = Surveyor(memory.s, candidates, fields.by_place(memory))

    _write(memory, [record for pair in problem.contrasts for record in pair])
    lefts = np.arange(len(problem.contrasts)) * 2 + len(truth)
    contrasts = _gather(memory, lefts, 0, lefts + 1)
    agree = np.array([left.truth == right.truth for left, right in problem.contrasts], np.bool_)
    return Lesson(
        surveyor,
        candidates,
        are_one,
        are_beaten,
        vouched,
        vouchers,
        contrasts,
        agree,
        problem.missed,
    )


def _are_beaten(s: State, pairs: Structs, truth: Slots, are_one: Mask) -> Mask:
    source, left, right = s.records["source"][: len(truth)], pairs["left"], pairs["right"]
    place = np.unique(left.astype(np.int64) << 8 | source[right], return_inverse=True)[1]
    alike, partner = pairs["whole"][:, Whole.SIMILARITY], np.zeros(len(pairs))
    np.maximum.at(partner, place[are_one], alike[are_one])
    is_taken = np.isin(truth[right] << 8 | source[left], truth << 8 | source)
    is_taken &= pairs["whole"][:, Whole.LESS_OVER_FIRST] < -0.1
    return ~are_one & s.sources["unique"][source[right]] & ((partner[place] > alike) | is_taken)


def _choose_mates(s: State, pairs: Structs, truth: Slots) -> Slots:
    """Three rows: a pair, its left record, and another record of its right one's thing."""
    source, members = s.records["source"], defaultdict(list)
    for slot, thing in enumerate(truth.tolist()):
        members[thing].append(slot)
    rng, chosen = Random(len(truth)), {}
    for at in np.flatnonzero((pairs["rank"] != NAMED) & (pairs["rank"] < SAMPLED_CANDIDATES)):
        left, right = int(pairs["left"][at]), int(pairs["right"][at])
        mates = [slot for slot in members[truth[right]] if slot not in (left, right)]
        if s.sources["unique"][source[left]]:
            mates = [slot for slot in mates if source[slot] != source[left]]
        if mates and (left, truth[right]) not in chosen and len(chosen) < _MATES:
            chosen[left, truth[right]] = at, left, rng.choice(mates)
    return np.array(list(chosen.values()), np.int64).reshape(-1, 3).T.copy()
