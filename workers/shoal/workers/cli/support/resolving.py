"""Resolves files that no pipeline describes, for `shoal resolve` and `shoal explain`."""

import argparse
import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from shoal.engine.scmr.model import EntityModel
from shoal.engine.stores import DiskStore, Store
from shoal.schemas.errors import UsageError
from shoal.schemas.outputs.entities import Link
from shoal.schemas.rows import Record, Records, Refusal
from shoal.schemas.settings.entities import EntitySettings
from shoal.schemas.settings.pipeline import Pipeline
from shoal.schemas.values.names import fold_name
from shoal.schemas.values.text import as_text
from shoal.workers.cli.support import inputs
from shoal.workers.cli.support.roles import given_id
from shoal.workers.files.feeding import Delivery, deliveries
from shoal.workers.files.refusals import RefusalReport
from shoal.workers.files.source_file import SourceFile
from shoal.workers.steps.clock import wall_ms

log = logging.getLogger("shoal")
_FLUSH_EVERY_ROWS = 50_000


@contextmanager
def resolved(paths: list[str], args: argparse.Namespace) -> Iterator["ResolvedFiles"]:
    files = {name: _open(path, args) for name, path in inputs.named_paths(paths).items()}
    with TemporaryDirectory(prefix="shoal-") as folder, closing(DiskStore(Path(folder))) as store:
        resolution = ResolvedFiles(files, args.unique, store)
        resolution.run()
        yield resolution


def _open(path: str, args: argparse.Namespace) -> SourceFile:
    file = inputs.open_undescribed(path, inputs.reading_options(args))
    file.take_as_records()
    sample = inputs.sample_of(file, 1000)
    id = given_id(args.id or ["id"], sample)
    if args.id and not id:
        inputs.require_field(args.id[0], sample, path)
    if not args.id and not all(id in record for record in sample):
        id = None
    if id is None and file.source.format == "debezium":
        raise UsageError(f"{path}: change events need --id, the table's key")
    file.source = replace(file.source, id=id)
    return file


class ResolvedFiles:
    def __init__(self, files: dict[str, SourceFile], unique: bool, store: Store) -> None:
        settings = EntitySettings()
        self.model = EntityModel(settings, set(files) if unique else set(), store)
        sources = {name: file.source for name, file in files.items()}
        self._pipeline = Pipeline(name="files", sources=sources, models={"model": settings})
        self._files = files
        self._faults = {name: RefusalReport(file.path) for name, file in files.items()}
        # For each source and id, in the file's order: the entity, or "" for a refused row.
        self._entities: dict[str, dict[str, str]] = {name: {} for name in files}
        self._written_ids: dict[tuple[str, str], str] = {}
        self._repeats = dict.fromkeys(files, 0)

    def rows(self) -> Iterator[tuple[str, str, str]]:
        """The source, id and entity of each row."""
        for source, entities in self._entities.items():
            for id, entity in entities.items():
                yield source, self._written_ids.get((source, id), id), entity

    def run(self) -> None:
        now_ms, unflushed = wall_ms(), 0
        files = {name: [file] for name, file in self._files.items()}
        for delivery in deliveries(self._pipeline, files, now_ms):
            feed = delivery.feed
            if delivery.chunk is None:
                self._faults[feed.source].stop_if_most(feed.rows)
                if not feed.rows:
                    log.warning("%s has no rows", feed.file.path)
                continue
            self._take(delivery, now_ms)
            if (unflushed := unflushed + len(delivery.chunk.parsed)) >= _FLUSH_EVERY_ROWS:
                self.model.advance(now_ms, None)
                self._flush()
                unflushed = 0
        self.model.finish()
        self._flush()
        for name, file in self._files.items():
            self._faults[name].warn("printed with no entity")
            if self._repeats[name]:
                log.warning(
                    "%s: %d row(s) repeat the %s of an earlier row. Each is resolved on its own.",
                    *(file.path, self._repeats[name], file.source.id),
                )

    def _take(self, delivery: Delivery, now_ms: int) -> None:
        source, mapped = delivery.feed.source, delivery.mapped
        entities, rows = self._entities[source], mapped.rows.get("model")
        records = rows.rows if isinstance(rows, Records) else []
        is_log = delivery.feed.file.source.format == "debezium"
        in_order: list[Record | Refusal] = [*records, *mapped.refusals]
        for row in sorted(in_order, key=lambda row: row.offset):
            if isinstance(row, Refusal):
                entities[self._stand_in(source, _written_id(delivery, row.offset), row.offset)] = ""
            elif row.fields is None:
                entities.pop(row.id or "", None)
            else:
                if row.id in entities and not is_log:
                    self._repeats[source] += 1
                    row.id = self._stand_in(source, row.id or "", row.offset)
                entities.setdefault(row.id or "", "")
        refused = self.model.process(rows, now_ms) if isinstance(rows, Records) else []
        self._faults[source].add([*mapped.refusals, *refused])

    def _stand_in(self, source: str, written_id: str, row: int) -> str:
        """An id for a row whose own is taken or unusable."""
        id = f"\0row {row}"
        self._written_ids[source, id] = written_id
        return id

    def _flush(self) -> None:
        for output in self.model.flush():
            if isinstance(link := output.value, Link) and link.id in self._entities[link.source]:
                self._entities[link.source][link.id] = link.entity


def _written_id(delivery: Delivery, row: int) -> str:
    """What a refused row shows of its id."""
    assert delivery.chunk
    at, file = row - delivery.chunk.first_row, delivery.feed.file
    if not file.source.id_paths:
        return str(row)
    fields = delivery.chunk.parsed[at]
    if file.table:
        fields = dict(zip(file.table.layout.columns, delivery.chunk.written[at], strict=False))
    wanted = fold_name(file.source.id_paths[0])
    items = fields.items() if isinstance(fields, dict) else ()
    return next(
        (as_text(v) for name, v in items if fold_name(name) == wanted and v is not None), ""
    )
