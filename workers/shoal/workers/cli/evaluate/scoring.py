"""Precision, recall and errors, against true groups or against labelled pairs."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import Protocol

import msgspec

from shoal.schemas.outputs.entities import Explanation
from shoal.schemas.rows import Member

Groups = Mapping[Member, Hashable]
Pair = tuple[Member, Member]


class Scores(msgspec.Struct):
    """A share of nothing is null."""

    pair_precision: float | None
    pair_recall: float | None
    pair_f1: float | None
    entity_precision: float | None
    entity_recall: float | None


class Error(msgspec.Struct):
    """One pair, which stands for all that are wrong in its entity or its true group."""

    left: Member
    right: Member
    pairs: int = 1
    explanation: Explanation | None = None


class Truth(Protocol):
    records: int

    def scores(self, found: Groups) -> Scores: ...

    def errors(self, found: Groups) -> tuple[list[Error], list[Error]]:
        """The wrong matches, and the missed ones."""


def _scores(both: int, ours: int, theirs: int, *entities: tuple[int, int]) -> Scores:
    shares = (both, ours), (both, theirs), (2 * both, ours + theirs), *entities
    return Scores(*(part / whole if whole else None for part, whole in shares))


def _pairs(sizes: Iterable[int]) -> int:
    return sum(size * (size - 1) // 2 for size in sizes)


def closure(records: Iterable[Member], pairs: Iterable[Pair]) -> dict[Member, Member]:
    """Each record's group, by one of its members."""
    heads = {record: record for record in records}

    def head(record: Member) -> Member:
        while heads[record] != record:
            heads[record] = heads[heads[record]]
            record = heads[record]
        return record

    for left, right in pairs:
        heads[head(left)] = head(right)
    return {record: head(record) for record in heads}


class TrueGroups:
    """An entity is right if it holds exactly a true group. Records with no group do not count."""

    def __init__(self, groups: Groups, found: Groups) -> None:
        self._groups = {record: group for record, group in groups.items() if record in found}
        self.records = len(self._groups)

    def scores(self, found: Groups) -> Scores:
        both = Counter((found[record], group) for record, group in self._groups.items())
        ours, theirs = Counter(map(found.get, self._groups)), Counter(self._groups.values())
        exact = sum(size == ours[entity] == theirs[group] for (entity, group), size in both.items())
        pairs = _pairs(both.values()), _pairs(ours.values()), _pairs(theirs.values())
        return _scores(*pairs, (exact, len(ours)), (exact, len(theirs)))

    def errors(self, found: Groups) -> tuple[list[Error], list[Error]]:
        return self._divided(found, self._groups), self._divided(self._groups, found)

    def _divided(self, wholes: Groups, by: Groups) -> list[Error]:
        parts: dict[Hashable, dict[Hashable, list[Member]]] = defaultdict(lambda: defaultdict(list))
        for record in self._groups:
            parts[wholes[record]][by[record]].append(record)
        errors = []
        for divided in (one for one in parts.values() if len(one) > 1):
            first, second, *_ = largest = sorted(divided.values(), key=len, reverse=True)
            sizes = list(map(len, largest))
            errors.append(Error(first[0], second[0], _pairs([sum(sizes)]) - _pairs(sizes)))
        return errors


class LabelledPairs:
    """Only these pairs count. An entity is right if it holds no pair that is labelled as two, and a
    group that the matches make is found if it lies in one entity."""

    def __init__(self, labels: Mapping[Pair, bool]) -> None:
        self._same = [pair for pair, is_same in labels.items() if is_same]
        self._different = [pair for pair, is_same in labels.items() if not is_same]
        self._groups = closure({record for pair in labels for record in pair}, self._same)
        self.records = len(self._groups)

    def scores(self, found: Groups) -> Scores:
        wrong, missed = self.errors(found)
        both = len(self._same) - len(missed)
        impure, broken = {found[e.left] for e in wrong}, {self._groups[e.left] for e in missed}
        entities = impure | {found[a] for a, b in self._same if found[a] == found[b]}
        groups = {self._groups[left] for left, _ in self._same}
        right = (len(entities - impure), len(entities)), (len(groups - broken), len(groups))
        return _scores(both, both + len(wrong), len(self._same), *right)

    def errors(self, found: Groups) -> tuple[list[Error], list[Error]]:
        wrong = [Error(a, b) for a, b in self._different if found[a] == found[b]]
        return wrong, [Error(a, b) for a, b in self._same if found[a] != found[b]]
