"""Sampled records, their pairs with their nearest neighbours, and the evidence on each pair."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shoal.engine.jit import lean_kernel
from shoal.engine.scmr.assign.member_rings import want
from shoal.engine.scmr.assign.neighbours import look_around
from shoal.engine.scmr.compare.evidence import gather_evidence, is_across
from shoal.engine.scmr.compare.features import (
    FIELD_EVIDENCE,
    MAX_PAIRED_FIELDS,
    WHOLE_FEATURES,
    Whole,
)
from shoal.engine.scmr.compare.lesson import FIELD_TERMS, TERMS_A_FIELD, correction, list_terms
from shoal.engine.scmr.compare.network import judge
from shoal.engine.scmr.compare.similarity import similarity
from shoal.engine.scmr.constants import FAINT, SAMPLE, SAMPLE_OF_EACH_SOURCE
from shoal.engine.scmr.state import Floats, State, Structs
from shoal.engine.scmr.store.memory import Memory

Slots = NDArray[np.int64]
NAMED = -1  # the rank of a pair that was asked for by its slots
_HOPELESS = -12.0  # log-odds, about what the prior gives strangers
PAIR = np.dtype(
    [
        *((name, "<i4") for name in ("left", "right", "rank", "across", "first", "end")),
        ("whole", "<f4", WHOLE_FEATURES),
    ],
    align=True,
)


class Sample(NamedTuple):
    slots: Slots
    pairs: Structs  # those of one left record lie together, nearest first
    fields: Structs  # of a pair, from its `first` to its `end`

    def verdicts(self, s: State, of_all: bool = True) -> Floats:
        """For each pair: the prior's `odds` and `vouched`, and the first as taught."""
        out = np.full((len(self.pairs), 3), _HOPELESS, np.float32)
        _judge_all(s, self.pairs, self.fields, of_all, out, np.zeros((0, 0), np.float32))
        return out

    def terms(self, s: State) -> Floats:
        """Those of a lesson, a row for each pair, for as many places as are in use."""
        width = FIELD_TERMS + (s.columns["place"].max() + 1) * TERMS_A_FIELD
        out, terms = (np.zeros((len(self.pairs), size), np.float32) for size in (3, width))
        _judge_all(s, self.pairs, self.fields, True, out, terms)
        return terms

    def odds(self, s: State) -> Floats:
        """Strangers are not worth judging, nor are pairs with no more in common than they have."""
        return self.verdicts(s, False)[:, 0]

    def taught_odds(self, s: State) -> Floats:
        return self.verdicts(s, False)[:, 2]


def scattered(slots: Slots) -> Slots:
    """In an order that is always the same, and that follows no other."""
    return slots[np.argsort(slots * 0x9E3779B1 & 0xFFFFFFFF)]


def draw(memory: Memory, window: Slots) -> Slots:
    """Spread evenly over the window, but with some of every source."""
    slots = scattered(window)
    sources = memory.s.records["source"][slots]
    order = np.argsort(sources, kind="stable")
    late = np.zeros(len(slots), np.bool_)
    ranks = np.arange(len(slots)) - np.searchsorted(sources[order], sources[order])
    late[order] = ranks >= SAMPLE_OF_EACH_SOURCE
    return slots[np.sort(np.argsort(late, kind="stable")[:SAMPLE])]


def strangers(slots: Slots) -> Slots:
    """One for each record, to show what agrees by chance. A draw is in no order that matters."""
    return np.roll(slots, len(slots) // 2)[:, None].copy()


def gather(memory: Memory, slots: Slots, nearest: int, named: Slots) -> Sample:
    """Pairs each record with so many of its nearest, and with its row of `named` slots."""
    pairs = np.empty(len(slots) * (nearest + named.shape[1]), PAIR)
    paired = min(MAX_PAIRED_FIELDS, len(memory.ontology.columns))
    fields = np.empty(len(pairs) * (paired if paired > 1 else MAX_PAIRED_FIELDS), FIELD_EVIDENCE)
    size, end = memory.fetching(lambda: _gather(memory.s, slots, nearest, named, pairs, fields))
    return Sample(slots, pairs[:size], fields[:end])


@lean_kernel
def _gather(
    s: State, slots: Slots, nearest: int, named: Slots, pairs: Structs, fields: Structs
) -> tuple[int, int]:
    w, size, end, none = s.work[0], 0, 0, -1
    for i in range(len(slots)):
        slot = slots[i]
        want(s, slot)
        for other in named[i]:
            want(s, other)
        if not s.profiles[slot].start:
            continue
        count = min(look_around(s, s.profiles[slot].start, slot, none), nearest)
        for rank in range(0 if w.wanted else count + named.shape[1]):
            other = w.candidates[rank].slot if rank < count else named[i, rank - count]
            if other == slot:
                continue
            pair, start = pairs[size], s.profiles[other].start
            gather_evidence(s, start, s.records[other].neighbourhood, similarity(s, start))
            pair.left, pair.right, pair.rank = slot, other, rank if rank < count else NAMED
            pair.across, pair.first = is_across(s, start), end
            for feature in range(WHOLE_FEATURES):
                pair.whole[feature] = w.whole[feature]
            for field in range(min(w.paired_count, len(fields) - end)):
                fields[end] = w.paired[field]
                end += 1
            pair.end, size = end, size + 1
    return size, end


@lean_kernel
def _judge_all(
    s: State, pairs: Structs, fields: Structs, of_all: bool, out: Floats, terms: Floats
) -> None:
    w = s.work[0]
    for i in range(len(pairs)):
        pair, paired = pairs[i], fields[pairs[i].first : pairs[i].end]
        across, whole = pair.across, pair.whole
        is_chance = whole[Whole.SIMILARITY] < FAINT and whole[Whole.SURPRISE] < 0
        if not of_all and (pair.rank == NAMED or is_chance):
            continue
        odds, vouched = judge(s.network, s.context[across], whole, paired, w.layers)
        out[i, 0], out[i, 1] = odds, vouched
        out[i, 2] = odds + correction(s.lesson[0], w, across, odds, whole, paired)
        for term in w.terms[: list_terms(w, across, odds, whole, paired) if len(terms) else 0]:
            terms[i, term.at] += term.value
