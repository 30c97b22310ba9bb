"""The evidence that two records are one thing, and the prior's verdict on it."""

import math

import numpy as np

from shoal.engine.jit import lean_inline, lean_loop
from shoal.engine.scmr.compare import lexicon
from shoal.engine.scmr.compare.features import EQUAL, MAX_PAIRED_FIELDS, Whole
from shoal.engine.scmr.compare.field_evidence import (
    HOLDERS_SCALE,
    pair_fields,
    says_what_it_is,
    squash,
    weigh_field,
)
from shoal.engine.scmr.compare.lesson import correction
from shoal.engine.scmr.compare.network import ODDS_SCALE, judge
from shoal.engine.scmr.compare.profiles import FIELD_COUNT, GRAM_COUNT, NUMBER_COUNT, SOURCE
from shoal.engine.scmr.compare.word_matching import (
    CODE_ROLE,
    EXACT,
    PROSE,
    RESPACED,
    match_words,
)
from shoal.engine.scmr.constants import COPIES, VOUCHER_SHARE
from shoal.engine.scmr.state import EMBEDDING, NEIGHBOURS, PERSON, Floats, Ints, State, Struct

_SHORTEST_CODE = 4  # symbols
_UNSHARED = 8.0  # stands for the logarithm of the holders of a shared word, where there is none


@lean_inline
def _order(whole: Floats, more: int, a: float, b: float) -> None:
    whole[more], whole[more + 1] = max(a, b), min(a, b)


@lean_loop
def _sum_fields(w: Struct, row: int, count: int) -> tuple[float, ...]:
    found = exact = near = foreign = unpaired = unpaired_near = unpaired_foreign = 0.0
    mass = present = words = 1e-9
    for side in w.sides[row, :count]:
        scale, tally = side.scale, side.words
        found, mass = found + scale * side.found, mass + scale * side.mass
        present += scale * (side.mass if side.twin >= 0 else 0.8 * side.found + 0.2 * side.mass)
        words, exact = words + scale * tally.mass, exact + scale * tally.exact
        near, foreign = near + scale * tally.near, foreign + scale * tally.foreign
        if side.twin < 0:
            unpaired += scale * tally.mass
            unpaired_near += scale * tally.near
            unpaired_foreign += scale * tally.foreign
    top = w.top_rarity
    shares = found / mass, found / present, exact / words, near / words
    amounts = foreign / top, unpaired / top, unpaired_near / top, unpaired_foreign / top
    return (*shares, *amounts, words / top)


@lean_inline
def _weigh_shares(w: Struct, left_count: int, right_count: int) -> None:
    whole, a, b = w.whole, _sum_fields(w, 0, left_count), _sum_fields(w, 1, right_count)
    _order(whole, Whole.MORE_TRIGRAMS.value, a[0], b[0])
    whole[Whole.PRESENT_SIMILARITY] = math.sqrt(a[1] * b[1])
    _order(whole, Whole.MORE_WORDS.value, a[2], b[2])
    _order(whole, Whole.MORE_NEAR_WORDS.value, a[3], b[3])
    _order(whole, Whole.MORE_FOREIGN.value, squash(a[4] / 2), squash(b[4] / 2))
    _order(whole, Whole.MORE_UNPAIRED.value, squash(a[5] / 2), squash(b[5] / 2))
    whole[Whole.UNPAIRED_SHARED] = squash(max(a[6], b[6]))
    whole[Whole.UNPAIRED_CLASH] = squash(min(a[7], b[7]))
    _order(whole, Whole.MORE_LENGTH.value, squash(a[8] / 4), squash(b[8] / 4))


@lean_loop
def _sum_words(w: Struct, arena: Ints, row: int) -> tuple[float, float, float, float, float]:
    """The shared rarity; the holders of the two rarest shared words; and of the codes, the best
    that is shared, and how much is found of the best that is not, or -1 if all are."""
    shared, rarest, next_rarest, code, own_code = 0.0, _UNSHARED, _UNSHARED, 0.0, -1.0
    w.tick += 1  # so that a repeat is known
    for word in w.words[row, 1 : w.word_counts[row]]:
        side = w.sides[row, word.field]
        is_code = word.role == CODE_ROLE or (word.role == lexicon.NUMERAL and word.length > 4)
        if is_code and word.length >= _SHORTEST_CODE and not arena[side.at + NUMBER_COUNT]:
            if word.fate in (EXACT, RESPACED):
                code = max(code, min(word.length / 8, 1) * word.weight / w.top_rarity)
            elif arena[side.at + GRAM_COUNT] <= PROSE:
                own_code = max(own_code, float(word.credit))
        if word.fate == EXACT and word.role != CODE_ROLE and w.words[0, word.first].seen != w.tick:
            w.words[0, word.first].seen = w.tick
            shared += side.scale * word.weight
            next_rarest = min(next_rarest, max(rarest, word.holders))
            rarest = min(rarest, float(word.holders))
        elif side.kind == EMBEDDING and word.fate != EXACT:  # it is shared as far as its field is
            shared += side.scale * word.weight * side.words.near / side.words.mass
            rarest = next_rarest = min(next_rarest, float(side.words.rarest_shared))
    return shared, rarest, next_rarest, code, own_code


@lean_inline
def _weigh_words(w: Struct, arena: Ints, left_count: int, right_count: int) -> None:
    whole, a, b = w.whole, _sum_words(w, arena, 0), _sum_words(w, arena, 1)
    shared = min(a[0], b[0])
    whole[Whole.SHARED] = squash(shared / w.top_rarity / 2)
    whole[Whole.SURPRISE] = min(ODDS_SCALE * (shared - w.top_rarity), 2.0)
    whole[Whole.RAREST_SHARED] = HOLDERS_SCALE * a[1]
    whole[Whole.NEXT_RAREST_SHARED] = HOLDERS_SCALE * a[2]
    whole[Whole.SHARED_CODE], whole[Whole.CODE_WITHIN] = max(a[3], b[3]), max(a[4], b[4], 0.0)
    whole[Whole.CODE_CLASH] = min(a[4], b[4]) >= 0
    both, either, people, numbers = -1, 0, -1, 0.0
    for row in range(2):
        roles = of_people = 0
        for side in w.sides[row, : right_count if row else left_count]:
            if arena[side.at + GRAM_COUNT] <= PROSE and not arena[side.at + NUMBER_COUNT]:
                roles |= side.words.foreign_roles
                of_people |= side.words.foreign_roles * (side.kind == PERSON)
        both, either, people = both & roles, either | roles, people & of_people
    for word in w.words[0, 1 : w.word_counts[0]]:
        if word.role == lexicon.NUMERAL and word.fate == EXACT and word.first:
            numbers = max(numbers, word.weight / w.top_rarity)
    whole[Whole.NUMBER_CLASH], whole[Whole.SHARED_NUMBERS] = both >> lexicon.NUMERAL & 1, numbers
    whole[Whole.MARK_DIFFERS] = either >> lexicon.MARK & 1
    whole[Whole.PERSON_CLASH] = people >> lexicon.PLAIN & 1


@lean_inline
def _weigh_neighbours(whole: Floats, ours: Struct, theirs: Struct, alike: float) -> None:
    a = ours.similarities if ours.source else theirs.similarities
    b = theirs.similarities if theirs.source else a
    for feature, rank in (
        (Whole.MORE_OVER_FIRST.value, 0),
        (Whole.MORE_OVER_SECOND.value, 1),
        (Whole.MORE_OVER_LAST.value, NEIGHBOURS - 1),
    ):
        over_ours, over_theirs = alike - a[rank] / 255, alike - b[rank] / 255
        if not rank:  # rarities move, so the nearest may seem nearer than itself
            over_ours, over_theirs = min(over_ours, 0.0), min(over_theirs, 0.0)
        _order(whole, feature, _stretch(over_ours), _stretch(over_theirs))


@lean_inline
def _stretch(margin: float) -> float:
    """Small margins tell most."""
    return 1.5 * margin / (0.25 + abs(margin))


@lean_inline
def is_across(s: State, start: int) -> int:
    return int(s.arena[s.work[0].focus + SOURCE] != s.arena[start + SOURCE])


@lean_loop
def gather_evidence(s: State, start: int, neighbourhood: Struct, alike: float) -> None:
    """Of a profile and the one in focus, just after `similarity` gave `alike`."""
    arena, w = s.arena, s.work[0]
    left_count, right_count = arena[w.focus + FIELD_COUNT], arena[start + FIELD_COUNT]
    pair_fields(w, arena, left_count, right_count)
    match_words(s, start)
    w.paired_count = 0
    for index in range(left_count):
        side = w.sides[0, index]
        is_paired = side.twin >= 0 and w.sides[1, side.twin].twin == index
        if is_paired and w.paired_count < MAX_PAIRED_FIELDS:
            weigh_field(s, index, left_count, right_count, w.paired[w.paired_count])
            w.paired_count += 1
    _weigh_shares(w, left_count, right_count)
    _weigh_words(w, arena, left_count, right_count)
    _weigh_neighbours(w.whole, w.neighbourhood, neighbourhood, alike)
    ours, theirs = s.sources[arena[w.focus + SOURCE]], s.sources[arena[start + SOURCE]]
    w.whole[Whole.UNIQUE_SOURCES] = (np.int64(ours.unique) + theirs.unique) / 2
    w.whole[Whole.SIMILARITY] = alike
    w.whole[Whole.PAIRED_FIELDS] = squash(w.paired_count / 4)


@lean_loop
def log_odds(s: State, start: int, neighbourhood: Struct, alike: float) -> tuple[float, float]:
    """As `gather_evidence`. Returns `odds` and `vouched` as taught, and less the threshold: so
    from here on, whatever is above 0 matches."""
    gather_evidence(s, start, neighbourhood, alike)
    w, across, lesson = s.work[0], is_across(s, start), s.lesson[0]
    paired = w.paired[: w.paired_count]
    odds, vouched = judge(s.network, s.context[across], w.whole, paired, w.layers)
    taught = correction(lesson, w, across, odds, w.whole, paired)
    odds, vouched = odds + taught, vouched + (1 - VOUCHER_SHARE) * taught
    are_copies = w.paired_count > 0 and w.whole[Whole.MORE_UNPAIRED] == 0
    for field in paired:
        are_copies &= field.level == EQUAL
    if are_copies:
        odds, vouched = max(odds, COPIES), max(vouched, COPIES)
    return odds - lesson.threshold, vouched - (1 - VOUCHER_SHARE) * lesson.threshold


@lean_inline
def are_incomparable(s: State, start: int) -> bool:
    """After `gather_evidence`: whether no field has a counterpart, as of a name and a telephone.

    Across sources, fields may only be waiting to be aligned, unless their kinds say what they are.
    """
    w, are_known = s.work[0], not is_across(s, start)
    for row in range(0 if w.paired_count else 2):
        known = True
        for side in w.sides[row, : s.arena[(start if row else w.focus) + FIELD_COUNT]]:
            known &= says_what_it_is(side.kind)
        are_known |= known
    return are_known and not w.paired_count
