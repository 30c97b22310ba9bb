"""Fields that hold the same values in records that are known to match."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from shoal.engine.field_matching.parts import Words, are_part_and_whole

Value = tuple[Words, float | None]  # its words, and the number that it is
Values = Sequence[tuple[int, Value]]  # of one record, each with its field

_FEWEST_AGREEMENTS = 5
_FEWEST_VALUES = 3
_LEAST_AGREEMENT = 0.4


def agreeing_fields(
    matches: Iterable[tuple[Values, Values]], holders: Mapping[int, set[int]]
) -> list[tuple[int, int]]:
    """Pairs of fields, best first, of which no source holds both and neither is a part."""
    agreements: dict[tuple[int, int], list[float]] = defaultdict(list)
    distinct: dict[tuple[int, int], set[Value]] = defaultdict(set)
    words: dict[tuple[int, int], list[tuple[Words, Words]]] = defaultdict(list)
    for ours, theirs in matches:
        for field, value in ours:
            for other, their_value in theirs:
                if holders[field].isdisjoint(holders[other]):
                    key = min(field, other), max(field, other)
                    agreements[key].append(agreement := _agreement(value, their_value))
                    if agreement and value[1] is None:  # 221 is no part of 221.5
                        held = value[0], their_value[0]
                        words[key].append(held if field < other else held[::-1])
                    if agreement >= 0.5:
                        distinct[key].add(value)
    found = {
        key: sum(scores) / (len(scores) + 2)
        for key, scores in agreements.items()
        if sum(scores) >= _FEWEST_AGREEMENTS and len(distinct[key]) >= _FEWEST_VALUES
    }
    ranked = sorted(found, key=lambda key: (-found[key], key))
    agreeing = (key for key in ranked if found[key] >= _LEAST_AGREEMENT)
    return [key for key in agreeing if not are_part_and_whole(words[key])]


def _agreement(left: Value, right: Value) -> float:
    (a, x), (b, y) = left, right
    if x and y:  # in the same unit, or in two units of time
        ratio = max(x / y, y / x)
        near = any(abs(ratio / unit - 1) < 0.01 for unit in (60, 1000, 60_000))
        return float(near or abs(ratio - 1) < (2e-4 if x.is_integer() else 0.01))
    return 2 * len(a & b) / (len(a) + len(b)) if a and b and (x is None) == (y is None) else 0.0
