"""A table of the words that have a role, by their hashes, and of the nicknames of given names."""

from functools import cache
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from shoal.engine.jit import lean_inline, lean_kernel
from shoal.engine.scmr.state import Struct, Structs
from shoal.engine.scmr.store.multimap import mix
from shoal.schemas.values import words

PLAIN, GIVEN_NAME, LETTER, NUMERAL, MARK, GLYPH = range(6)  # a letter: an initial, or a direction
GENERATION, TITLE, FILLER, LEGAL_FORM, STREET = range(6, 11)
FIRST_DIGIT = 27
SYMBOLS = np.zeros(256, np.int32)  # by byte
SYMBOLS[ord("a") : ord("z") + 1] = SYMBOLS[ord("A") : ord("Z") + 1] = np.arange(1, FIRST_DIGIT)
SYMBOLS[ord("0") : ord("9") + 1] = np.arange(FIRST_DIGIT, FIRST_DIGIT + 10)
MULTIPLIER = 1_000_003
_CELLS = 2**15
_ENTRY = np.dtype([("key", "<i4"), ("meaning", "<i4"), ("role", "<i4")])
_PLUS = ord("+")


@lean_inline
def look_up(lexicon: Structs, key: int) -> Struct:
    """The entry of a word's hash, or an empty one."""
    at = key & _CELLS - 1
    while lexicon[at].key and lexicon[at].key != key:
        at = at + 1 & _CELLS - 1
    return lexicon[at]


@lean_inline
def are_one_name(lexicon: Structs, a: int, b: int) -> bool:
    return bool(look_up(lexicon, mix(a + b)).key)


@lean_inline
def _hash(word: NDArray[np.uint8]) -> int:
    hashed = 0
    for byte in word:
        hashed = hashed * MULTIPLIER + SYMBOLS[byte] if byte else hashed
    return mix(_PLUS if word[0] == _PLUS else hashed)


@lean_kernel
def _fill(lexicon: Structs, pairs: NDArray[np.uint8], roles: NDArray[np.int64]) -> None:
    """A pair is a word and its meaning; or, with no role, two forms of one given name."""
    for i in range(len(roles)):
        word, meaning = _hash(pairs[i, 0]), _hash(pairs[i, 1])
        key = word if roles[i] else mix(word + meaning)
        entry = look_up(lexicon, key)
        if not entry.key:
            entry.key, entry.meaning, entry.role = key, meaning, roles[i]


@cache
def shared_lexicon() -> Structs:
    """A word in several tables takes the first role."""
    tables = (
        (MARK, [["+", "plus"]]),
        (NUMERAL, words.NUMERALS),
        (GENERATION, words.GENERATIONS),
        (TITLE, words.TITLES),
        (LETTER, words.DIRECTIONS),
        (STREET, words.STREETS + words.UNITS),
        (FILLER, words.FILLERS),
        (LEGAL_FORM, words.legal_forms()),
        (GIVEN_NAME, [[name] for name in sorted(words.given_names()) if len(name) > 1]),
    )
    rows = [(word, group[0], role) for role, table in tables for group in table for word in group]
    for name, short in words.nicknames().items():
        rows += ((a, b, PLAIN) for a, b in combinations([name, *short], 2))
    pairs = np.array([row[:2] for row in rows], "S")
    lexicon, roles = np.zeros(_CELLS, _ENTRY), np.array([row[2] for row in rows])
    _fill(lexicon, pairs.view(np.uint8).reshape(len(rows), 2, -1), roles)
    return lexicon
