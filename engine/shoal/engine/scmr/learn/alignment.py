"""Shows the field matcher the model's confident matches, to join fields named differently."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from shoal.engine.field_matching.from_matches import Value, Values, agreeing_fields
from shoal.engine.scmr.compare.features import Whole
from shoal.engine.scmr.compare.folding import read_short, to_ascii
from shoal.engine.scmr.state import Structs
from shoal.engine.scmr.store.memory import Memory
from shoal.schemas.values.text import flat_text, is_placeholder

_PAIRS = 60  # of two sources
_FIELDS = 40  # of a record
_WORD = re.compile(r"[a-z]+|[1-9]\d*")


def _read(value: object) -> Value:
    text = flat_text(value)[:200]
    is_shaped = 0 < len(text.strip()) < 40 and not text[0].isalpha()
    text, numbers = (read_short(text) if is_shaped else None) or (text, ())
    number = float(np.int32(numbers[0]).view(np.float32)) if len(numbers) == 1 else None
    return frozenset(_WORD.findall(to_ascii(text).lower())), number


def propose(pairs: Structs, memory: Memory) -> Iterator[tuple[int, int]]:
    """Pairs of fields to make one, best first. Each is weighed after the last has been taken."""
    ontology, table, records = memory.ontology, memory.s.columns, memory.s.records
    holders: dict[int, set[int]] = defaultdict(set)
    for (source, _), field in zip(ontology.columns[1:], table["field"][1:].tolist(), strict=False):
        holders[field].add(source)
    partial = {field for field, held in holders.items() if len(held) < len(ontology.sources)}
    if not any(
        a.isdisjoint(b) for a, b in combinations({frozenset(holders[f]) for f in partial}, 2)
    ):
        return

    def values(slot: int) -> Values:
        entry = memory.catalog.get(slot)
        record = entry.fields or {}
        fields = table["field"][ontology.layout(entry.source, record)].tolist()
        named = zip(fields, record.values(), strict=True)
        return [(f, _read(v)) for f, v in named if f in partial and not is_placeholder(v)][:_FIELDS]

    left, right = records[pairs["left"]], records[pairs["right"]]
    sure = (left["entity"] == right["entity"]) & (left["source"] != right["source"])
    sure &= pairs["whole"][:, Whole.PRESENT_SIMILARITY] > 0.4
    seen: Counter[tuple[int, int]] = Counter()
    ends, matches = (
        np.sort(np.column_stack((pairs["left"], pairs["right"]))[sure], axis=1).tolist(),
        [],
    )
    for a, b in dict.fromkeys(map(tuple, ends)):
        sources = min(records["source"][[a, b]]), max(records["source"][[a, b]])
        seen[sources] += 1
        if seen[sources] <= _PAIRS:
            matches.append((values(a), values(b)))
    for key in agreeing_fields(matches, holders):
        a, b = table["field"][list(key)].tolist()
        if ontology.may_align(a, b):
            holders[a] = holders[b] = holders[a] | holders[b]
            yield a, b
