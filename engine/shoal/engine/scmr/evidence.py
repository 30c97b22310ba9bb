"""The evidence that two records are one thing, and its log-odds under the learned weights.

A field that either record lacks gives no evidence. A clash is a substitution: each side has a word
that the other lacks, as in `red` and `blue` or `No. 1` and `No. 2`. Typos, abbreviations and
words left out are no clash.
"""

import math

import numpy as np

from shoal.engine.jit import lean_inline, lean_loop
from shoal.engine.scmr import state as at
from shoal.engine.scmr.closeness import LONGEST_SPELLING, by_value, same_year, slips
from shoal.engine.scmr.profiles import (
    CODE,
    COLUMN,
    DIGITS,
    FIELD_COUNT,
    FIELD_HEAD,
    FIRST_DIGIT,
    GRAM_COUNT,
    HASH,
    HINT,
    LETTERS,
    NUMBER_COUNT,
    SOURCE,
    SYMBOL_SHIFT,
    WORD_COUNT,
    word_bucket,
    word_span,
    words_at,
)
from shoal.engine.scmr.similarity import rarity, word_place
from shoal.engine.scmr.state import Ints, State

_LONG_FIELD = 80  # characters; prose holds numbers that differ without naming another thing
_SHORT_WORD = 2  # may abbreviate a longer one with the same initial


@lean_inline
def _has_word(s: State, side: int, field: int, word: int) -> bool:
    """Whether the other record holds this word of a field."""
    held, cell = s.sides[side, field], words_at(s.arena, s.sides[side, field].at) + 2 * word
    if side == 0:
        first = s.tokens[held.first + s.arena[held.at + GRAM_COUNT] + word].first
        return bool(s.tokens[first].seen == s.registers[0].tick)
    return bool(s.tokens[s.where[word_place(s.arena[cell])]].token == s.arena[cell])


@lean_inline
def _foreign_words(s: State, side: int, field: int) -> tuple[int, int, bool]:
    """The initials of the long and short words that the other record lacks, and if a number is."""
    arena, held, tick = s.arena, s.sides[side, field], s.registers[0].tick
    long = short = 0
    number = False
    for word in range(arena[held.at + WORD_COUNT]):
        type, start, length = word_span(arena[words_at(arena, held.at) + 2 * word + 1])
        if type > DIGITS or _has_word(s, side, field, word):
            continue
        found = 0
        for i in range(start, start + length):
            if side == 0:
                found += s.tokens[s.tokens[held.first + i].first].seen == tick
            else:
                found += s.where[arena[held.at + FIELD_HEAD + i]] != 0
        if type == DIGITS:
            number = number or found < length
        elif 3 * found < length:
            initial = 1 << (arena[held.at + FIELD_HEAD + start] >> SYMBOL_SHIFT)
            long, short = (
                (long, short | initial) if length <= _SHORT_WORD else (long | initial, short)
            )
    return long, short, number


@lean_loop
def _has_all_words(s: State, side: int, field: int) -> bool:
    first, lacking = words_at(s.arena, s.sides[side, field].at), 0
    for word in range(s.arena[s.sides[side, field].at + WORD_COUNT]):
        lacking += s.arena[first + 2 * word + 1] & 7 < HINT and not _has_word(s, side, field, word)
    return not lacking


@lean_loop
def _all_digits(arena: Ints, field: int) -> bool:
    letters = 0
    for cell in range(field + FIELD_HEAD, words_at(arena, field)):
        letters += arena[cell] >> SYMBOL_SHIFT < FIRST_DIGIT
    return not letters


@lean_inline
def compare_field(s: State, i: int, j: int) -> tuple[float, float, bool, bool]:
    """The larger and smaller share that the other side holds, and if words or numbers clash."""
    arena, left, right = s.arena, s.sides[0, i], s.sides[1, j]
    column = s.columns[arena[left.at + COLUMN]]
    same = arena[left.at + HASH] == arena[right.at + HASH]
    close = by_value(arena, left.at, right.at, column.kind, column.spread)
    numbers = min(arena[left.at + NUMBER_COUNT], arena[right.at + NUMBER_COUNT])
    if close >= 0 and (numbers == 1 or numbers == 3):
        return close, close, close < 0.5, False
    if same or close == 1:
        return 1.0, 1.0, False, False
    a, b = arena[left.at + GRAM_COUNT], arena[right.at + GRAM_COUNT]
    if a + b <= 6 and same_year(arena, left.at, right.at):
        return 1.0, 0.75, False, False
    close = close if column.kind == at.EMBEDDING else -1.0
    shares = left.found / left.mass, right.found / right.mass
    high, low = max(shares[0], shares[1], close), max(min(shares[0], shares[1]), close)
    whole = column.kind == at.IDENTIFIER or column.kind == at.DATE or 0 < numbers < 3
    typo = False
    if max(a, b) <= LONGEST_SPELLING and abs(a - b) <= 3:
        wrong = slips(arena, left.at, right.at)
        whole = whole or (a >= 7 and _all_digits(arena, left.at))  # such as a telephone number
        typo = wrong <= min(2, (max(a, b) + (0 if whole else 2)) // 6)
        near = max(0.0, 1 - 2.5 * wrong / max(a, b))
        high, low = (near, near) if whole else (max(high, near), max(low, near))
    if whole:
        return high, low, not typo and high < 0.75, column.kind == at.IDENTIFIER
    if a == b and _has_all_words(s, 0, i) and _has_all_words(s, 1, j):  # in another order
        return 1.0, 1.0, False, False
    left_long, left_short, left_number = _foreign_words(s, 0, i)
    right_long, right_short, right_number = _foreign_words(s, 1, j)
    clash = (left_long & ~right_short | left_short & ~(right_long | right_short)) != 0 and (
        right_long & ~left_short | right_short & ~(left_long | left_short)
    ) != 0
    return high, low, clash and not typo and close < 0.7, left_number and right_number


@lean_inline
def _weigh_words(s: State, start: int) -> None:
    arena, features, registers = s.arena, s.features, s.registers[0]
    top, code = np.float32(registers.top_rarity), 0.0
    left = right = 0.0
    left_mass = right_mass = 1e-9
    for side in s.sides[1, : arena[start + FIELD_COUNT]]:
        first = words_at(arena, side.at)
        for cell in range(first, first + 2 * arena[side.at + WORD_COUNT], 2):
            type, _, length = word_span(arena[cell + 1])
            if type < HINT:
                weight = rarity(s, top, word_bucket(arena[cell]))
                right_mass += side.scale * weight
                token = s.tokens[s.where[word_place(arena[cell])]]
                if token.token == arena[cell]:
                    right += side.scale * weight
                    token.seen = registers.tick
                    if length >= 5 and type != LETTERS and not arena[side.at + NUMBER_COUNT]:
                        code = max(code, float(weight / top) * (1.0 if type == CODE else 0.8))
    shared = 0.0
    for side in s.sides[0, : arena[registers.focus + FIELD_COUNT]]:
        first = side.first + arena[side.at + GRAM_COUNT]
        for place in range(first, first + arena[side.at + WORD_COUNT]):
            token = s.tokens[place]
            left_mass += side.scale * token.weight
            if s.tokens[token.first].seen == registers.tick:
                left += side.scale * token.weight
                shared += side.scale * token.weight * (token.first == place)
    features[at.WORDS] = math.sqrt(left / left_mass * right / right_mass)
    features[at.SHARED] = 1 - math.exp(-shared / (2 * top))
    features[at.CODE] = code * code


@lean_inline
def _pair_fields(s: State, left_count: int, right_count: int) -> None:
    for side in s.sides[1, :right_count]:
        side.twin = -1
    j = 0
    for i in range(left_count):
        field, s.sides[0, i].twin = s.columns[s.arena[s.sides[0, i].at + COLUMN]].field, -1
        for _ in range(right_count if field else 0):  # fields mostly come in the same order
            right = s.sides[1, j]
            found = right.twin < 0 and s.columns[s.arena[right.at + COLUMN]].field == field
            if found:
                s.sides[0, i].twin, right.twin = j, i
            j = j + 1 if j + 1 < right_count else 0
            if found:
                break


@lean_inline
def _shares(s: State, side: int, count: int) -> tuple[float, float]:
    """How much of a record the other holds: of all of it, and without what the other lacks."""
    found, mass, present = 0.0, 1e-9, 1e-9
    for held in s.sides[side, :count]:
        found += held.scale * held.found
        mass += held.scale * held.mass
        present += held.scale * (
            held.mass if held.twin >= 0 else 0.8 * held.found + 0.2 * held.mass
        )
    return found / mass, found / present


@lean_inline
def weights_row(s: State, start: int) -> int:
    """Which weights apply to a profile and the one in focus."""
    a, b = s.arena[s.registers[0].focus + SOURCE], s.arena[start + SOURCE]
    return int(a != b and (s.sparse[a] or s.sparse[b]))


@lean_loop
def log_odds(s: State, start: int, alike: float) -> float:
    """Of a profile and the one in focus, just after `similarity` gave `alike`. Sets `features`."""
    arena, features, focus = s.arena, s.features, s.registers[0].focus
    for i in range(at.FEATURES):
        features[i] = 0
    _weigh_words(s, start)
    left_count, right_count = (
        arena[focus + FIELD_COUNT],
        arena[start + FIELD_COUNT],
    )
    _pair_fields(s, left_count, right_count)
    clashing, compared = 0.0, 1e-9
    for i in range(left_count):
        left = s.sides[0, i]
        if left.twin < 0:
            continue
        right, column = s.sides[1, left.twin], s.columns[arena[left.at + COLUMN]]
        high, low, clash, numbers = compare_field(s, i, left.twin)
        left.found = max(left.found, low * left.mass)
        right.found = max(right.found, low * right.mass)
        mass = min(left.scale * left.mass, right.scale * right.mass)
        clashing, compared = clashing + mass * clash * (1 - high), compared + mass
        short = min(arena[left.at + GRAM_COUNT], arena[right.at + GRAM_COUNT]) < _LONG_FIELD
        if numbers and short and column.kind != at.IDENTIFIER:
            features[at.NUMBER_CLASH] = 1
        if column.kind == at.IDENTIFIER and low == 1 and arena[left.at + GRAM_COUNT] >= 6:
            top = np.float32(s.registers[0].top_rarity)
            cell = words_at(arena, left.at) + 2 * arena[left.at + WORD_COUNT] - 2
            rare = rarity(s, top, word_bucket(arena[cell])) / top
            features[at.SAME_IDENTIFIER] = max(features[at.SAME_IDENTIFIER], rare * rare)
        first = column.features
        if first:
            features[first + at.BOTH], features[first + at.HIGH] = 1, high
            features[first + at.LOW], features[first + at.CLASH] = low, clash
            features[first + at.NUMBERS] = numbers
    left_share, left_present = _shares(s, 0, left_count)
    right_share, right_present = _shares(s, 1, right_count)
    features[at.BIAS], features[at.CLASHES] = 1, clashing / compared
    features[at.TRIGRAMS], s.registers[0].compared = alike, compared > 1e-9
    features[at.SIMILARITY] = math.sqrt(left_share * right_share)
    features[at.PRESENT_SIMILARITY] = math.sqrt(left_present * right_present)
    features[at.CONTAINMENT] = max(left_share, right_share)
    weights, total = s.weights[weights_row(s, start)], np.float32(0)
    for i in range(at.FEATURES):
        total += weights[i] * features[i]
    return float(total)
