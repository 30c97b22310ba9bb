"""Files of results, true groups and pairs, in any format that the other commands read."""

import logging
import sys
from collections import defaultdict

from shoal.schemas.errors import UsageError
from shoal.schemas.formats import Refused
from shoal.schemas.rows import Member
from shoal.schemas.values.names import fold_name
from shoal.schemas.values.text import as_text
from shoal.workers.cli.evaluate.scoring import (
    Groups,
    LabelledPairs,
    Pair,
    TrueGroups,
    Truth,
    closure,
)
from shoal.workers.cli.support import inputs
from shoal.workers.cli.support.printing import as_before_printing
from shoal.workers.files.guessing import flat_records
from shoal.workers.files.source_file import naming

log = logging.getLogger("shoal")
_SOURCES, _IDS = ("source", "datasource"), ("id", "recordid")
_GROUPS = "entity", "group", "cluster", "truth", "entityid", "groupid", "clusterid", "label"
_LABELS = "type", "label", "match", "ismatch", "same"
_ANSWERS: dict[str, bool | None] = {
    **dict.fromkeys(("mustlink", "1", "true", "yes", "y", "match", "same"), True),
    **dict.fromkeys(("cannotlink", "0", "false", "no", "n", "nonmatch", "different"), False),
    **dict.fromkeys(("forget", ""), None),
}


class _Table:
    """Rows of text by folded column name."""

    def __init__(self, path: str) -> None:
        self.path, file = path, inputs.open_undescribed(path, {})
        parsed = file.peek(sys.maxsize)
        for number, row in enumerate(parsed, 1):
            if isinstance(row, Refused):
                raise UsageError(f"{path}: row {number}: {row.cause}")
        with naming(path):
            records = flat_records(parsed, file.source)
        self.rows = [{fold_name(n): as_text(v).strip() for n, v in r.items()} for r in records]
        self.columns = inputs.fields_of(self.rows)
        header = map(fold_name, file.table.layout.columns if file.table else ())
        self.columns += (name for name in header if name in _LABELS and name not in self.columns)

    def column(self, *names: str) -> str | None:
        return next((name for name in map(fold_name, names) if name in self.columns), None)

    def lacks(self, wanted: str) -> UsageError:
        return UsageError(
            f"{self.path}: it needs {wanted}, and has {', '.join(self.columns) or 'no rows'}"
        )


class _Records:
    """Finds the records that a file names."""

    def __init__(self, path: str, found: Groups) -> None:
        self._path, self._found, self._by_id = path, found, defaultdict[str, list[Member]](list)
        self.sources = list(dict.fromkeys(record.source for record in found))
        self._folded = {source.casefold(): source for source in self.sources}
        self._missing, self._asked = list[str](), 0
        for record in found:
            self._by_id[record.id].append(record)

    def find(self, source: str | None, id: str, likely_source: str | None = None) -> Member | None:
        """Without a source, the id must be that of one record, or be written SOURCE/ID."""
        self._asked += 1
        named = [Member(*id.split("/", 1))] if "/" in id else []
        if source:
            named = [Member(source, id), Member(self._folded.get(source.casefold(), ""), id)]
        elif len(holders := self._by_id.get(id, [])) > 1 and not likely_source:
            raise UsageError(
                f"{self._path}: several sources have the id {id}; add a `source` column"
            )
        else:
            named += [Member(likely_source or "", id), *holders[: len(holders) == 1]]
        record = next((one for one in named if one in self._found), None)
        self._missing += [f"{source}/{id}" if source else id] * (record is None)
        return record

    def report(self) -> None:
        text = f"{self._path}: {len(self._missing)} of {self._asked} names match no record"
        if 2 * len(self._missing) > self._asked:
            known = next((f"{one.source}/{one.id}" for one in self._found), "")
            raise UsageError(f"{text}, such as {self._missing[0]}. Records are named like {known}")
        if self._missing:
            log.warning("%s, such as %s, and are left out", text, self._missing[0])


def result(path: str) -> Groups:
    """What `shoal resolve` printed, or the messages of a links topic."""
    table, found = _Table(path), dict[Member, str]()
    if table.column("valueentity"):
        for row in table.rows:
            source, _, id = row.get("key", "").partition("/")
            found[Member(source, id)] = row.get("valueentity", "")
    elif all(map(table.column, ("source", "id", "entity"))):
        for row in table.rows:
            source, id = (as_before_printing(row.get(name, "")) for name in ("source", "id"))
            found[Member(source, id)] = row.get("entity", "")
    else:
        raise table.lacks("the columns source, id and entity")
    return {record: entity for record, entity in found.items() if entity}


def true_groups(path: str, found: Groups, id_names: list[str]) -> Truth:
    table, records = _Table(path), _Records(path, found)
    source, id = table.column(*_SOURCES), table.column(*id_names, *_IDS)
    others = [name for name in table.columns if name not in (source, id)]
    group = others[0] if len(others) == 1 else table.column(*_GROUPS)
    if not id or not group:
        raise table.lacks("the columns id and group, and source if ids repeat")
    named = ((records.find(row.get(source or ""), row.get(id, "")), row) for row in table.rows)
    groups: dict[Member, str] = {}
    for record, row in named:
        if record and group in row and groups.setdefault(record, row[group]) != row[group]:
            raise UsageError(f"{path}: it puts {record.source}/{record.id} in two groups")
    records.report()
    return TrueGroups(groups, found)


def true_pairs(path: str, found: Groups) -> Truth:
    """Pairs with no labels are all the true ones, so every record counts."""
    table, records = _Table(path), _Records(path, found)
    label, labels = table.column(*_LABELS), dict[Pair, bool | None]()
    ids = [name for name in table.columns if name != label]
    if len(ids := ["leftid", "rightid"] if {"leftid", "rightid"} <= {*ids} else ids) != 2:
        raise table.lacks("two columns of ids or left_id and right_id, and perhaps a label")
    likely = (records.sources * 2)[:2] if 0 < len(records.sources) <= 2 else [None, None]
    for number, row in enumerate(table.rows, 1):
        left, right = (
            records.find(row.get(f"{side}source"), row.get(id, ""), source)
            for side, id, source in zip(("left", "right"), ids, likely, strict=True)
        )
        written = row.get(label, "") if label else "yes"
        if (answer := "no" if written in ("-1", "-1.0") else fold_name(written)) not in _ANSWERS:
            raise UsageError(f"{path}: row {number}: `{label}` must be yes or no, or 1 or 0")
        if left and right and left != right:
            labels[min(left, right), max(left, right)] = _ANSWERS[answer]
    records.report()
    if label:
        return LabelledPairs({pair: same for pair, same in labels.items() if same is not None})
    return TrueGroups(closure(found, labels), found)
