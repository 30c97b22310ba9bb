"""Routes sampled sources to models, and gives fields that correspond one name."""

import re
from collections.abc import Iterator
from itertools import combinations

import msgspec

from shoal.engine.field_matching.fields import Correspondence, Sample, match_fields
from shoal.engine.field_matching.names import is_placeholder_name
from shoal.engine.field_matching.parts import are_part_and_whole
from shoal.engine.field_matching.twins import find_twins
from shoal.schemas.settings.source import Source
from shoal.schemas.values import hints
from shoal.schemas.values.names import fold_name, snake_case
from shoal.workers.cli.init.times import is_audit_time, spell_dates, written_days
from shoal.workers.cli.support import roles
from shoal.workers.files.guessing import FlatRecord

SURE = 0.9  # a doubtful pair is left for the model, which aligns fields from its matches
_NEAR_COPY = 0.7  # the cosine of two rows that are beyond doubt the same thing
_MAX_PARTNERS = 5  # each source is compared with so many others, so that the work stays linear


class Sampled(msgspec.Struct):
    """One source: how it is read, and its first records."""

    name: str
    source: Source
    records: list[FlatRecord]
    origin: str  # for the comment above it
    id_note: str
    key: list[str] = []  # the columns of a table's primary key, where the message's key is the id


class ModelSource:
    """A source with the fields that its model could use."""

    def __init__(self, sampled: Sampled, days: set[str]) -> None:
        """`days` are the dates that any source holds as text."""
        self.sampled, naming = sampled, {*sampled.source.id_paths, *sampled.key}
        records = [
            {p: v for p, v in record.items() if p not in naming} for record in sampled.records
        ]
        if sampled.source.format == "debezium":
            spell_dates(records, days)
        self.columns = roles.columns_of(records)
        measures, others = roles.numeric_fields(records)
        describing = [path for path in others if roles.describes(path, self.columns[path])]
        # A table's rows change and go, which only entities can follow.
        self.is_numeric = bool(measures) and not describing and sampled.source.format != "debezium"
        self.audit_times = [
            path
            for path, values in self.columns.items()
            if hints.AUDIT.fits(path) and is_audit_time(values) and len(self.columns) > 1
        ]
        compared = [path for path in self.columns if path not in self.audit_times]
        self.paths = measures if self.is_numeric else compared
        values = ({p: roles.value_at(record, p) for p in self.paths} for record in records)
        self.sample = Sample([{p: v for p, v in row.items() if v is not None} for row in values])
        self.fields: dict[str, str] = {}  # the model's name for each path
        self.doubtful: dict[
            str, tuple[str, float]
        ] = {}  # by path: a field of the model, how likely
        self.is_unique = False


Place = tuple[ModelSource, str]  # a source's field


class ProposedModel(msgspec.Struct):
    name: str
    members: list[ModelSource]


def propose_models(sampled: list[Sampled]) -> list[ProposedModel]:
    days = written_days(one.records for one in sampled)
    members = [ModelSource(one, days) for one in sampled]
    matches = {pair: match_fields(pair[0].sample, pair[1].sample) for pair in _pairs(members)}
    twins = {
        (a, b): [] if a.is_numeric else find_twins(a.sample.rows, b.sample.rows, _NEAR_COPY)
        for a, b in matches
    }
    shared = {pair: len(found) for pair, found in twins.items()}
    groups = {member: [member] for member in members}
    for (a, b), found in matches.items():
        if groups[a] is not groups[b] and _belong_together(a, b, found, shared[a, b]):
            joined = sorted(groups[a] + groups[b], key=members.index)
            groups |= dict.fromkeys(joined, joined)
    models: list[ProposedModel] = []
    for group in [groups[member] for member in members if groups[member][0] is member]:
        inside = {(a, b): found for (a, b), found in matches.items() if a in group and b in group}
        _name_fields(group, {pair: _wholes(*pair, inside[pair], twins[pair]) for pair in inside})
        for member in group:
            most_shared = max((shared[pair] for pair in inside if member in pair), default=0)
            member.is_unique = _has_no_duplicates(member, most_shared)
        kind = "clusters" if group[0].is_numeric else "entities"
        earlier = sum(model.name.startswith(kind) for model in models)
        models.append(ProposedModel(f"{kind}_{earlier + 1}" if earlier else kind, group))
    return models


def _pairs(members: list[ModelSource]) -> Iterator[tuple[ModelSource, ModelSource]]:
    for numeric in (False, True):
        alike = [member for member in members if member.is_numeric == numeric]
        for (i, a), (j, b) in combinations(enumerate(alike), 2):
            if i == 0 or j - i < _MAX_PARTNERS:
                yield a, b


def _belong_together(
    a: ModelSource, b: ModelSource, found: list[Correspondence], shared_rows: int
) -> bool:
    if a.is_numeric:  # a point needs every field
        return len(found) == len(a.paths) == len(b.paths)
    return shared_rows >= 10 or 2 * len(found) >= min(len(a.paths), len(b.paths))


def _wholes(
    a: ModelSource, b: ModelSource, found: list[Correspondence], twins: list[tuple[float, int, int]]
) -> list[Correspondence]:
    """Leaves out a field and its part, unless their sources already give them one name."""
    rows = [(a.sample.rows[i], b.sample.rows[j]) for _, i, j in twins]

    def has_a_part(left: str, right: str) -> bool:
        matched = ((x[left], y[right]) for x, y in rows if left in x and right in y)
        return fold_name(left) != fold_name(right) and are_part_and_whole(matched)

    return [pair for pair in found if not has_a_part(pair.left, pair.right)]


def _has_no_duplicates(member: ModelSource, rows_shared_with_another: int) -> bool:
    """Copies across samples show that these samples are large enough to reveal copies at all."""
    if rows_shared_with_another < 30:
        return False
    rows = member.sample.rows
    return len(find_twins(rows, rows, _NEAR_COPY)) <= 0.02 * rows_shared_with_another


def _name_fields(
    group: list[ModelSource], matches: dict[tuple[ModelSource, ModelSource], list[Correspondence]]
) -> None:
    sets = {(member, path): [(member, path)] for member in group for path in member.paths}
    links = [
        (pair.confidence, (a, pair.left), (b, pair.right))
        for (a, b), found in matches.items()
        for pair in found
    ]
    doubtful = []
    for confidence, left, right in sorted(links, key=lambda link: -link[0]):
        joined = sets[left] + sets[right]
        if len({member for member, _ in joined}) == len(joined):
            if confidence >= SURE or group[0].is_numeric:
                sets |= dict.fromkeys(joined, sorted(joined, key=lambda p: group.index(p[0])))
            else:
                doubtful.append((confidence, left, right))
    taken: set[str] = set()
    for place, places in sets.items():
        if places[0] == place:
            name = _free_name(places, group, taken)
            taken.add(fold_name(name))
            for member, path in places:
                member.fields[path] = name
    for confidence, (a, ours), (b, theirs) in doubtful:
        if a.fields[ours] not in b.fields.values():
            b.doubtful.setdefault(theirs, (a.fields[ours], confidence))


def _free_name(places: list[Place], group: list[ModelSource], taken: set[str]) -> str:
    """The commonest of these names that no other field would also answer to."""
    names = [snake_case(re.sub(r"[$\[\]]", "_", path)) for _, path in places]
    names = sorted(names, key=lambda name: (is_placeholder_name(name), -names.count(name)))
    holders = {member for member, _ in places}
    others = taken | {fold_name(path) for m in group if m not in holders for path in m.columns}
    name = next((name for name in names if fold_name(name) not in others), names[0])
    if is_placeholder_name(name) and len(group) > 1:
        name = f"field_{len(taken) + 1}"
    while fold_name(name) in others:
        name = f"{snake_case(places[0][0].sampled.name)}_{name}"
    return name
