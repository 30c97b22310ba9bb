"""The log-odds that a record belongs with an entity, or that two groups are one.

The best pair vouches for the link, so a record matches on any value that a member has. Each other
pair then counts for or against by the prior's `vouched`, so that one stray pair chains no groups.
A pair with nothing to compare counts neither way.
"""

from shoal.engine.jit import lean_inline, lean_loop
from shoal.engine.scmr.assign.blocking import mates_among
from shoal.engine.scmr.assign.member_rings import entity_of
from shoal.engine.scmr.compare.evidence import are_incomparable, is_across, log_odds
from shoal.engine.scmr.compare.similarity import similarity
from shoal.engine.scmr.constants import (
    DOUBT,
    FROM_ONE_ENTITY,
    REPRESENTATIVES,
    UNRELATED,
    VOUCHER_SHARE,
)
from shoal.engine.scmr.state import State, Struct

NEVER = -1000.0


@lean_loop
def verdict_on(s: State, slot: int) -> Struct:
    """The tie of one pair: a record, and the one in focus."""
    w, start = s.work[0], s.profiles[slot].start
    for verdict in w.verdicts[: w.verdict_count]:
        if verdict.slot == slot:
            return verdict.tie
    verdict = w.verdicts[w.verdict_count]
    verdict.slot, w.verdict_count = slot, w.verdict_count + 1
    odds, vouched = log_odds(s, start, s.records[slot].neighbourhood, similarity(s, start))
    counted = max(odds, UNRELATED)
    if odds < 0 and are_incomparable(s, start):
        vouched = counted = 0.0
    tie = verdict.tie
    tie.best, tie.best_vouched, tie.vouched, tie.odds = odds, vouched, vouched, counted
    return tie


@lean_inline
def untie(tie: Struct) -> None:
    tie.best, tie.best_vouched, tie.vouched, tie.odds = NEVER, 0, 0, 0


@lean_inline
def add_tie(tie: Struct, other: Struct) -> None:
    if other.best > tie.best:
        tie.best, tie.best_vouched = other.best, other.best_vouched
    tie.vouched, tie.odds = tie.vouched + other.vouched, tie.odds + other.odds


@lean_inline
def linkage(tie: Struct, pairs: int, are_groups: bool) -> float:
    if pairs < 2:
        return float(tie.best)
    vouched = VOUCHER_SHARE * tie.best + (tie.vouched - tie.best_vouched) / (pairs - 1)
    return float(vouched + DOUBT[int(are_groups)] * min(tie.odds / pairs, 0))


@lean_loop
def link(s: State, entity: int, nearest: int, slot: int, without: int) -> float:
    """The log-odds that the record in focus, `slot`, belongs with the members but `without`."""
    tie, pairs, other = s.work[0].tie, 0, s.entities[entity].first
    untie(tie)
    for _ in range(min(s.entities[entity].size, REPRESENTATIVES)):
        if other != slot and other != without and other != nearest:
            add_tie(tie, verdict_on(s, other))
            pairs += 1
        other = s.records[other].next
    if nearest >= 0 and nearest != without:
        add_tie(tie, verdict_on(s, nearest))
        pairs += 1
    return linkage(tie, pairs, False)


@lean_loop
def rank_options(s: State, count: int, own: int, limit: int, skip_unlike: bool) -> int:
    """Fills `options` with the best candidate of each entity but `own`, best first."""
    w, size = s.work[0], 0
    for i in range(count):
        slot, entity = w.candidates[i].slot, entity_of(s, w.candidates[i].slot)
        if entity == own or mates_among(s, w.candidates[:i], entity) >= FROM_ONE_ENTITY:
            continue
        floor = s.context[is_across(s, s.profiles[slot].start)].floor
        unlike = skip_unlike and w.candidates[i].score < floor
        odds, at = UNRELATED if unlike else verdict_on(s, slot).best, 0
        while at < size and entity_of(s, w.options[at].nearest) != entity:
            at += 1
        if at < size and w.options[at].odds >= odds:
            continue
        size += at == size
        while at and (w.options[at - 1].odds, slot) < (odds, w.options[at - 1].nearest):
            w.options[at] = w.options[at - 1]
            at -= 1
        w.options[at].nearest, w.options[at].odds = slot, odds
    return min(size, limit)
