"""What decisions add to the prior's log-odds: a weighted sum of the evidence on a pair."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from shoal.engine.jit import lean_inline, lean_loop
from shoal.engine.scmr.compare.features import (
    FIELD_FEATURES,
    LEVELS,
    MAX_PAIRED_FIELDS,
    WHOLE_FEATURES,
)
from shoal.engine.scmr.compare.network import PLACES, SECOND_UNITS, Floats

# Where the terms stand. Each field's place has one for each level, and then its features.
BIASES, ODDS, UNITS = 0, 2, 3
WHOLE_TERMS = UNITS + SECOND_UNITS
FIELD_TERMS = WHOLE_TERMS + WHOLE_FEATURES
TERMS_A_FIELD = LEVELS + FIELD_FEATURES
MOST_TERMS = FIELD_TERMS + MAX_PAIRED_FIELDS * TERMS_A_FIELD  # of one pair
MOST_WEIGHTS = FIELD_TERMS + PLACES * TERMS_A_FIELD

TERM = np.dtype([("at", "<i4"), ("value", "<f4")])
LESSON = np.dtype(
    [
        ("threshold", "<f4"),  # as log-odds
        ("is_taught", "?"),
        ("weights", "<f4", MOST_WEIGHTS),
    ],
    align=True,
)


@lean_inline
def _append(terms: NDArray[Any], count: int, at: int, values: Floats) -> int:
    for i in range(len(values)):
        terms[count + i].at, terms[count + i].value = at + i, values[i]
    return count + len(values)


@lean_loop
def list_terms(w: Any, across: int, odds: float, whole: Floats, paired: NDArray[Any]) -> int:
    """Fills `terms` for the pair that was just judged, and returns their count."""
    terms = w.terms
    terms[0].at, terms[0].value = BIASES + across, 1
    terms[1].at, terms[1].value = ODDS, odds
    count = _append(terms, 2, UNITS, w.layers[0].second)
    count = _append(terms, count, WHOLE_TERMS, whole)
    for field in paired:
        first = FIELD_TERMS + field.place * TERMS_A_FIELD
        terms[count].at, terms[count].value = first + field.level, 1
        count = _append(terms, count + 1, first + LEVELS, field.features)
    return count


@lean_loop
def correction(
    lesson: Any, w: Any, across: int, odds: float, whole: Floats, paired: NDArray[Any]
) -> float:
    total = 0.0
    for term in w.terms[: list_terms(w, across, odds, whole, paired) if lesson.is_taught else 0]:
        total += lesson.weights[term.at] * term.value
    return total
