"""How alike two field names are."""

import re
from collections import Counter
from functools import lru_cache
from math import log

import numpy as np

from shoal.engine.field_matching.terms import Matrix, words
from shoal.schemas.values import hints

_PLAIN_KINDS = {
    "image": re.compile(r"\S+\.(jpe?g|png|gif|webp)\b", re.IGNORECASE),
    "url": re.compile(r"https?://|www\."),
    "email": re.compile(r"[^@\s]+@[^@\s]+\.\w+$"),
}
_UNKNOWN = 0.25  # names that differ speak against a pair; a missing name does not
_MEANINGS = {
    "".join(words(name)): meaning
    for meaning, line in enumerate(hints.SYNONYMS.splitlines())
    for name in line.split()
}


@lru_cache(maxsize=4096)
def name_words(name: str) -> tuple[str, ...]:
    return tuple(words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def name_similarity(left: list[str], right: list[str]) -> Matrix:
    """Words that many names share, such as a common prefix, count for less."""
    ours, theirs = ([name_words(name) for name in side] for side in (left, right))
    uses: Counter[str] = Counter()
    for side in (ours, theirs):
        uses |= Counter(word for name in side for word in set(name))
    # `price` within `unit price` says more than half of the words agreeing would.
    similar = 0.9 * (_covered(ours, theirs, uses) + _covered(theirs, ours, uses).T) / 2
    meanings = list(map(_meanings, theirs))
    for row, name in zip(similar, ours, strict=True):
        for meaning, share in _meanings(name).items():
            meant = [0.4 * (share + other.get(meaning, -share)) for other in meanings]
            np.maximum(row, meant, out=row)
    joined = [np.array(list(map("".join, side))) for side in (ours, theirs)]
    similar[joined[0][:, None] == joined[1]] = 1.0
    for rows, names in ((similar, left), (similar.T, right)):
        rows[[not name_words(name) or is_placeholder_name(name) for name in names]] = _UNKNOWN
    return similar


def _covered(
    names: list[tuple[str, ...]], others: list[tuple[str, ...]], uses: Counter[str]
) -> Matrix:
    """The share of each name's words that each of the others has."""
    found = {
        word: np.array([max((_word_similarity(word, w) for w in o), default=0) for o in others])
        for word in set().union(*names)
    }
    covered = np.zeros((len(names), len(others)))
    for row, name in zip(covered, names, strict=True):
        weights = [1 / (1 + log(uses[word])) for word in name]
        for word, weight in zip(name, weights, strict=True):
            row += found[word] * weight / sum(weights)
    return covered


def is_placeholder_name(name: str) -> bool:
    """`c3` and `column_3` give a position, and no meaning."""
    return hints.POSITION_ONLY.fits("".join(name_words(name)))


def telling_name(name: str, values: list[str]) -> str:
    """A field with no name of its own takes the usual one for what it plainly holds."""
    for usual, pattern in _PLAIN_KINDS.items() if is_placeholder_name(name) else ():
        if sum(bool(pattern.match(value)) for value in values[:50]) >= 0.8 * len(values[:50]):
            return usual
    return name


def _meanings(name: tuple[str, ...]) -> dict[int, float]:
    """The known meanings in a name, each with the share of the name that carries it."""
    found: dict[int, float] = {}
    for start in range(len(name)):
        for end in range(start + 1, min(start + 4, len(name)) + 1):
            phrase = "".join(name[start:end])
            meaning = _MEANINGS.get(phrase) or _MEANINGS.get(phrase.removesuffix("s"))
            if meaning:
                found[meaning] = max(found.get(meaning, 0), (end - start) / len(name))
    return found


@lru_cache(maxsize=2**16)
def _word_similarity(left: str, right: str) -> float:
    if left == right:
        return 1.0
    short, long = sorted((left, right), key=len)
    if len(short) < 3 or short.isdigit():
        return 0.0
    if len(long) > 5 and (long.startswith(short) or long.endswith(short)):
        return 0.8
    letters = iter(long)
    is_contraction = not set(short[1:-1]) & set("aeiou") and all(c in letters for c in short)
    return 0.7 if is_contraction and short[0] == long[0] else 0.0  # qty, mfr
