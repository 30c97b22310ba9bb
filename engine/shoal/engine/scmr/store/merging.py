"""One record from an entity's members.

Each field comes from the best source that has it, and then from the member nearest the centre. A
value that stands for none, or that many unrelated records share, yields to any other.
"""

from collections.abc import Sequence
from typing import Any

from shoal.engine.scmr.constants import STOCK_EXCESS, STOCK_HOLDERS, STOCK_SHARE
from shoal.engine.scmr.store.catalog import Entry
from shoal.engine.scmr.store.memory import Memory
from shoal.schemas.limits import MAX_RECORD_BYTES
from shoal.schemas.values.text import is_made_up, is_placeholder

_SHORTEST_STOCK = 7  # characters; real values that are shorter have many holders too


class Merger:
    def __init__(self, memory: Memory, priority: Sequence[str]) -> None:
        self._memory = memory
        self._ranks = {source: len(priority) - rank for rank, source in enumerate(priority)}

    def merge(self, entries: list[Entry], size: int) -> tuple[dict[str, Any], dict[str, str]]:
        """Of members in order of nearness. Also returns the source of each value."""
        if self._ranks:
            entries = sorted(entries, key=lambda entry: -self._ranks.get(entry.source, 0))
        record: dict[str, Any] = {}
        sources: dict[str, str] = {}
        room, ontology = MAX_RECORD_BYTES, self._memory.ontology
        personal, blank = ontology.personal_fields, set[str]()
        for entry in entries:
            if record and entry.size > room:
                continue
            names, gave = ontology.renamed.get(entry.source), False
            for own, value in (entry.fields or {}).items():
                name = names.get(own, own) if names else own
                if name in record and name not in blank:
                    if name not in personal or value == record[name]:
                        continue
                    if not self._yields(record[name], value, size):
                        continue
                record[name], sources[name], gave = value, entry.source, True
                if type(value) is str and len(value) < 10 and is_placeholder(value):
                    blank.add(name)
                elif blank:
                    blank.discard(name)
            room -= entry.size * gave
        return record, sources

    def _yields(self, held: object, offered: object, size: int) -> bool:
        if len(str(held)) < _SHORTEST_STOCK or is_made_up(offered):
            return False
        if is_made_up(held):
            return True
        holders, records = self._memory.reader.holders, self._memory.totals["records"]
        is_common = (count := holders(held)) >= size + max(STOCK_HOLDERS, STOCK_SHARE * records)
        return is_common and count >= STOCK_EXCESS * holders(offered)
