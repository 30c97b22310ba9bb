"""What a field's sample values look like, and how alike two such fields are."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise
from math import log, sqrt

import numpy as np
from numpy.typing import NDArray

from shoal.engine.field_matching.terms import UNSPACED, Matrix, dots, normalized, terms

_CLASSES = re.compile(rf"(\d+)|([{UNSPACED}]+)|([^\W\d_{UNSPACED}]+)|(\S)")
_NUMBER = re.compile(r"-?\d[\d,]{0,24}(?:\.\d+)?")
_MAX_VALUES = 500


@dataclass
class Profile:
    vocabulary: dict[str, float]  # the share of the values that hold each term
    shapes: dict[str, float]  # neighbouring runs of digits, letters and each punctuation mark
    classes: NDArray[np.float64]  # the shares of digits, unspaced script, letters and punctuation
    length: float
    variety: float  # near 0 for a constant, 1 where no value repeats
    numbers: NDArray[np.float64]  # each value's first number, sorted

    @classmethod
    def of(cls, values: list[str]) -> Profile:
        values = values[:: len(values) // _MAX_VALUES + 1]
        vocabulary: Counter[str] = Counter()
        shapes: Counter[str] = Counter()
        classes = [0.0] * 4
        numbers = []
        is_category = 3 * len(set(values)) <= len(values)
        for value in values:
            held = set(terms(value))
            if is_category:  # categories are often abbreviated: Eng. for English
                held |= {f"{term[:3]}." for term in held if term.isalpha() and len(term) > 2}
            vocabulary.update(held)
            shape = ["^"]
            for run in _CLASSES.finditer(value):
                kind = (run.lastindex or 0) - 1
                classes[kind] += len(run[0]) / len(value)
                shape.append(run[0] if kind == 3 else "9字a"[kind])
            shapes.update(set(map("".join, pairwise([*shape, "$"]))))
            if number := _NUMBER.search(value):
                numbers.append(float(number[0].replace(",", "")))
        return cls(
            vocabulary={term: count / len(values) for term, count in vocabulary.items()},
            shapes=normalized(shapes),
            classes=np.array(classes) / sum(classes),
            length=float(np.median([len(value) for value in values])),
            variety=log(1 + len(set(values))) / log(1 + len(values)),
            numbers=np.sort(numbers),
        )


def discount_common_terms(profiles: list[Profile]) -> list[Profile]:
    """Weights each vocabulary, so that a term which many fields hold says little."""
    fields = Counter(term for profile in profiles for term in profile.vocabulary)

    def weighted(shares: dict[str, float]) -> dict[str, float]:
        return normalized({t: sqrt(share / max(fields[t] - 1, 1)) for t, share in shares.items()})

    return [replace(profile, vocabulary=weighted(profile.vocabulary)) for profile in profiles]


def content_similarity(left: list[Profile], right: list[Profile]) -> Matrix:
    """Shared terms or, as far as both fields are numbers, a shared range."""
    # Samples of one open vocabulary share few terms, so a small overlap already says much.
    shared = np.sqrt(dots(*([p.vocabulary for p in side] for side in (left, right))))
    overlap = 1 - np.maximum(_gaps(left, right), _gaps(right, left).T)  # Kolmogorov-Smirnov
    numeric: Matrix = np.sqrt(np.outer([p.classes[0] for p in left], [p.classes[0] for p in right]))
    similar: Matrix = np.maximum(shared, (1 - numeric) * shared + numeric * overlap)
    return similar


def _gaps(left: list[Profile], right: list[Profile]) -> Matrix:
    """The widest gap between two fields' distributions at the right one's numbers; 1 if none."""
    gaps = np.ones((len(left), len(right)))
    held = {at: p.numbers for at, p in enumerate(right) if len(p.numbers)}
    if not held:
        return gaps
    starts = np.cumsum([0, *map(len, held.values())])[:-1]
    own = np.concatenate([_share_below(numbers, numbers) for numbers in held.values()])
    distinct, places = np.unique(np.concatenate(list(held.values())), return_inverse=True)
    for row, profile in zip(gaps, left, strict=True):
        if len(profile.numbers):
            apart = np.abs(_share_below(profile.numbers, distinct)[places] - own)
            row[list(held)] = np.maximum.reduceat(apart, starts)
    return gaps


def _share_below(numbers: NDArray[np.float64], ends: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.searchsorted(numbers, ends, "right") / len(numbers)


def style_similarity(left: list[Profile], right: list[Profile]) -> Matrix:
    """How alike the values are written, whatever they say."""

    def paired(name: str) -> tuple[Matrix, Matrix]:
        ours, theirs = (np.array([getattr(p, name) for p in side]) for side in (left, right))
        return ours[:, None], theirs

    classes: Matrix = np.minimum(*paired("classes")).sum(axis=2)
    length: Matrix = np.minimum(*paired("length")) / np.maximum(*paired("length"))
    variety: Matrix = 1 - np.abs(np.subtract(*paired("variety")))
    shapes = dots(*([p.shapes for p in side] for side in (left, right)))
    return classes * (shapes + length + variety) / 3
