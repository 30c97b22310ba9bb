"""Proposes which fields of two sources correspond.

Each pair of fields gets odds from four kinds of evidence: the names, what the values say, how they
are written, and how they agree in rows that both samples hold. A field has at most one partner, so
pairs compete, and a pair's confidence is its share of all the one-to-one matchings.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import product
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from shoal.engine.field_matching.names import name_similarity, telling_name
from shoal.engine.field_matching.profiles import (
    Profile,
    content_similarity,
    discount_common_terms,
    style_similarity,
)
from shoal.engine.field_matching.terms import terms
from shoal.engine.field_matching.twins import agreement, correlation, find_twins
from shoal.schemas.values.text import is_placeholder

# Log-odds. Equal names are enough alone; so are values that both say and look the same.
_PRIOR, _NAME, _CONTENT, _STYLE, _AGREEMENT = -6.0, 6.5, 5.0, 5.0, 10.0
_LEAST_TWIN_COSINE, _MAX_TWINS = 0.4, 200
_MAX_VALUE_CHARS = 300
SAMPLE_ROWS = 5000  # enough for two large sources to share some rows


class Correspondence(msgspec.Struct):
    left: str
    right: str
    confidence: float


class Sample:
    """Flat records, prepared once for comparing with several other samples."""

    def __init__(self, records: Sequence[Mapping[str, Any]]) -> None:
        self.texts = texts = [
            {name: _as_text(value) for name, value in record.items() if not is_placeholder(value)}
            for record in records
        ]
        columns: dict[str, list[str]] = {}
        for row in texts:
            for name, text in row.items():
                columns.setdefault(name, []).append(text)
        cut = cache(lambda text: frozenset(terms(text)))
        self.rows = [{name: cut(text) for name, text in row.items()} for row in texts]
        self.profiles = {name: Profile.of(values) for name, values in columns.items()}
        self.names = {name: telling_name(name, values) for name, values in columns.items()}


def match_fields(left: Sample, right: Sample) -> list[Correspondence]:
    """The pairs that are more likely right than wrong, in the order of the left fields."""
    names = list(left.profiles), list(right.profiles)
    if not all(names):
        return []
    profiles = discount_common_terms([*left.profiles.values(), *right.profiles.values()])
    ours, theirs = profiles[: len(names[0])], profiles[len(names[0]) :]
    twins = find_twins(left.rows, right.rows, _LEAST_TWIN_COSINE)[:_MAX_TWINS]
    agreeing = agreement([(left.rows[a], right.rows[b]) for _, a, b in twins])
    rising = correlation([(left.texts[a], right.texts[b]) for _, a, b in twins])
    pairs = product(*names)
    in_twins = np.array([max(agreeing.get(pair, 0), rising.get(pair, 0)) for pair in pairs])
    log_odds = (
        _PRIOR
        + _NAME * name_similarity(list(left.names.values()), list(right.names.values()))
        + _CONTENT * content_similarity(ours, theirs)
        + _STYLE * style_similarity(ours, theirs)
        + _AGREEMENT * in_twins.reshape(len(ours), len(theirs))
    )
    shares = _matching_shares(np.exp(log_odds))
    return [
        Correspondence(names[0][i], names[1][j], round(float(shares[i, j]), 3))
        for i, j in np.argwhere(shares > 0.5)
    ]


def _as_text(value: object) -> str:
    joined = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    return joined.strip()[:_MAX_VALUE_CHARS] or "-"


def _matching_shares(odds: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each pair's probability, by belief propagation (Williams and Lau, 2014)."""
    free = np.ones_like(odds)  # how far each right field is left over by its other suitors
    for _ in range(200):
        wanted = odds * free
        claim = odds / (1 + wanted.sum(axis=1, keepdims=True) - wanted)
        free = 1 / (1 + claim.sum(axis=0, keepdims=True) - claim)
    wanted = odds * free
    shares: NDArray[np.float64] = wanted / (1 + wanted.sum(axis=1, keepdims=True))
    return shares
