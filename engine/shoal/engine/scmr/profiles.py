"""A record's profile: its trigrams, words and numbers, laid out in the arena.

A profile depends on the record and the settings alone, never on what was learned, so counting it
out undoes counting it in. Its layout is `length, fields, source, scope`, and then for each field a
header, a trigram centred on each letter or digit, two cells for each word, and its numbers.
"""

import math

import numpy as np
from numpy.typing import NDArray

from shoal.engine.jit import lean_inline, lean_kernel, lean_loop
from shoal.engine.scmr.multimap import KEY_MASK
from shoal.engine.scmr.state import (
    GRAMS,
    MAX_CHARACTERS,
    MAX_COMPARED_FIELDS,
    MAX_FIELD_CHARACTERS,
    WORD_BUCKETS,
    Ints,
    State,
)

LENGTH, FIELD_COUNT, SOURCE, SCOPE, HEAD = range(5)
COLUMN, GRAM_COUNT, WORD_COUNT, NUMBER_COUNT, HASH, FIELD_HEAD = range(6)
# A code joins the parts of `TU-1500RD`. Prefixes and hints only find candidates.
LETTERS, DIGITS, CODE, HINT, PREFIX = range(5)
ALPHABET = 38  # a boundary, 26 letters, 10 digits and a decimal point
SYMBOL_SHIFT = 11  # a trigram is its middle symbol, above the two beside it
FIELD_END, HINTS_START = 0, 1  # bytes of the folded text
_PREFIX_LETTERS = 4
FIRST_DIGIT = 27

_SYMBOLS = np.zeros(256, np.int32)
_SYMBOLS[ord("a") : ord("z") + 1] = _SYMBOLS[ord("A") : ord("Z") + 1] = np.arange(1, 27)
_SYMBOLS[ord("0") : ord("9") + 1] = np.arange(27, 37)
_SPACE, _POINT, _COMMA, _QUOTE = b" .,'"


def arena_cells(characters: int, values: int, numbers: int) -> int:
    """The most room that profiles can take."""
    return 7 * characters + values * (HEAD + FIELD_HEAD + 4) + numbers + HEAD


@lean_loop
def mix(value: int) -> int:
    """A 31-bit hash."""
    value = (value ^ value >> 31) * 0x2545F4914F6CDD1D
    return (value ^ value >> 29) * 0x2545F4914F6CDD1D >> 32 & KEY_MASK


@lean_loop
def words_at(arena: Ints, field: int) -> int:
    return field + FIELD_HEAD + int(arena[field + GRAM_COUNT])


@lean_loop
def numbers_at(arena: Ints, field: int) -> int:
    return words_at(arena, field) + 2 * int(arena[field + WORD_COUNT])


@lean_loop
def next_field(arena: Ints, field: int) -> int:
    return numbers_at(arena, field) + int(arena[field + NUMBER_COUNT])


@lean_loop
def word_bucket(word: int) -> int:
    return GRAMS + (word & WORD_BUCKETS - 1)


@lean_loop
def word_span(note: int) -> tuple[int, int, int]:
    """A word's type, its first character and its length."""
    return note & 7, note >> 3 & 1023, note >> 13


@lean_loop
def _note_word(words: Ints, count: int, symbols: Ints, start: int, end: int, type: int) -> int:
    hashed = 7 if type == PREFIX else 0
    for at in range(start, end):
        hashed = hashed * 1_000_003 + symbols[at]
    words[2 * count] = mix(hashed) or 1
    words[2 * count + 1] = (end - start) << 13 | start << 3 | type
    return count + 1


@lean_loop
def _split(
    text: NDArray[np.uint8], at: int, limit: int, symbols: Ints, words: Ints
) -> tuple[int, int]:
    """Reads the text into symbols and words, and returns how many there are of each."""
    length = count = word = chunk = parts = chunks = 0
    digits = dotted = False
    while True:
        byte = text[at] if length < limit else FIELD_END
        symbol = _SYMBOLS[byte]
        in_number = length > word and symbols[word] >= FIRST_DIGIT
        at += 1
        if in_number and byte in (_POINT, _COMMA):
            run = 0
            while _SYMBOLS[text[at + run]] >= FIRST_DIGIT:
                run += 1
            if byte == _COMMA and run == 3:
                continue
            dotted = dotted or (text[at + run] == byte and _SYMBOLS[text[at + run + 1]] > 0)
            symbol = ALPHABET - 1 if run and not dotted else 0  # `555.010.2030` has no decimals
        if byte == _QUOTE:
            continue
        if length > word and (symbol == 0 or (symbol >= FIRST_DIGIT) != in_number):
            count = _note_word(words, count, symbols, word, length, int(in_number))
            if not in_number and length - word > _PREFIX_LETTERS:
                count = _note_word(words, count, symbols, word, word + _PREFIX_LETTERS, PREFIX)
            word, parts, digits = length, parts + 1, digits or in_number
        if symbol:
            padding = symbol == FIRST_DIGIT and _SYMBOLS[text[at]] >= FIRST_DIGIT
            if length > chunk or not padding:
                symbols[length] = symbol
                length += 1
        elif byte <= _SPACE:
            if parts > 1 and digits:
                count = _note_word(words, count, symbols, chunk, length, CODE)
            chunk, chunks, parts = length, chunks + (parts > 0), 0
            digits = dotted = False
            if byte <= HINTS_START:
                if 1 < chunks <= 3 and length <= 20:  # `ip14 6jf` is also written `ip146jf`
                    count = _note_word(words, count, symbols, 0, length, HINT)
                return length, count


@lean_kernel
def write_profiles(
    s: State,
    text: NDArray[np.uint8],
    heads: NDArray[np.int64],
    columns: Ints,
    numbers: Ints,
    buffer: Ints,
) -> None:
    """Appends a profile for each head: `values, source, scope, start`, of which it sets the last.

    `numbers` holds, for each value that has any: its place, their count and their float32 bits.
    """
    arena, symbols, words = s.arena, buffer[:1024], buffer[1024:]
    end = max(s.registers[0].arena, 1)
    at = value = number = 0
    for head in heads:
        start, end = end, end + HEAD
        fields = characters = 0
        for _ in range(head[0]):
            limit = min(MAX_FIELD_CHARACTERS, (MAX_CHARACTERS - characters) // 4)
            length, count = _split(text, at, limit, symbols, words)
            while text[at] > HINTS_START:
                at += 1
            while text[at] == HINTS_START:
                hashed, at = 0, at + 1
                while text[at] > HINTS_START:
                    hashed, at = hashed * 1_000_003 + text[at], at + 1
                words[2 * count], words[2 * count + 1] = mix(hashed) or 1, HINT
                count += 1
            size = 0
            if numbers[number] == value:
                size, number = numbers[number + 1], number + 2
            if length and fields < MAX_COMPARED_FIELDS:
                arena[end + COLUMN], arena[end + GRAM_COUNT] = columns[value], length
                arena[end + WORD_COUNT], arena[end + NUMBER_COUNT] = count, size
                symbols[length] = before = hashed = 0
                for i in range(length):
                    around, before = before * ALPHABET + symbols[i + 1], symbols[i]
                    arena[end + FIELD_HEAD + i] = symbols[i] << SYMBOL_SHIFT | around
                    hashed = hashed * 1_000_003 + symbols[i]
                arena[end + HASH] = mix(hashed)
                for i in range(2 * count):
                    arena[end + FIELD_HEAD + length + i] = words[i]
                for i in range(size):
                    arena[numbers_at(arena, end) + i] = numbers[number + i]
                end, fields, characters = next_field(arena, end), fields + 1, characters + length
            at, value, number = at + 1, value + 1, number + size
        arena[start + LENGTH], arena[start + FIELD_COUNT] = end - start, fields
        arena[start + SOURCE], arena[start + SCOPE] = head[1], head[2]
        head[3] = start
    s.registers[0].arena = end


_LOGS = np.log1p(np.arange(4096)).astype(np.float32)


@lean_inline
def _count(s: State, token: int, step: int) -> None:
    s.counts[token] = count = s.counts[token] + step
    s.logs[token] = _LOGS[count] if count < len(_LOGS) else math.log(np.float32(count + 1))


@lean_loop
def count_tokens(s: State, slot: int, step: int) -> None:
    """Counts a record in or out of the frequencies, and notes the signature of its words."""
    arena, start = s.arena, s.profiles[slot].start
    field, low, high = start + HEAD, 0, 0
    for _ in range(arena[start + FIELD_COUNT]):
        for at in range(field + FIELD_HEAD, words_at(arena, field)):
            _count(s, arena[at], step)
        for at in range(words_at(arena, field), numbers_at(arena, field), 2):
            _count(s, word_bucket(arena[at]), step)
            if arena[at + 1] & 7 <= DIGITS:
                bit = 1 << (arena[at] >> 20 & 63)
                low, high = (low | bit, high) if arena[at] >> 26 & 1 else (low, high | bit)
        field = next_field(arena, field)
    s.profiles[slot].low, s.profiles[slot].high = low, high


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
    s.registers[0].arena = end
