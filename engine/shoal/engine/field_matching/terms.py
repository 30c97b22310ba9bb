"""Text cut into terms that compare across letter case, accents and Chinese character sets."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from math import sqrt

import numpy as np
from anyascii import anyascii
from numpy.typing import NDArray

UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Thai, kana, Han, Hangul
_RUNS = re.compile(rf"([{UNSPACED}]+)|(\d+|[^\W\d_{UNSPACED}]+)")

Vector = Mapping[str, float]
Matrix = NDArray[np.float64]  # a row for each left field, and a column for each right one


def words(text: str) -> list[str]:
    """Words in ASCII. A script with no spaces gives the sound of each character."""
    found = []
    for unspaced, word in _RUNS.findall(unicodedata.normalize("NFKC", text)):
        found += [_sound(part) for part in unspaced or [word]]
    return found


def terms(text: str) -> list[str]:
    """Words; for a script with no spaces, each character and the sound of each pair.

    One sound stands for too many characters, while a pair is nearly as telling as a word and is
    the same in simplified and traditional Chinese.
    """
    found = []
    for unspaced, word in _RUNS.findall(unicodedata.normalize("NFKC", text)):
        if word:
            found.append(str(int(word[:18])) if word.isdecimal() else _sound(word))
        else:
            found += [*unspaced, *map(" ".join, pairwise(map(_sound, unspaced)))]
    return found


@lru_cache(maxsize=2**16)
def _sound(word: str) -> str:
    return anyascii(word).lower()


def normalized(vector: Vector) -> dict[str, float]:
    length = sqrt(sum(weight * weight for weight in vector.values()))
    return {term: weight / length for term, weight in vector.items() if weight}


def dots(left: Sequence[Vector], right: Sequence[Vector]) -> Matrix:
    """The dot product of every pair."""
    holders = defaultdict(list)
    for at, vector in enumerate(right):
        for term in vector:
            holders[term].append(at)
    columns = {
        term: (np.array(holders[term]), np.array([right[at][term] for at in holders[term]]))
        for term in holders.keys() & set().union(*left)
    }
    products = np.zeros((len(left), len(right)))
    for row, vector in zip(products, left, strict=True):
        for term, weight in vector.items():
            if term in columns:
                places, weights = columns[term]
                row[places] += weight * weights
    return products
