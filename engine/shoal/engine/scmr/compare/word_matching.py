"""Finds what became of each word of two records in the other, and tallies that by field.

A word may be anywhere in the other record, so fields that are packed, swapped or not aligned still
agree. Only an initial or an abbreviation must be in a field that can hold the same thing, and a
name is not sought in an address or an e-mail, which a household shares.
"""

import numpy as np

from shoal.engine.jit import lean_inline, lean_loop
from shoal.engine.scmr.compare import lexicon
from shoal.engine.scmr.compare.lexicon import (
    FILLER,
    GIVEN_NAME,
    GLYPH,
    MARK,
    NUMERAL,
    PLAIN,
    are_one_name,
)
from shoal.engine.scmr.compare.profiles import (
    FIELD_COUNT,
    FIELD_HEAD,
    GRAM_COUNT,
    log_holders,
    numbers_at,
    word_bucket,
    words_at,
)
from shoal.engine.scmr.compare.spelling import (
    LONGEST_SPELLING,
    abbreviates,
    slips,
    starts_alike,
    symbol,
)
from shoal.engine.scmr.compare.tokens import CODE, word_role, word_span, word_type
from shoal.engine.scmr.state import (
    ADDRESS,
    EMAIL,
    MAX_LOOSE_WORDS,
    MAX_WORDS,
    ORGANIZATION,
    PERSON,
    Ints,
    State,
    Struct,
)

# The fates of a word. One that is respaced has the same letters, with other spaces.
FOREIGN, EXACT, RESPACED, TYPO, SHORTENED, NICKNAME, SOUNDS_ALIKE = range(7)
FIRST_IS_FOREIGN, LAST_IS_FOREIGN = 7, 8  # further bits of `fates`
SHARES_A_NUMBER, SHARES_A_CODE, SHARES_A_GIVEN_NAME = range(9, 12)
CODE_ROLE = 15
PROSE = 120  # symbols; the words of a longer field are not compared one by one
_CREDITS = np.array([0, 1, 1, 0.8, 0.7, 0.8, 0.5], np.float32)  # by fate
_MOSTLY_FOUND = 0.6  # of its trigrams: such a word is part of another, and not foreign


@lean_inline
def _cell(w: Struct, hashed: int) -> int:
    """Where a word of the record in focus is in `word_at`, or would be."""
    cell = hashed & len(w.word_at) - 1
    while w.word_at[cell] and w.words[0, w.word_at[cell]].hash != hashed:
        cell = cell + 1 & len(w.word_at) - 1
    return cell


@lean_loop
def _lay_out(w: Struct, arena: Ints, counts: Ints, row: int, fields: int) -> None:
    count = 1
    for index in range(fields):
        side = w.sides[row, index]
        side.first_word = count
        for cell in range(words_at(arena, side.at), numbers_at(arena, side.at), 2):
            type = word_type(arena[cell + 1])
            if type > CODE or count > MAX_WORDS:
                continue
            word, (first, length) = w.words[row, count], word_span(arena[cell + 1])
            word.hash, word.at, word.length = arena[cell], side.at + FIELD_HEAD + first, length
            word.role = CODE_ROLE if type == CODE else word_role(arena[cell + 1])
            word.field, word.holders = index, log_holders(counts, word_bucket(word.hash))
            word.weight = max(w.top_rarity - word.holders, np.float32(0.1))
            word.cell = _cell(w, word.hash)
            if not row and not w.word_at[word.cell]:
                w.word_at[word.cell] = count
            word.first = w.word_at[word.cell]
            count += 1
        side.end_word = count
    w.word_counts[row] = count


@lean_inline
def _trigrams_found(w: Struct, arena: Ints, row: int, word: Struct) -> tuple[int, int]:
    """How many of a word's trigrams the other record holds: in all, and of those within it."""
    side, found, inner = w.sides[row, word.field], 0, 0
    first = side.first_gram + word.at - side.at - FIELD_HEAD
    for i in range(word.length):
        if row:
            held = w.gram_at[np.uint32(arena[word.at + i])] != 0
        else:
            held = w.grams[np.uint32(w.grams[np.uint32(first + i)].first)].seen == w.tick
        found, inner = found + held, inner + (held and 0 < i < word.length - 1)
    return found, inner


@lean_inline
def _settle(word: Struct, fate: int) -> None:
    word.fate, word.credit = fate, max(word.credit, _CREDITS[fate])


@lean_inline
def _note_letters(arena: Ints, word: Struct) -> None:
    word.letters = 0
    for at in range(word.at, word.at + word.length):
        word.letters |= 1 << symbol(arena, at)


@lean_inline
def _is_shared_by_households(kind: int) -> bool:
    return kind in (EMAIL, ADDRESS)


@lean_inline
def _is_only_in_contacts(w: Struct, arena: Ints, row: int, word: Struct) -> bool:
    """Whether the other record has names, and none of its other fields holds this one."""
    has_names = False
    for other in w.words[1 - row, 1 : w.word_counts[1 - row]]:
        side = w.sides[1 - row, other.field]
        if not _is_shared_by_households(side.kind):
            has_names |= side.kind == PERSON
            extra = other.length - word.length
            if other.hash == word.hash or (
                extra > 0
                and word.length > 2
                and (
                    starts_alike(arena, word.at, other.at, word.length)
                    or starts_alike(arena, word.at, other.at + extra, word.length)
                )
            ):
                return False
    return has_names


@lean_loop
def _find_whole_words(w: Struct, arena: Ints, row: int, other_fields: int) -> int:
    """Lists in `loose` those that may be spelled otherwise, and returns their count."""
    count, has_contacts = 0, False
    for side in w.sides[1 - row, :other_fields]:
        has_contacts |= _is_shared_by_households(side.kind)
    for index in range(1, w.word_counts[row]):
        word = w.words[row, index]
        is_name = has_contacts and w.sides[row, word.field].kind == PERSON and word.role != GLYPH
        if is_name and _is_only_in_contacts(w, arena, row, word):
            found = inner = 0
        elif word.first and w.words[0, word.first].seen == w.tick:
            word.fate, word.credit = EXACT, 1
            continue
        else:
            found, inner = _trigrams_found(w, arena, row, word)
        is_wordy = word.length >= 4 and word.role != NUMERAL
        word.fate, word.credit = FOREIGN, inner / (word.length - 2) if is_wordy else 0
        if word.role == GLYPH and (found == word.length or 0 < inner == word.length - 2):
            word.fate, word.credit = SOUNDS_ALIKE, _CREDITS[SOUNDS_ALIKE]
        elif 0 < found == word.length:
            _settle(word, RESPACED)
        elif (
            count < MAX_LOOSE_WORDS
            and word.role != CODE_ROLE
            and 0 < word.length <= LONGEST_SPELLING
            and arena[w.sides[row, word.field].at + GRAM_COUNT] <= PROSE
        ):
            _note_letters(arena, word)
            w.loose[row, count] = index
            count += 1
    return count


@lean_inline
def _at_most(bits: int, count: int) -> bool:
    for _ in range(count):
        bits &= bits - 1
    return not bits


@lean_inline
def _relate(s: State, w: Struct, a: Struct, b: Struct) -> int:
    short, long = (a, b) if a.length <= b.length else (b, a)
    ours, theirs = w.sides[0, a.field], w.sides[1, b.field]
    if PERSON in (ours.kind, theirs.kind) and _is_shared_by_households(max(ours.kind, theirs.kind)):
        return FOREIGN
    if a.role == b.role:
        if a.role == GLYPH and a.letters == b.letters and a.length == b.length:
            return SOUNDS_ALIKE
        if a.role == GIVEN_NAME and are_one_name(s.lexicon, a.hash, b.hash):
            return NICKNAME
        if a.role > GIVEN_NAME:  # `north` is no slip for `south`, nor `iii` for `ii`
            return FOREIGN
    allowed = (long.length >= 3) + (long.length >= 6) if short.length >= 3 else 0
    if (
        allowed
        and long.length - short.length <= allowed
        and _at_most(a.letters ^ b.letters, 2 * allowed)
        and slips(w, s.arena, a.at, a.length, b.at, b.length) <= allowed
    ):
        return TYPO
    if short.letters & ~long.letters or long.role == NUMERAL or short.length == long.length:
        return FOREIGN
    related = ours.twin == b.field or ours.kind == theirs.kind or min(ours.twin, theirs.twin) < 0
    return SHORTENED if related and abbreviates(s.arena, short, long) else FOREIGN


@lean_inline
def _find_acronym(w: Struct, arena: Ints, row: int, acronym: Struct) -> None:
    others, first, met = w.words[1 - row], 0, 0
    for index in range(1, min(w.word_counts[1 - row], 2 * MAX_LOOSE_WORDS)):
        word = others[index]
        if word.length and symbol(arena, word.at) == symbol(arena, acronym.at + met):
            first, met = first if met else index, met + 1
        elif word.role != FILLER:
            first, met = index, int(symbol(arena, word.at) == symbol(arena, acronym.at))
        if met == acronym.length:
            if word.fate == FOREIGN and word.field == others[first].field:
                _settle(acronym, SHORTENED)
                for spelled in others[first : index + 1]:
                    if spelled.fate == FOREIGN:
                        _settle(spelled, SHORTENED)
            return


@lean_inline
def _is_minor(role: int, kind: int) -> bool:
    if role == lexicon.LEGAL_FORM:
        return kind == ORGANIZATION
    return kind == ADDRESS if role == lexicon.STREET else role in (FILLER, lexicon.TITLE)


@lean_loop
def _tally(w: Struct, row: int, side: Struct) -> None:
    mass = exact = near = foreign = foreign_holders = typo_holders = np.float32(0)
    roles = fates = 0
    rarest = np.float32(np.inf)
    is_first, is_foreign = True, False
    for word in w.words[row, side.first_word : side.end_word]:
        if word.role == CODE_ROLE:
            fates |= (word.fate != FOREIGN) << SHARES_A_CODE
            continue
        is_minor = _is_minor(word.role, side.kind) and side.end_word - side.first_word > 1
        weight = word.weight * np.float32(0.2 if is_minor else 1)
        mass, near = mass + weight, near + weight * word.credit
        fates |= 1 << word.fate if word.fate else 0
        lacking = word.fate == FOREIGN and word.credit < _MOSTLY_FOUND
        if word.fate == EXACT:
            exact, rarest = exact + weight, min(rarest, word.holders)
            fates |= (word.role == NUMERAL) << SHARES_A_NUMBER
            fates |= (word.role == GIVEN_NAME) << SHARES_A_GIVEN_NAME
        elif word.fate == TYPO:
            typo_holders = max(typo_holders, word.holders)
        elif lacking:
            roles |= 1 << word.role
        if not is_minor and word.role != MARK:
            if lacking and word.role != NUMERAL:
                foreign, foreign_holders = foreign + weight, max(foreign_holders, word.holders)
                roles |= 1 << PLAIN
            fates |= (is_first and lacking) << FIRST_IS_FOREIGN
            is_first, is_foreign = False, lacking
    tally = side.words
    tally.rarest_shared = rarest
    tally.mass, tally.exact, tally.near, tally.foreign = mass + 1e-6, exact, near, foreign
    tally.foreign_holders, tally.typo_holders = foreign_holders, typo_holders
    tally.foreign_roles, tally.fates = roles, fates | is_foreign << LAST_IS_FOREIGN


@lean_loop
def match_words(s: State, start: int) -> None:
    """Of a profile and the one in focus, after `similarity`, once their fields are paired."""
    arena, w = s.arena, s.work[0]
    fields = arena[w.focus + FIELD_COUNT], arena[start + FIELD_COUNT]
    if not w.words_laid_out:
        for word in w.words[0, 1 : w.word_counts[0]]:
            w.word_at[word.cell] = 0
        _lay_out(w, arena, s.counts, 0, fields[0])
        w.words_laid_out = True
    _lay_out(w, arena, s.counts, 1, fields[1])
    for word in w.words[1, 1 : w.word_counts[1]]:
        w.words[0, word.first].seen = w.tick
    loose = _find_whole_words(w, arena, 0, fields[1]), _find_whole_words(w, arena, 1, fields[0])
    for i in w.loose[0, : loose[0]]:
        for j in w.loose[1, : loose[1]]:
            a, b = w.words[0, i], w.words[1, j]
            if a.fate == FOREIGN or b.fate == FOREIGN:
                fate = _relate(s, w, a, b)
                if fate:
                    _settle(a, fate)
                    _settle(b, fate)
    for row in range(2):
        for index in w.loose[row, : loose[row]]:
            word = w.words[row, index]
            if word.fate == FOREIGN and 2 <= word.length <= 5 and word.role != NUMERAL:
                _find_acronym(w, arena, row, word)
    for row in range(2):
        for side in w.sides[row, : fields[row]]:
            _tally(w, row, side)
