"""Rows for a model of entities: flat records, with each value spelled as its kind asks."""

from typing import Any

import msgspec
from msgspec.structs import replace

from shoal.schemas import limits
from shoal.schemas.formats.decoder import Refused
from shoal.schemas.formats.placeholders import UNAVAILABLE
from shoal.schemas.mapping.batch import Batch, Faults, take
from shoal.schemas.mapping.changes import as_changes, former_ids, rows_that_leave
from shoal.schemas.mapping.fields import Field, unavailable_rows
from shoal.schemas.mapping.frame import Cells
from shoal.schemas.mapping.identity import identify
from shoal.schemas.mapping.kinds import spell
from shoal.schemas.rows import Record, Records
from shoal.schemas.settings.entities import EntitySettings
from shoal.schemas.settings.pipeline import Pipeline
from shoal.schemas.values.names import snake_case

_OF_A_MAP = snake_case(UNAVAILABLE)  # the one entry of a map that is left out
_encode = msgspec.json.Encoder().encode


class RecordMapping:
    def __init__(
        self, pipeline: Pipeline, source_name: str, model_name: str, model: EntitySettings
    ) -> None:
        self._source_name = source_name
        self._source = pipeline.sources[source_name]
        self._model = model
        names = model.fields_read
        self._takes_all = not names
        if self._takes_all:  # a name that the pipeline spells anywhere keeps that spelling
            feeding = [other for other in pipeline.sources.values() if model_name in other.models]
            names = [name for other in feeding for name in other.fields]
            names += [*model.aliases, *model.merge, *model.must_agree, *filter(None, [model.scope])]
        self._fields = [
            Field(name, self._source, model.aliases.get(name, ())) for name in dict.fromkeys(names)
        ]
        self._other_paths: dict[str, str] = {}

    def paths(self) -> dict[str, str | None]:
        return {field.name: field.found_at for field in self._fields} | self._other_paths

    def map(self, batch: Batch, left_out: set[int]) -> tuple[Records | None, Faults]:
        faults: Faults = {}
        ids, keys = identify(self._source, batch, faults)
        unnamed = set(faults)
        columns, unchanged = self._columns(batch, faults)
        records = _records(columns, batch.size)
        self._check(records, unchanged, faults)

        deleted, dropped = batch.deletions, left_out
        if batch.is_table:
            deleted, dropped = rows_that_leave(batch, records, unchanged, left_out, unnamed)
            unnamed -= {row for row in deleted if batch.written_keys[row]}
        for row in deleted:
            records[row], unchanged[row] = None, ()
        for row in dropped | (deleted - unnamed):
            faults.pop(row, None)
        parts = ids, records, keys, batch.offsets, batch.timestamps_ms, unchanged
        rows = list(map(Record, *parts, strict=True))
        if batch.is_table:
            rows = self._as_changes(batch, rows, faults, dropped)
        else:
            rows = take(rows, batch.rows_left(faults, dropped))
        mapped = Records(rows, source=self._source_name, partition=batch.partition or 0)
        return mapped if rows else None, faults

    def _as_changes(
        self, batch: Batch, records: list[Record], faults: Faults, dropped: set[int]
    ) -> list[Record]:
        as_changes(self._source, batch, records, faults)
        for field in (field for field in self._fields if field.is_joined):
            for record, parts in zip(records, field.parts(batch), strict=True):
                if record.change and record.fields is not None:
                    record.change.parts = (record.change.parts or {}) | {field.name: parts}
        former, changes = former_ids(self._source, batch), []
        for row in take(list(range(batch.size)), batch.rows_left(faults, dropped)):
            if former.get(row, (record := records[row]).id) != record.id:
                changes.append(replace(record, id=former[row], fields=None, unchanged=()))
            changes.append(record)
        return changes

    def _columns(
        self, batch: Batch, faults: Faults
    ) -> tuple[dict[str, Cells], list[tuple[str, ...]]]:
        kinds, columns = self._model.fields, {}
        written = [(field, field.cells(batch)) for field in self._fields]
        if self._takes_all:  # an object's parts too, as fields
            written += self._other_fields(batch)
        else:
            written = [
                (
                    field,
                    cells
                    if kinds.get(field.name) == "location"
                    else field.with_objects(cells, batch),
                )
                for field, cells in written
            ]
        unchanged: list[tuple[str, ...]] = [()] * batch.size
        for field, cells in written:
            rows = unavailable_rows(cells) if batch.is_table else []
            column = spell(field, kinds.get(field.name), _without(cells, rows), batch, faults)
            column = _without(column, rows)  # a default must not replace the value that holds
            for row in rows:
                unchanged[row] += (field.name.replace(_OF_A_MAP, "*"),)
            columns[field.name] = column
        return columns, unchanged

    def _other_fields(self, batch: Batch) -> list[tuple[Field, Cells]]:
        """Every column that is neither the id nor read by a named field."""
        taken = {path for field in self._fields for path in field.paths(batch)}
        taken.update(path for wanted in self._source.id_paths for path in batch.find(wanted))
        named = {snake_case(field.name) for field in self._fields}
        paths: dict[str, list[str]] = {}
        for path in sorted(batch.frame.types.keys() - taken):
            if (name := snake_case(path)) not in named:
                paths.setdefault(name, []).append(path)
                if len(self._other_paths) < limits.MAX_FIELDS:
                    self._other_paths[name] = path
        return [
            (Field(name, self._source), batch.frame.first_of(paths[name])) for name in sorted(paths)
        ]

    def _check(self, records: list[Any], unchanged: list[tuple[str, ...]], faults: Faults) -> None:
        sizes = list(map(len, map(_encode, records)))
        if all(records) and max(sizes) <= limits.MAX_RECORD_BYTES:
            return
        names = ", ".join(self._model.fields)
        empty = Refused(
            f"the record has none of the fields {names}" if names else "the record has no values",
            "field",
        )
        for row, record in enumerate(records):
            if sizes[row] > limits.MAX_RECORD_BYTES:
                cause = f"the mapped record is over {limits.MAX_RECORD_BYTES} bytes"
                faults.setdefault(row, Refused(cause, "limit"))
            elif not record and not unchanged[row]:
                faults.setdefault(row, empty)


def _without(cells: Cells, rows: list[int]) -> Cells:
    cells = list(cells) if rows else cells
    for row in rows:
        cells[row] = None
    return cells


def _records(columns: dict[str, Cells], size: int) -> list[Any]:
    records: list[Any] = [{} for _ in range(size)]
    for name, cells in columns.items():
        for record, cell in zip(records, cells, strict=True):
            if cell is not None and cell != "":
                record[name] = cell
    return records
