"""A record's profile: its trigrams, words and numbers, laid out in the arena.

A profile depends on the record and the settings alone, never on what was learned, so counting it
out undoes counting it in. Its layout is `length, fields, source, scope`, and then for each field a
header, a trigram centred on each letter or digit, two cells for each word, and its numbers.
"""

import math

import numpy as np
from numpy.typing import NDArray

from shoal.engine.jit import lean_inline, lean_kernel, lean_loop
from shoal.engine.scmr.compare.lexicon import FILLER, GLYPH, MARK, MULTIPLIER, TITLE
from shoal.engine.scmr.compare.tokens import (
    ALPHABET,
    CODE,
    DIGITS,
    HINT,
    HINTS_START,
    Text,
    hash_symbols,
    put_word,
    split,
    word_role,
    word_type,
)
from shoal.engine.scmr.state import (
    GRAMS,
    MAX_CHARACTERS,
    MAX_COMPARED_FIELDS,
    MAX_FIELD_CHARACTERS,
    WORD_BUCKETS,
    Ints,
    State,
    Structs,
)
from shoal.engine.scmr.store.multimap import mix

LENGTH, FIELD_COUNT, SOURCE, SCOPE, HEAD = range(5)
# Two values are equal if they have one spelling without their spaces, or one bag of words.
COLUMN, GRAM_COUNT, WORD_COUNT, NUMBER_COUNT, SPELLING, BAG, FIELD_HEAD = range(7)
SYMBOL_SHIFT = 11  # a trigram is its middle symbol, above the two beside it
_FREELY_GROUPED = 5  # symbols; `1/2` is not `12`
_SYMBOL_CELLS = 1024  # of a buffer, whose other cells take words
_LOGS = np.log1p(np.arange(4096)).astype(np.float32)


def arena_cells(characters: int, values: int, numbers: int) -> int:
    """The most room that profiles can take."""
    return 7 * characters + values * (HEAD + FIELD_HEAD + 4) + numbers + HEAD


@lean_inline
def words_at(arena: Ints, field: int) -> int:
    return field + FIELD_HEAD + int(arena[field + GRAM_COUNT])


@lean_inline
def numbers_at(arena: Ints, field: int) -> int:
    return words_at(arena, field) + 2 * int(arena[field + WORD_COUNT])


@lean_inline
def next_field(arena: Ints, field: int) -> int:
    return numbers_at(arena, field) + int(arena[field + NUMBER_COUNT])


@lean_inline
def word_bucket(word: int) -> int:
    return GRAMS + (word & WORD_BUCKETS - 1)


@lean_inline
def log_holders(counts: Ints, token: int) -> np.float32:
    """The logarithm of one more than the records that hold a trigram or a word's bucket."""
    count = np.uint32(counts[np.uint32(token)])
    return np.float32(_LOGS[count] if count < len(_LOGS) else math.log(np.float32(count)))


@lean_inline
def _hash_value(symbols: Ints, length: int, words: Ints, count: int) -> tuple[int, int]:
    salt = bag = numbers = 0
    for i in range(count):
        type, role = word_type(words[2 * i + 1]), word_role(words[2 * i + 1])
        if role in (MARK, GLYPH) or (type == DIGITS and numbers and length < _FREELY_GROUPED):
            salt = salt * MULTIPLIER + words[2 * i]
        numbers += type == DIGITS  # their order counts
        if type < CODE and (count == 1 or role not in (FILLER, TITLE)):
            bag += mix(words[2 * i] + numbers * (type == DIGITS and numbers > 1))
    spelling = hash_symbols(symbols, 0, length, salt) or 1
    return spelling, mix(bag) if bag else spelling


@lean_kernel
def holders_of(lexicon: Structs, counts: Ints, text: Text, buffer: Ints) -> int:
    """How many records hold this whole value."""
    symbols, words = buffer[:_SYMBOL_CELLS], buffer[_SYMBOL_CELLS:]
    length, count = split(lexicon, text, 0, MAX_FIELD_CHARACTERS, symbols, words)
    return int(counts[word_bucket(_hash_value(symbols, length, words, count)[0])])


@lean_kernel
def write_profiles(
    lexicon: Structs,
    arena: Ints,
    end: int,
    text: Text,
    heads: NDArray[np.int64],
    numbers: Ints,
    buffer: Ints,
) -> int:
    """Writes a profile for each head: `values, scope, start`, of which it sets the last.

    `numbers` holds, for each value that has any: its place, their count and their float32 bits.
    Until `name_columns`, a field's column is its place in its record. Returns the new `end`.
    """
    symbols, words = buffer[:_SYMBOL_CELLS], buffer[_SYMBOL_CELLS:]
    at = value = number = 0
    for head in heads:
        start, end = end, end + HEAD
        fields = characters = 0
        for place in range(head[0]):
            limit = min(MAX_FIELD_CHARACTERS, (MAX_CHARACTERS - characters) // 4)
            length, count = split(lexicon, text, at, limit, symbols, words)
            spelling, bag = _hash_value(symbols, length, words, count)
            is_a_word = False
            for i in range(count):
                is_a_word |= words[2 * i] == spelling
            if not is_a_word:  # so that whole values are counted, and make blocks
                count = put_word(words, count, spelling, HINT)
            while text[at] > HINTS_START:
                at += 1
            while text[at] == HINTS_START:
                hashed, at = 0, at + 1
                while text[at] > HINTS_START:
                    hashed, at = hashed * MULTIPLIER + text[at], at + 1
                count = put_word(words, count, mix(hashed), HINT)
            size = 0
            if numbers[number] == value:
                size, number = numbers[number + 1], number + 2
            if length and fields < MAX_COMPARED_FIELDS:
                arena[end + COLUMN], arena[end + GRAM_COUNT] = place, length
                arena[end + WORD_COUNT], arena[end + NUMBER_COUNT] = count, size
                arena[end + SPELLING], arena[end + BAG] = spelling, bag
                symbols[length] = before = 0
                for i in range(length):
                    around, before = before * ALPHABET + symbols[i + 1], symbols[i]
                    arena[end + FIELD_HEAD + i] = symbols[i] << SYMBOL_SHIFT | around
                for i in range(2 * count):
                    arena[end + FIELD_HEAD + length + i] = words[i]
                for i in range(size):
                    arena[numbers_at(arena, end) + i] = numbers[number + i]
                end, fields, characters = next_field(arena, end), fields + 1, characters + length
            at, value, number = at + 1, value + 1, number + size
        arena[start + LENGTH], arena[start + FIELD_COUNT] = end - start, fields
        arena[start + SOURCE], arena[start + SCOPE] = 0, head[1]
        head[2] = start
    return end


@lean_kernel
def name_columns(arena: Ints, starts: NDArray[np.int64], columns: Ints) -> None:
    """`columns` holds, for each profile: its source, how many values it had, and their columns."""
    at = 0
    for start in starts:
        arena[start + SOURCE], field = columns[at], start + HEAD
        for _ in range(arena[start + FIELD_COUNT]):
            arena[field + COLUMN] = columns[at + 2 + arena[field + COLUMN]]
            field = next_field(arena, field)
        at += 2 + columns[at + 1]


@lean_loop
def count_tokens(s: State, slot: int, step: int) -> None:
    """Counts a record in or out of the frequencies, and notes the signature of its words."""
    arena, start = s.arena, s.profiles[slot].start
    field, low, high = start + HEAD, 0, 0
    for _ in range(arena[start + FIELD_COUNT]):
        for at in range(field + FIELD_HEAD, words_at(arena, field)):
            s.counts[arena[at]] += step
            s.work[0].gram_holders[arena[at]] = log_holders(s.counts, arena[at])
        for at in range(words_at(arena, field), numbers_at(arena, field), 2):
            s.counts[word_bucket(arena[at])] += step
            if word_type(arena[at + 1]) <= DIGITS:
                bit = 1 << (arena[at] >> 20 & 63)
                low, high = (low | bit, high) if arena[at] >> 26 & 1 else (low, high | bit)
        field = next_field(arena, field)
    s.profiles[slot].low, s.profiles[slot].high = low, high


@lean_kernel
def note_holders(s: State) -> None:
    """For counts that were not made by `count_tokens`."""
    for gram in range(GRAMS):
        s.work[0].gram_holders[gram] = log_holders(s.counts, gram)


@lean_inline
def may_hold(s: State, slot: int, word: int) -> int:
    """0 if the record lacks the word. It need not be in memory."""
    bits = s.profiles[slot].low if word >> 26 & 1 else s.profiles[slot].high
    return int(bits >> (word >> 20 & 63) & 1)


@lean_kernel
def compact(s: State, slots: NDArray[np.int64], end: int) -> None:
    """From `end` on, keeps only the profiles of these slots, which are in the arena's order."""
    end = max(end, 1)
    for slot in slots:
        start = s.profiles[slot].start
        s.profiles[slot].start = end
        for at in range(start, start + s.arena[start + LENGTH]):
            s.arena[end] = s.arena[at]
            end += 1
    s.work[0].arena = end
