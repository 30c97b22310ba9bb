"""SemanticSim: how much of each of two records is found anywhere in the other.

Trigrams weigh by their rarity, and long fields are damped. As it ignores which field a value is
in, it survives `Artist - Title` in one field, and fields that are not yet aligned. One record is
put in focus, and any number are then compared with it.
"""

import math

import numpy as np

from shoal.engine.jit import lean_inline, lean_loop
from shoal.engine.scmr.profiles import (
    COLUMN,
    FIELD_COUNT,
    FIELD_HEAD,
    GRAM_COUNT,
    HEAD,
    HINT,
    next_field,
    numbers_at,
    word_bucket,
    words_at,
)
from shoal.engine.scmr.state import GRAMS, MAX_FIELD_CHARACTERS, State

_DAMPING = ((1 + (np.arange(MAX_FIELD_CHARACTERS + 1) / 50) ** 2) ** -0.75).astype(np.float32)
_UNSEEN_RECORDS = 50  # keeps rarity meaningful among the first few records


@lean_inline
def top_rarity(s: State) -> np.float32:
    """The rarity of a token is this, less the logarithm of its count."""
    return np.float32(math.log(s.totals[0].records + _UNSEEN_RECORDS))


@lean_inline
def rarity(s: State, top: np.float32, token: int) -> np.float32:
    return max(top - s.logs[np.uint32(token)], np.float32(0.1))


@lean_inline
def gram_weight(s: State, top: np.float32, token: int) -> np.float32:
    rare = rarity(s, top, token)
    return rare * rare


@lean_inline
def damping(s: State, field: int) -> float:
    """What one token of a field weighs, beside one of a short field."""
    return float(s.columns[s.arena[field + COLUMN]].weight * _DAMPING[s.arena[field + GRAM_COUNT]])


@lean_loop
def word_place(word: int) -> int:
    return GRAMS + (word & GRAMS - 1)


@lean_inline
def _hold(s: State, count: int, place: int, token: int, weight: np.float32) -> int:
    if not s.where[place]:
        s.where[place] = count
    held = s.tokens[count]
    held.first, held.token, held.weight = s.where[place], token, weight
    return count + 1


@lean_loop
def focus(s: State, start: int) -> None:
    """Lays out a profile's tokens: for each field its trigrams, then its words."""
    arena, registers, top = s.arena, s.registers[0], top_rarity(s)
    for at in range(1, registers.grams):
        token = s.tokens[at].token
        s.where[~token if token < 0 else word_place(token)] = 0
    field, count = start + HEAD, 1
    for side in s.sides[0, : arena[start + FIELD_COUNT]]:
        side.at, side.first, side.scale = field, count, damping(s, field)
        mass = np.float32(0)
        for at in range(field + FIELD_HEAD, words_at(arena, field)):
            gram, weight = arena[at], gram_weight(s, top, arena[at])
            count = _hold(s, count, gram, ~gram, weight)
            mass += weight
        side.mass = mass
        for at in range(words_at(arena, field), numbers_at(arena, field), 2):
            word = arena[at]
            weight = rarity(s, top, word_bucket(word)) * np.float32(arena[at + 1] & 7 < HINT)
            count = _hold(s, count, word_place(word), word, weight)
        field = next_field(arena, field)
    registers.focus, registers.grams, registers.top_rarity = start, count, top
    registers.known = 0


@lean_loop
def similarity(s: State, start: int) -> float:
    """From 0 to 1, of a profile to the one in focus. Leaves each field's share in `sides`."""
    arena, tokens, registers = s.arena, s.tokens, s.registers[0]
    registers.tick = tick = registers.tick + 1
    field, top = start + HEAD, np.float32(registers.top_rarity)
    left = right = 0.0
    left_mass = right_mass = 1e-9
    for side in s.sides[1, : arena[start + FIELD_COUNT]]:
        mass = found = np.float32(0)
        for at in range(np.uint64(field + FIELD_HEAD), np.uint64(words_at(arena, field))):
            gram = arena[at]
            weight, place = gram_weight(s, top, gram), s.where[np.uint32(gram)]
            tokens[place].seen = tick
            mass += weight
            found += weight * np.float32(place != 0)
        side.at, side.mass, side.found, side.scale = field, mass, found, damping(s, field)
        right, right_mass = right + side.scale * found, right_mass + side.scale * mass
        field = next_field(arena, field)
    for side in s.sides[0, : arena[registers.focus + FIELD_COUNT]]:
        found = np.float32(0)
        for at in range(np.uint64(side.first), np.uint64(side.first + arena[side.at + GRAM_COUNT])):
            seen = tokens[np.uint32(tokens[at].first)].seen == tick
            found += tokens[at].weight * np.float32(seen)
        side.found = found
        left, left_mass = left + side.scale * found, left_mass + side.scale * side.mass
    return math.sqrt(left / left_mass * right / right_mass)
