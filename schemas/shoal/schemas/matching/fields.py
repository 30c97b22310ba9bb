"""Proposes which fields of two sources correspond.

Each pair of fields gets odds from four kinds of evidence: the names, what the values say, how they
are written, and how they agree in rows that both samples hold. A field has at most one partner, so
pairs compete, and a pair's confidence is its share of all the one-to-one matchings.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from shoal.schemas.matching.names import NameComparer
from shoal.schemas.matching.profiles import (
    Profile,
    content_similarity,
    discount_common_terms,
    style_similarity,
)
from shoal.schemas.matching.twins import Row, agreement

Sample = Sequence[Mapping[str, Any]]  # flat records

# Log-odds. Equal names are enough alone; so are values that both say and look the same.
_PRIOR, _NAME, _CONTENT, _STYLE, _AGREEMENT = -6.0, 6.5, 5.0, 5.0, 10.0
_MAX_VALUE_CHARS = 300
SAMPLE_ROWS = 5000  # enough for two large sources to share some rows


class Correspondence(msgspec.Struct):
    left: str
    right: str
    confidence: float


def match_fields(left: Sample, right: Sample) -> list[Correspondence]:
    """The pairs that are more likely right than wrong, in the order of the left fields."""
    rows = [_as_text(left), _as_text(right)]
    ours, theirs = (_profiles(sample) for sample in rows)
    discount_common_terms([*ours.values(), *theirs.values()])
    names = NameComparer(list(ours), list(theirs))
    agreeing = agreement(*rows)
    log_odds = np.full((len(ours), len(theirs)), _PRIOR)
    for i, (a, one) in enumerate(ours.items()):
        for j, (b, other) in enumerate(theirs.items()):
            log_odds[i, j] += (
                _NAME * names.similarity(a, b)
                + _CONTENT * content_similarity(one, other)
                + _STYLE * style_similarity(one, other)
                + _AGREEMENT * agreeing.get((a, b), 0)
            )
    shares = _matching_shares(np.exp(log_odds))
    return [
        Correspondence(list(ours)[i], list(theirs)[j], round(float(shares[i, j]), 3))
        for i, j in np.argwhere(shares > 0.5)
    ]


def _as_text(sample: Sample) -> list[Row]:
    def text(value: object) -> str:
        joined = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
        return joined.strip()[:_MAX_VALUE_CHARS]

    return [
        {name: held for name, value in row.items() if value is not None and (held := text(value))}
        for row in sample
    ]


def _profiles(rows: list[Row]) -> dict[str, Profile]:
    columns: dict[str, list[str]] = {}
    for row in rows:
        for name, value in row.items():
            columns.setdefault(name, []).append(value)
    return {name: Profile.of(values) for name, values in columns.items()}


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
