"""SemanticSim: how much of each of two records is found anywhere in the other.

Trigrams weigh by their rarity, and long fields are damped. As it ignores which field a value is
in, it survives `Artist - Title` in one field, and fields that are not yet aligned. One record is
put in focus, and any number are then compared with it.
"""

import math

import numpy as np

from shoal.engine.jit import lean_inline, lean_loop
from shoal.engine.scmr.compare.closeness import closeness_in_meaning
from shoal.engine.scmr.compare.profiles import (
    COLUMN,
    FIELD_COUNT,
    FIELD_HEAD,
    GRAM_COUNT,
    HEAD,
    NUMBER_COUNT,
    log_holders,
    next_field,
    words_at,
)
from shoal.engine.scmr.state import EMBEDDING, MAX_FIELD_CHARACTERS, Ints, State, Struct, Structs

_DAMPING = ((1 + (np.arange(MAX_FIELD_CHARACTERS + 1) / 50) ** 2) ** -0.75).astype(np.float32)
_UNSEEN_RECORDS = 50  # keeps rarity meaningful among the first few records


@lean_inline
def top_rarity(s: State) -> np.float32:
    """The rarity of a token is this, less the logarithm of its count."""
    return np.float32(math.log(s.totals[0].records + _UNSEEN_RECORDS))


@lean_inline
def rarity(counts: Ints, top: np.float32, token: int) -> np.float32:
    return max(top - log_holders(counts, token), np.float32(0.1))


@lean_inline
def _gram_rarity(w: Struct, top: np.float32, gram: int) -> np.float32:
    return np.float32(max(top - w.gram_holders[np.uint32(gram)], np.float32(0.1)))


@lean_inline
def damping(s: State, field: int) -> float:
    """What one token of a field weighs, beside one of a short field."""
    return float(s.columns[s.arena[field + COLUMN]].weight * _DAMPING[s.arena[field + GRAM_COUNT]])


@lean_inline
def _open_side(s: State, side: Struct, field: int) -> None:
    column = s.columns[s.arena[field + COLUMN]]
    side.at, side.scale, side.field, side.kind = field, damping(s, field), column.field, column.kind


@lean_loop
def _find_meaning(arena: Ints, side: Struct, others: Structs) -> None:
    for other in others:
        if (
            other.field == side.field
            and arena[other.at + NUMBER_COUNT]
            and arena[side.at + NUMBER_COUNT]
        ):
            side.found = max(side.found, side.mass * closeness_in_meaning(arena, side.at, other.at))


@lean_loop
def focus(s: State, start: int) -> None:
    """Lays out a profile's trigrams. Its words follow when they are first needed."""
    arena, w, top = s.arena, s.work[0], top_rarity(s)
    for held in w.grams[1 : w.gram_count]:
        w.gram_at[held.gram] = 0
    field, count = start + HEAD, 1
    for side in w.sides[0, : arena[start + FIELD_COUNT]]:
        _open_side(s, side, field)
        side.first_gram, mass = count, np.float32(0)
        for at in range(field + FIELD_HEAD, words_at(arena, field)):
            gram, held = arena[at], w.grams[count]
            if not w.gram_at[gram]:
                w.gram_at[gram] = count
            rare = _gram_rarity(w, top, gram)
            held.first, held.gram, held.weight = w.gram_at[gram], gram, rare * rare
            mass, count = mass + held.weight, count + 1
        side.mass, field = mass, next_field(arena, field)
    w.focus, w.gram_count, w.top_rarity = start, count, top
    w.verdict_count, w.words_laid_out = 0, False


@lean_loop
def similarity(s: State, start: int) -> float:
    """From 0 to 1, of a profile to the one in focus. Leaves each field's share in `sides`."""
    arena, w = s.arena, s.work[0]
    w.tick = tick = w.tick + 1
    field, top, grams = start + HEAD, w.top_rarity, w.grams
    left = right = 0.0
    left_mass = right_mass = 1e-9
    for side in w.sides[1, : arena[start + FIELD_COUNT]]:
        mass = found = np.float32(0)
        for at in range(np.uint64(field + FIELD_HEAD), np.uint64(words_at(arena, field))):
            rare, place = _gram_rarity(w, top, arena[at]), w.gram_at[np.uint32(arena[at])]
            grams[place].seen = tick
            mass += rare * rare
            found += rare * rare * np.float32(place != 0)
        _open_side(s, side, field)
        side.mass, side.found = mass, found
        if side.kind == EMBEDDING:
            _find_meaning(arena, side, w.sides[0, : arena[w.focus + FIELD_COUNT]])
        right, right_mass = right + side.scale * side.found, right_mass + side.scale * mass
        field = next_field(arena, field)
    for side in w.sides[0, : arena[w.focus + FIELD_COUNT]]:
        found, first = np.float32(0), side.first_gram
        for at in range(np.uint64(first), np.uint64(first + arena[side.at + GRAM_COUNT])):
            found += grams[at].weight * np.float32(grams[np.uint32(grams[at].first)].seen == tick)
        side.found = found
        if side.kind == EMBEDDING:
            _find_meaning(arena, side, w.sides[1, : arena[start + FIELD_COUNT]])
        left, left_mass = left + side.scale * side.found, left_mass + side.scale * side.mass
    return math.sqrt(left / left_mass * right / right_mass)
