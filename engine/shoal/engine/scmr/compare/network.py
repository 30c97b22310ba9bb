"""The trained prior: a small network that turns a pair's evidence into log-odds.

Each paired field passes through the same layer, whose bias comes from the context: what the window
shows of that field, at that level of agreement. The sums and maxima over fields join the features
of the whole records in two more layers. So it takes any number of fields, in any order.

Networks from different seeds agree on generated problems, but each has quirks of its own on others.
So there are several, and a pair that leaves the first in doubt gets the mean of all.

It gives two numbers. `odds` are those of the pair alone. `vouched` is for a pair whose entities
already have a good pair: it is what this one adds to `VOUCHER_SHARE` of that one's log-odds.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shoal.engine.jit import lean_inline, lean_loop
from shoal.engine.scmr.compare.features import (
    FIELD_FEATURES,
    LEVELS,
    NEARLY,
    WHOLE_FEATURES,
    Field,
    Whole,
)

FIELD_UNITS, FIRST_UNITS, SECOND_UNITS = 32, 64, 32
MEMBERS = 3
_IN_DOUBT = 5.0  # log-odds, within which the other members are asked
PLACES = 65  # fields with a context of their own, and place 0 for the others
SIMILARITY_BINS = 20
SUM_SCALE = 0.25  # these keep the layers' inputs near 1
ODDS_SCALE, FIELD_ODDS_SCALE = 0.1, 0.2

NETWORK = np.dtype(
    [
        ("field", "<f4", (FIELD_FEATURES, FIELD_UNITS)),
        ("whole", "<f4", (WHOLE_FEATURES, FIRST_UNITS)),
        ("sums", "<f4", (FIELD_UNITS, FIRST_UNITS)),
        ("maxima", "<f4", (FIELD_UNITS, FIRST_UNITS)),
        ("second", "<f4", (FIRST_UNITS, SECOND_UNITS)),
        ("second_bias", "<f4", SECOND_UNITS),
        ("last", "<f4", (SECOND_UNITS, 2)),
        ("last_bias", "<f4", 2),
    ],
    align=True,
)
LEVEL_CONTEXT = np.dtype(
    [
        ("bias", "<f4", (MEMBERS, FIELD_UNITS)),
        ("in_matches", "<f4"),  # the logarithms of the level's share
        ("by_chance", "<f4"),
    ],
    align=True,
)
CONTEXT = np.dtype(
    [
        ("bias", "<f4", (MEMBERS, FIRST_UNITS)),
        ("match_rate", "<f4"),  # the logarithm of the share of all pairs
        ("floor", "<f4"),  # less similar candidates are not weighed
        ("nearest", "<f4", (SIMILARITY_BINS, 3)),
        ("fields", LEVEL_CONTEXT, (PLACES, LEVELS)),
    ],
    align=True,
)
LAYERS = np.dtype(
    [
        *((name, "<f4", FIELD_UNITS) for name in ("field", "sums", "maxima")),
        ("first", "<f4", FIRST_UNITS),
        ("second", "<f4", SECOND_UNITS),
        ("last", "<f4", 2),
    ],
    align=True,
)
Floats = NDArray[np.float32]


@lean_inline
def _add_product(out: Floats, values: Floats, matrix: Floats) -> None:
    for i in range(0, matrix.shape[0], 4):  # four rows a pass, to load and store `out` less often
        a, b, c, d = values[i], values[i + 1], values[i + 2], values[i + 3]
        for j in range(matrix.shape[1]):
            out[j] += (
                a * matrix[i, j]
                + b * matrix[i + 1, j]
                + c * matrix[i + 2, j]
                + d * matrix[i + 3, j]
            )


@lean_inline
def _copy(out: Floats, values: Floats, least: float) -> None:
    for i in range(len(out)):
        out[i] = max(values[i], np.float32(least))


@lean_inline
def _add_context(context: Any, whole: Floats, paired: NDArray[Any]) -> None:
    total = context.match_rate
    for field in paired:
        known, share = context.fields[field.place, field.level], field.features[Field.VALUE_SHARE]
        chance = share / ODDS_SCALE if field.level >= NEARLY else -math.inf
        weight = known.in_matches - max(chance, known.by_chance)
        field.features[Field.FELLEGI_SUNTER] = FIELD_ODDS_SCALE * weight
        total += weight
    whole[Whole.FELLEGI_SUNTER] = min(max(ODDS_SCALE * total, -3), 3)
    whole[Whole.NEAR_FELLEGI_SUNTER] = min(max(2 * ODDS_SCALE * total, -1), 1)
    at = min(whole[Whole.SIMILARITY] * (SIMILARITY_BINS - 1), SIMILARITY_BINS - 1.001)
    low = int(at)
    for i in range(3):
        under, over = context.nearest[low, i], context.nearest[low + 1, i]
        whole[Whole.NEAREST_ABOVE + i] = under + (at - low) * (over - under)


@lean_loop
def _ask(
    network: Any, member: int, context: Any, whole: Floats, paired: NDArray[Any], layers: Any
) -> None:
    for i in range(FIELD_UNITS):
        layers.sums[i] = layers.maxima[i] = 0
    for field in paired:
        _copy(layers.field, context.fields[field.place, field.level].bias[member], -math.inf)
        _add_product(layers.field, field.features, network.field)
        for i in range(FIELD_UNITS):
            layers.sums[i] += np.float32(SUM_SCALE) * max(layers.field[i], np.float32(0))
            layers.maxima[i] = max(layers.maxima[i], layers.field[i])
    _copy(layers.first, context.bias[member], -math.inf)
    _add_product(layers.first, whole, network.whole)
    _add_product(layers.first, layers.sums, network.sums)
    _add_product(layers.first, layers.maxima, network.maxima)
    _copy(layers.first, layers.first, 0)
    _copy(layers.second, network.second_bias, -math.inf)
    _add_product(layers.second, layers.first, network.second)
    _copy(layers.second, layers.second, 0)
    _copy(layers.last, network.last_bias, -math.inf)
    _add_product(layers.last, layers.second, network.last)


@lean_loop
def judge(
    networks: NDArray[Any], context: Any, whole: Floats, paired: NDArray[Any], layers: NDArray[Any]
) -> tuple[float, float]:
    """Completes the evidence from the context, and returns `odds` and `vouched`."""
    _add_context(context, whole, paired)
    odds = vouched = 0.0
    for member in range(MEMBERS):
        _ask(networks[member], member, context, whole, paired, layers[member])
        odds, vouched = odds + layers[member].last[0], vouched + layers[member].last[1]
        if not member and abs(odds) > _IN_DOUBT:
            return odds, vouched
    return odds / MEMBERS, vouched / MEMBERS
