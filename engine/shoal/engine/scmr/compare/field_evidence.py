"""Pairs the fields of two records, and gives the evidence of each pair.

A field that either record lacks gives no evidence. A clash is a substitution: each side has a word
that the other lacks, as in `red` and `blue` or `No. 1` and `No. 2`. Typos, abbreviations and
words left out are no clash.
"""

import numpy as np

from shoal.engine.jit import lean_inline, lean_loop
from shoal.engine.scmr import state
from shoal.engine.scmr.compare import features, lexicon
from shoal.engine.scmr.compare import word_matching as fate
from shoal.engine.scmr.compare.closeness import measure
from shoal.engine.scmr.compare.features import FIELD_FEATURES, Field
from shoal.engine.scmr.compare.network import ODDS_SCALE
from shoal.engine.scmr.compare.profiles import (
    BAG,
    COLUMN,
    FIELD_HEAD,
    GRAM_COUNT,
    NUMBER_COUNT,
    SPELLING,
    log_holders,
    word_bucket,
)
from shoal.engine.scmr.compare.spelling import LONGEST_SPELLING, slips, starts_alike
from shoal.engine.scmr.state import Floats, Ints, State, Struct

HOLDERS_SCALE = 0.25
_LONG_NUMBER = 3  # digits; a shorter one in another field is there by chance
_WHOLE_CODE = 6  # symbols; a slip in a shorter number makes another number


@lean_inline
def _are_equal(arena: Ints, a: int, b: int) -> bool:
    return bool(arena[a + SPELLING] == arena[b + SPELLING] or arena[a + BAG] == arena[b + BAG])


@lean_inline
def says_what_it_is(kind: int) -> bool:
    return kind >= state.PERSON or kind == state.DATE


@lean_loop
def pair_fields(w: Struct, arena: Ints, left_count: int, right_count: int) -> None:
    """By their field; then those left over by equal values, and last by a kind that says what
    they are. So a home telephone meets a mobile, and a whole name its parts."""
    ours, theirs = w.sides[0, :left_count], w.sides[1, :right_count]
    for side in theirs:
        side.twin = -1
    j = paired = 0
    for i in range(left_count):
        ours[i].twin = -1
        for _ in range(right_count if ours[i].field else 0):  # mostly they come in the same order
            found = theirs[j].twin < 0 and theirs[j].field == ours[i].field
            if found:
                ours[i].twin, theirs[j].twin, paired = j, i, paired + 1
            j = j + 1 if j + 1 < right_count else 0
            if found:
                break
    for by_kind in range(2 if paired < min(left_count, right_count) else 0):
        for i in range(left_count):
            for j in range(right_count if ours[i].twin < 0 else 0):
                a, b = ours[i], theirs[j]
                if by_kind:
                    fits = a.kind == b.kind and says_what_it_is(a.kind)
                else:
                    fits = arena[a.at + GRAM_COUNT] > _LONG_NUMBER and _are_equal(arena, a.at, b.at)
                if fits and a.twin < 0 and b.twin < 0:
                    a.twin, b.twin = j, i


@lean_inline
def _add_parts(w: Struct, row: int, whole: Struct, fields: int) -> None:
    """Counts the unpaired fields of the same kind as parts of this one."""
    for part in w.sides[row, :fields]:
        if part.twin < 0 and part.kind == whole.kind:
            ours, theirs = whole.words, part.words
            ours.mass, ours.exact = ours.mass + theirs.mass, ours.exact + theirs.exact
            ours.near, ours.foreign = ours.near + theirs.near, ours.foreign + theirs.foreign
            ours.foreign_holders = max(ours.foreign_holders, theirs.foreign_holders)
            ours.foreign_roles |= theirs.foreign_roles
            ours.fates |= theirs.fates
            whole.mass, whole.found = whole.mass + part.mass, whole.found + part.found
            part.scale, part.twin = 0, whole.twin


@lean_inline
def _has_own_number(w: Struct, row: int, side: Struct, twin: Struct) -> bool:
    if side.words.foreign_roles >> lexicon.NUMERAL & 1:
        return True
    if not side.words.fates >> fate.SHARES_A_NUMBER & 1 or twin.end_word - twin.first_word > 16:
        return False
    for word in w.words[row, side.first_word : side.end_word]:
        if word.role == lexicon.NUMERAL and word.fate == fate.EXACT and word.length < _LONG_NUMBER:
            held = False
            for other in w.words[1 - row, twin.first_word : twin.end_word]:
                held |= other.hash == word.hash
            if not held:
                return True
    return False


@lean_inline
def _spell(w: Struct, arena: Ints, left: int, right: int, out: Floats) -> None:
    a, b = arena[left + GRAM_COUNT], arena[right + GRAM_COUNT]
    left, right, least = left + FIELD_HEAD, right + FIELD_HEAD, min(a, b)
    out[Field.SPELLING] = out[Field.LESS_TRIGRAMS]
    if max(a, b) <= LONGEST_SPELLING:
        wrong = slips(w, arena, left, a, right, b)
        out[Field.SPELLING] = 1 - wrong / max(a, b)
        out[Field.ONE_SLIP], out[Field.TWO_SLIPS] = wrong <= 1 < max(a, b), wrong <= 2 < least
    out[Field.SAME_END] = a != b and (
        starts_alike(arena, left, right, least)
        or starts_alike(arena, left + a - least, right + b - least, least)
    )


@lean_inline
def _note_differences(w: Struct, left: Struct, right: Struct, out: Floats) -> None:
    a, b, top = left.words, right.words, w.top_rarity
    both, either = a.foreign_roles & b.foreign_roles, a.foreign_roles | b.foreign_roles
    out[Field.MORE_FOREIGN] = squash(max(a.foreign, b.foreign) / top)
    out[Field.LESS_FOREIGN] = squash(min(a.foreign, b.foreign) / top)
    out[Field.CLASH] = both >> lexicon.PLAIN & 1
    out[Field.KNOWN_CLASH] = _holders(min(a.foreign_holders, b.foreign_holders))
    out[Field.KNOWN_TYPO] = _holders(min(a.typo_holders, b.typo_holders))
    out[Field.FIRST_WORD_CLASH] = (a.fates & b.fates) >> fate.FIRST_IS_FOREIGN & 1
    out[Field.LAST_WORD_CLASH] = (a.fates & b.fates) >> fate.LAST_IS_FOREIGN & 1
    out[Field.FIRST_WORD_DIFFERS] = (a.fates | b.fates) >> fate.FIRST_IS_FOREIGN & 1
    out[Field.LAST_WORD_DIFFERS] = (a.fates | b.fates) >> fate.LAST_IS_FOREIGN & 1
    out[Field.GIVEN_NAME_DIFFERS] = either >> lexicon.GIVEN_NAME & 1
    out[Field.GIVEN_NAME_CLASH] = out[Field.CLASH] * (
        ((either >> lexicon.GIVEN_NAME & 1) + (both >> lexicon.GIVEN_NAME & 1)) / 2
    )
    out[Field.LETTER_CLASH] = both >> lexicon.LETTER & 1
    out[Field.FORM_CLASH] = both & (1 << lexicon.LEGAL_FORM | 1 << lexicon.STREET) != 0
    out[Field.RANK_CLASH] = both & (1 << lexicon.GENERATION | 1 << lexicon.TITLE) != 0
    out[Field.RANK_DIFFERS] = either >> lexicon.GENERATION & 1
    out[Field.MARK_DIFFERS] = either >> lexicon.MARK & 1
    ours, theirs = _has_own_number(w, 0, left, right), _has_own_number(w, 1, right, left)
    out[Field.NUMBER_CLASH], out[Field.NUMBER_DIFFERS] = ours and theirs, ours or theirs
    out[Field.TYPO] = (a.fates | b.fates) >> fate.TYPO & 1
    out[Field.SHORTENED] = (a.fates | b.fates) >> fate.SHORTENED & 1
    out[Field.NICKNAME] = (a.fates | b.fates) >> fate.NICKNAME & 1
    out[Field.SOUNDS_ALIKE] = (a.fates | b.fates) >> fate.SOUNDS_ALIKE & 1


@lean_inline
def squash(amount: float) -> float:
    """Grows as the amount does at first, and never passes 2."""
    return 2 * amount / (2 + amount)


@lean_inline
def _holders(logarithm: float) -> float:
    return HOLDERS_SCALE * min(logarithm, 8.0)


@lean_inline
def _count_as_found(side: Struct, share: float) -> None:
    side.found, tally = max(side.found, share * side.mass), side.words
    tally.near, tally.foreign = max(tally.near, share * tally.mass), (1 - share) * tally.foreign
    if side.kind == state.EMBEDDING:  # words of the same meaning stand for the same rare words
        tally.exact, tally.rarest_shared = tally.near, min(tally.rarest_shared, 1 / (share + 0.01))
    if share > 0.7:
        tally.foreign_roles, tally.foreign_holders = 0, 0
        tally.fates &= -1 << fate.SHARES_A_NUMBER if share == 1 else 0


@lean_inline
def _level(out: Floats, close: float, is_code: bool) -> int:
    """Also sets the likeness, which is what users see."""
    likeness = (
        max(out[Field.MORE_WORDS], out[Field.MORE_TRIGRAMS])
        + max(out[Field.LESS_WORDS], out[Field.LESS_TRIGRAMS])
    ) / 2
    clashes = out[Field.CLASH] + out[Field.NUMBER_CLASH] + out[Field.MARK_DIFFERS] > 0
    if close >= 0 or is_code:
        slipped = 0.8 * out[Field.ONE_SLIP] + 0.5 * out[Field.TWO_SLIPS] * (1 - out[Field.ONE_SLIP])
        likeness, clashes = max(close, is_code * max(slipped, 0.6 * out[Field.SAME_END])), False
    elif out[Field.SOUNDS_ALIKE]:  # the trigrams are of sounds alone
        likeness = (out[Field.MORE_WORDS] + out[Field.LESS_WORDS]) / 2
    elif out[Field.ONE_SLIP] and not clashes:
        likeness = max(likeness, out[Field.SPELLING])
    out[Field.LIKENESS] = likeness
    if not clashes and likeness >= 0.4:
        return features.NEARLY if likeness >= 0.75 else features.PARTLY
    if likeness >= 0.5:
        return features.VARIANT
    return features.FAINT if likeness >= 0.2 else features.UNLIKE


@lean_loop
def weigh_field(s: State, index: int, left_count: int, right_count: int, evidence: Struct) -> None:
    """Of a paired field of the record in focus, once the words are matched."""
    arena, w, out = s.arena, s.work[0], evidence.features
    left = w.sides[0, index]
    right, by_kind = w.sides[1, left.twin], left.field != w.sides[1, left.twin].field
    column = s.columns[arena[(left if left.field <= right.field else right).at + COLUMN]]
    for i in range(FIELD_FEATURES):
        out[i] = 0
    if by_kind and column.kind in (state.PERSON, state.ADDRESS):
        _add_parts(w, 0, left, left_count)
        _add_parts(w, 1, right, right_count)
    close = measure(arena, left.at, right.at, column.kind, column.spread, out)
    equal = _are_equal(arena, left.at, right.at) or (close == 1 and column.kind != state.NUMBER)
    if equal or (close > 0 and column.kind in (state.EMBEDDING, state.DURATION, state.LOCATION)):
        _count_as_found(left, 1.0 if equal else close)
        _count_as_found(right, 1.0 if equal else close)

    shares = left.found / left.mass, right.found / right.mass
    out[Field.MORE_TRIGRAMS], out[Field.LESS_TRIGRAMS] = max(shares), min(shares)
    shares = left.words.near / left.words.mass, right.words.near / right.words.mass
    out[Field.MORE_WORDS], out[Field.LESS_WORDS] = max(shares), min(shares)
    out[Field.SHARED] = squash(min(left.words.near, right.words.near) / w.top_rarity)
    shared = left.words.fates & right.words.fates
    out[Field.SHARED_NUMBER] = shared >> fate.SHARES_A_NUMBER & 1
    out[Field.SHARED_CODE] = (left.words.fates | right.words.fates) >> fate.SHARES_A_CODE & 1
    out[Field.SHARED_GIVEN_NAME] = shared >> fate.SHARES_A_GIVEN_NAME & 1
    out[Field.RAREST_SHARED] = _holders(max(left.words.rarest_shared, right.words.rarest_shared))
    words = min(left.end_word - left.first_word, right.end_word - right.first_word)
    out[Field.WORD_COUNT] = squash((words - 1) / 2)
    holders = (
        log_holders(s.counts, word_bucket(arena[left.at + SPELLING])),
        log_holders(s.counts, word_bucket(arena[right.at + SPELLING])),
    )
    out[Field.MORE_HOLDERS] = _holders(float(max(holders)))
    out[Field.LESS_HOLDERS] = _holders(float(min(holders)))
    out[Field.VALUE_SHARE] = ODDS_SCALE * min(max(holders) - w.top_rarity, np.float32(0))
    length = min(arena[left.at + GRAM_COUNT], arena[right.at + GRAM_COUNT])
    out[Field.LENGTH], out[Field.OTHER_FIELDS] = squash(length / 16), by_kind
    evidence.place, evidence.level = column.place, features.EQUAL
    if equal:
        out[Field.EQUAL] = out[Field.SPELLING] = out[Field.LIKENESS] = 1
        out[Field.ONE_SLIP] = out[Field.TWO_SLIPS] = 1
        return
    _spell(w, arena, left.at, right.at, out)
    if column.kind == state.EMBEDDING:
        out[Field.SPELLING] = max(out[Field.SPELLING], close)
    _note_differences(w, left, right, out)
    is_code = column.kind in (state.IDENTIFIER, state.PHONE, state.DATE) or (
        arena[left.at + NUMBER_COUNT] and column.kind == state.CATEGORY
    )
    close = -1.0 if column.kind == state.EMBEDDING else close
    evidence.level = _level(out, close, is_code and length >= _WHOLE_CODE)
