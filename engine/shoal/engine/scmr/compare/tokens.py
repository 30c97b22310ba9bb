"""Splits folded text into symbols and words.

A word is two cells: its hash, which is that of its meaning where the lexicon has one, and a note of
its type, role and place among the symbols.
"""

import numpy as np
from numpy.typing import NDArray

from shoal.engine.jit import lean_inline, lean_loop
from shoal.engine.scmr.compare.lexicon import (
    FIRST_DIGIT,
    GLYPH,
    LETTER,
    MARK,
    MULTIPLIER,
    NUMERAL,
    PLAIN,
    SYMBOLS,
    look_up,
)
from shoal.engine.scmr.state import Ints, Structs
from shoal.engine.scmr.store.multimap import mix

# A code joins the parts of `TU-1500RD`. Prefixes and hints only find candidates.
LETTERS, DIGITS, CODE, HINT, PREFIX = range(5)
ALPHABET = 38  # a boundary, 26 letters, 10 digits and a decimal point
FIELD_END, HINTS_START = 0, 1  # bytes of the folded text
_DECIMAL_POINT = ALPHABET - 1
_PREFIX_LETTERS = 4
_LOCAL_DIGITS = 7  # of a telephone number, which stay whatever codes are put before them
_SPACE, _POINT, _COMMA, _QUOTE, _PLUS, _MINUS, _SHARP = b" .,'+-#"
_FIRST_GLYPH_BYTE = 128
Text = NDArray[np.uint8]


@lean_inline
def word_type(note: int) -> int:
    return note & 7


@lean_inline
def word_span(note: int) -> tuple[int, int]:
    """Its first symbol and its length."""
    return note >> 3 & 1023, note >> 13 & 1023


@lean_inline
def word_role(note: int) -> int:
    return note >> 23


@lean_inline
def put_word(words: Ints, count: int, hashed: int, note: int) -> int:
    words[2 * count], words[2 * count + 1] = hashed or 1, note
    return count + 1


@lean_inline
def hash_symbols(symbols: Ints, start: int, end: int, salt: int) -> int:
    for at in range(start, end):
        salt = salt * MULTIPLIER + symbols[at]
    return mix(salt)


@lean_loop
def _end_word(
    lexicon: Structs, words: Ints, count: int, symbols: Ints, start: int, end: int, glyph: int
) -> int:
    length = end - start
    span = length << 13 | start << 3
    if symbols[start] >= FIRST_DIGIT:
        while start < end - 1 and symbols[start] == FIRST_DIGIT != symbols[start + 1] - 10:
            start += 1  # past a leading zero, unless the decimal point follows it
        note = NUMERAL << 23 | span | DIGITS
        count = put_word(words, count, hash_symbols(symbols, start, end, 0), note)
        if end - start <= _LOCAL_DIGITS:
            return count
        return put_word(words, count, hash_symbols(symbols, end - _LOCAL_DIGITS, end, 0), PREFIX)
    hashed = hash_symbols(symbols, start, end, 0)
    if glyph:
        count = put_word(words, count, hashed, PREFIX)
        return put_word(words, count, mix(glyph), GLYPH << 23 | span)
    entry = look_up(lexicon, hashed)
    role = entry.role if entry.role else LETTER if length <= 2 else PLAIN
    count = put_word(words, count, entry.meaning if entry.role else hashed, role << 23 | span)
    if length <= _PREFIX_LETTERS:
        return count
    return put_word(words, count, hash_symbols(symbols, start, start + _PREFIX_LETTERS, 7), PREFIX)


@lean_inline
def _is_mark(text: Text, at: int, chunk_length: int) -> bool:
    """As in `C#`, `S9+`, `A-` and `-2.50`; not as in `a+b`, `#2`, `TU-1500` or `a - b`."""
    byte, after = text[at], text[at + 1]
    if byte != _MINUS:
        return bool(byte in (_PLUS, _SHARP) and chunk_length and not SYMBOLS[after])
    if chunk_length:
        return bool(chunk_length <= 2 and after <= HINTS_START)
    return bool(SYMBOLS[after] >= FIRST_DIGIT)


@lean_loop
def split(
    lexicon: Structs, text: Text, at: int, limit: int, symbols: Ints, words: Ints
) -> tuple[int, int]:
    """Reads the text into symbols and words, and returns how many there are of each."""
    length = count = word = chunk = parts = glyph = 0
    digits = dotted = decimal = False
    while True:
        byte = text[at] if length < limit and count < 2 * limit else FIELD_END
        symbol = SYMBOLS[byte]
        in_number = length > word and symbols[word] >= FIRST_DIGIT
        at += 1
        if byte >= _FIRST_GLYPH_BYTE:
            glyph = glyph << 8 | byte
            continue
        if in_number and byte in (_POINT, _COMMA):
            run = 0
            while SYMBOLS[text[at + run]] >= FIRST_DIGIT:
                run += 1
            if byte == _COMMA and run == 3:
                continue
            dotted = dotted or (text[at + run] == byte and SYMBOLS[text[at + run + 1]] > 0)
            symbol = _DECIMAL_POINT if run and not dotted else 0  # `555.010.2030` has no decimals
            decimal = decimal or symbol > 0
        if byte == _QUOTE:
            continue
        if length > word and (symbol == 0 or (symbol >= FIRST_DIGIT) != in_number):
            while decimal and symbols[length - 1] in (FIRST_DIGIT, _DECIMAL_POINT):
                length -= 1
                decimal = symbols[length] != _DECIMAL_POINT
            count = _end_word(lexicon, words, count, symbols, word, length, glyph)
            word, parts, digits, decimal, glyph = length, parts + 1, digits or in_number, False, 0
        if symbol:
            symbols[length] = symbol
            length += 1
        elif byte > _SPACE:
            if _is_mark(text, at - 1, length - chunk):
                count = put_word(words, count, mix(byte), MARK << 23)
        else:
            if parts > 1 and digits:
                note = (length - chunk) << 13 | chunk << 3 | CODE
                count = put_word(words, count, hash_symbols(symbols, chunk, length, 0), note)
            chunk, parts, digits, dotted = length, 0, False, False
            if byte <= HINTS_START:
                return length, count
