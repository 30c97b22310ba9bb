"""One record from an entity's members.

Unless it has another rule, a field comes from the best source that has it, and then from the member
nearest the centre. That order also settles the other rules' ties. Under every rule, a value that
stands for none, or that many unrelated records share, yields to any other.
"""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from shoal.engine.scmr.constants import STOCK_EXCESS, STOCK_HOLDERS, STOCK_SHARE
from shoal.engine.scmr.store.edition import Edition
from shoal.engine.scmr.store.entries import Entry, viewed
from shoal.engine.scmr.store.memory import Memory
from shoal.schemas.limits import MAX_RECORD_BYTES
from shoal.schemas.settings.entities import MergeRule
from shoal.schemas.values.text import flat_text, is_made_up, is_placeholder

_SHORTEST_STOCK = 7  # characters; real values that are shorter have many holders too
_MOST_VALUES = 100  # of a field that keeps all

Merged = tuple[dict[str, Any], dict[str, str], dict[str, Any]]  # values, sources and origins


class _Offer(NamedTuple):
    value: Any
    entry: Entry
    name: str  # in its own source
    plain: str  # the same for values that count as one


def _plain(value: object) -> str:
    return " ".join(flat_text(value).casefold().split())


def _commonest(offers: list[_Offer]) -> list[_Offer]:
    counts = Counter(offer.plain for offer in offers)
    return [max(offers, key=lambda offer: counts[offer.plain])]


def _all(offers: list[_Offer]) -> list[_Offer]:
    distinct: dict[str, _Offer] = {}
    for offer in offers:
        items = [offer]
        if type(offer.value) is list and all(type(item) is str for item in offer.value):
            items = [offer._replace(value=item, plain=_plain(item)) for item in offer.value]
        for item in items:
            distinct.setdefault(item.plain, item)
    return list(distinct.values())[:_MOST_VALUES]


_RULES: dict[MergeRule, Callable[[list[_Offer]], list[_Offer]]] = {
    "latest": lambda offers: [max(offers, key=lambda offer: offer.entry.stamp_of(offer.name))],
    "longest": lambda offers: [max(offers, key=lambda offer: len(_plain(offer.value)))],
    "commonest": _commonest,
    "all": _all,
}


class Merger:
    def __init__(self, memory: Memory, edition: Edition) -> None:
        self._memory, priority = memory, edition.priority
        self._ranks = {source: len(priority) - rank for rank, source in enumerate(priority)}
        self.rules = {n.casefold(): rule for n, rule in edition.merge.items() if rule in _RULES}
        self.entry: Callable[[int], Entry] = memory.catalog.get
        if edition is not memory.edition:
            self.entry = lambda slot: viewed(memory.catalog.get(slot), edition)

    def merge(self, nearest: list[Entry], others: list[Entry], size: int) -> Merged:
        """Of members in order of nearness. The `others` count only for fields with a rule."""
        merged = self._by_priority(self._ranked(nearest), size)
        if self.rules:
            self._by_rules(merged, self._ranked(nearest + others), size)
        return merged

    def _ranked(self, entries: list[Entry]) -> list[Entry]:
        ranks = self._ranks
        return sorted(entries, key=lambda e: -ranks.get(e.source, 0)) if ranks else entries

    def _by_priority(self, entries: list[Entry], size: int) -> Merged:
        record: dict[str, Any] = {}
        sources: dict[str, str] = {}
        origins: dict[str, Any] = {}
        room, ontology = MAX_RECORD_BYTES, self._memory.ontology
        personal, unsure = ontology.personal_fields, set[str]()  # whose value may yield
        for entry in entries:
            if record and entry.size > room:
                continue
            source, origin = entry.source, ""
            names = ontology.renamed.get(source)
            for own, value in (entry.fields or {}).items():
                name = names.get(own, own) if names else own
                if name in record and not (
                    name in unsure and self._yields(name, record[name], value, size)
                ):
                    continue
                origin = origin or f"{source}/{entry.id}"
                record[name], sources[name], origins[name] = value, source, origin
                if name in personal or (
                    type(value) is str and len(value) < 10 and is_placeholder(value)
                ):
                    unsure.add(name)
            room -= entry.size if origin else 0
        return record, sources, origins

    def _by_rules(self, merged: Merged, entries: list[Entry], size: int) -> None:
        (record, sources, origins), room = merged, MAX_RECORD_BYTES
        for name, (rule, offers) in self._offers(entries).items():
            chosen = []
            for offer in _RULES[rule](self._real(name, offers, size)):
                cost = len(msgspec.json.encode((offer.value, offer.entry.source, offer.entry.id)))
                if cost <= room:
                    chosen.append(offer)
                    room -= cost
            givers = [f"{offer.entry.source}/{offer.entry.id}" for offer in chosen]
            if rule == "all":
                record[name], origins[name] = [offer.value for offer in chosen], givers
            elif chosen:
                record[name], origins[name] = chosen[0].value, givers[0]
            if chosen:
                sources[name] = chosen[0].entry.source

    def _offers(self, entries: list[Entry]) -> dict[str, tuple[MergeRule, list[_Offer]]]:
        """By merged name. A rule may name a field as any of its sources does."""
        renamed, found = self._memory.ontology.renamed, dict[str, tuple[MergeRule, list[_Offer]]]()
        rules = {
            name.casefold(): self.rules[own.casefold()]
            for names in renamed.values()
            for own, name in names.items()
            if own.casefold() in self.rules
        } | self.rules
        for entry in entries:
            names = renamed.get(entry.source, {})
            for own, value in (entry.fields or {}).items():
                if rule := rules.get((name := names.get(own, own)).casefold()):
                    is_personal = name in self._memory.ontology.personal_fields
                    plain = _plain((is_personal and self._memory.speller.folded(value)) or value)
                    found.setdefault(name, (rule, []))[1].append(_Offer(value, entry, own, plain))
        return found

    def _real(self, name: str, offers: list[_Offer], size: int) -> list[_Offer]:
        if len(offers) == 1:
            return offers
        holders = self._memory.holders
        rarest = min((offer.value for offer in offers), key=lambda v: (is_made_up(v), holders(v)))
        return [
            o for o in offers if o.value == rarest or not self._yields(name, o.value, rarest, size)
        ]

    def _yields(self, name: str, held: object, offered: object, size: int) -> bool:
        if is_placeholder(held):
            return True
        if held == offered or name not in self._memory.ontology.personal_fields:
            return False
        if len(str(held)) < _SHORTEST_STOCK or is_made_up(offered):
            return False
        if is_made_up(held):
            return True
        holders, records = self._memory.holders, self._memory.totals["records"]
        is_common = (count := holders(held)) >= size + max(STOCK_HOLDERS, STOCK_SHARE * records)
        return is_common and count >= STOCK_EXCESS * holders(offered)
