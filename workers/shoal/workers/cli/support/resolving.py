"""Resolves files, for `shoal resolve`, `explain`, `review` and `evaluate`."""

import argparse
import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

from msgspec.structs import replace

from shoal.engine.kinds import kind_of
from shoal.engine.scmr.model import EntityModel
from shoal.engine.stores import DiskStore, MemoryStore, Store
from shoal.schemas.errors import UsageError
from shoal.schemas.loading import load_pipeline
from shoal.schemas.outputs.entities import Link
from shoal.schemas.rows import Decisions, Member, Record, Records, Refusal
from shoal.schemas.settings.entities import EntitySettings
from shoal.schemas.settings.pipeline import Pipeline
from shoal.schemas.values.names import fold_name, suggest
from shoal.schemas.values.text import as_text, flat_text, is_placeholder
from shoal.workers.cli.support import inputs
from shoal.workers.cli.support.roles import given_id
from shoal.workers.files.feeding import Delivery, deliveries
from shoal.workers.files.refusals import RefusalReport
from shoal.workers.files.source_file import SourceFile
from shoal.workers.steps.clock import wall_ms

log = logging.getLogger("shoal")
_FLUSH_EVERY_ROWS = 50_000
_MODEL = "model"
Files = dict[str, list[SourceFile]]  # by source


@contextmanager
def resolved(
    paths: list[str], args: argparse.Namespace, truth: str | None = None
) -> Iterator[ResolvedFiles]:
    """See `ResolvedFiles` for `truth`."""
    pipeline, files = (_described if args.pipeline else _undescribed)(paths, args)
    if args.threshold:
        pipeline = _with_settings(pipeline, threshold=args.threshold)
    if args.decisions:
        files |= inputs.open_described(pipeline, [f"{_MODEL}.decisions={args.decisions}"])
    with TemporaryDirectory(prefix="shoal-") as folder, closing(DiskStore(Path(folder))) as store:
        resolution = ResolvedFiles(pipeline, files, store, bool(args.pipeline), truth)
        resolution.run()
        yield resolution


def _with_settings(pipeline: Pipeline, **settings: object) -> Pipeline:
    return replace(pipeline, models={_MODEL: replace(pipeline.models[_MODEL], **settings)})


def _described(paths: list[str], args: argparse.Namespace) -> tuple[Pipeline, Files]:
    """The pipeline, cut down to one entity model."""
    if args.id or args.unique or inputs.reading_options(args):
        raise UsageError("with --pipeline, its sources say how files are read, named and unique")
    pipeline = load_pipeline(args.pipeline)
    models = [name for name, model in pipeline.models.items() if isinstance(model, EntitySettings)]
    if (name := args.model or (models[0] if len(models) == 1 else "")) not in models:
        raise UsageError(f"--model must name one of its entity models; {suggest(name, models)}")
    sources = {n: replace(s, to=_MODEL) for n, s in pipeline.sources.items() if name in s.models}
    pipeline = replace(pipeline, sources=sources, models={_MODEL: pipeline.models[name]})
    return pipeline, inputs.open_described(pipeline, paths)


def _undescribed(paths: list[str], args: argparse.Namespace) -> tuple[Pipeline, Files]:
    files = {name: _open(path, args) for name, path in inputs.named_paths(paths).items()}
    sources = {name: replace(file.source, unique=args.unique) for name, file in files.items()}
    pipeline = Pipeline(name="files", sources=sources, models={_MODEL: EntitySettings()})
    return pipeline, {name: [file] for name, file in files.items()}


def _open(path: str, args: argparse.Namespace) -> SourceFile:
    file = inputs.open_undescribed(path, inputs.reading_options(args))
    file.take_as_records()
    sample = inputs.sample_of(file, 1000)
    id = given_id(args.id or ["id"], sample)
    if args.id and not id:
        inputs.require_field(args.id[0], sample, path)
    if id and not args.id and file.source.format != "debezium":
        file.name_rows_without(id)
    if id is None and file.source.format == "debezium":
        raise UsageError(f"{path}: change events need --id, the table's key")
    file.source = replace(file.source, id=id)
    return file


def _model_of(pipeline: Pipeline, store: Store) -> EntityModel:
    return cast(EntityModel, kind_of(pipeline, _MODEL).open(store))


class ResolvedFiles:
    def __init__(
        self, pipeline: Pipeline, files: Files, store: Store, are_logs: bool, truth: str | None
    ) -> None:
        """In files that `are_logs`, a row replaces an earlier one of its id. With a `truth`, rows
        are kept for `at_threshold`, and a field of that name goes to `truths` and not the model."""
        self.model = _model_of(pipeline, store)
        self.settings = cast(EntitySettings, pipeline.models[_MODEL])
        self._pipeline, self._files, self._are_logs = pipeline, files, are_logs
        self._faults = {file: RefusalReport(file.path) for some in files.values() for file in some}
        # For each source and id, in the file's order: the entity, or "" for a refused row.
        self._entities: dict[str, dict[str, str]] = {n: {} for n in files if n in pipeline.sources}
        self._written_ids: dict[tuple[str, str], str] = {}
        self._repeats = dict.fromkeys(self._faults, 0)
        self._truth, self._kept = truth, list[Records | Decisions]()
        self.truths: dict[Member, str] = {}

    def entities(self) -> dict[Member, str]:
        found = self._entities.items()
        return {Member(source, id): e for source, ids in found for id, e in ids.items() if e}

    def at_threshold(self, threshold: float) -> dict[Member, str]:
        """The entities that a run with this threshold gives."""
        model = _model_of(_with_settings(self._pipeline, threshold=threshold), MemoryStore())
        for rows in self._kept:
            model.process(rows, 0)
        model.finish()
        return {one: model.entity_id(one.source, one.id) or "" for one in self.entities()}

    def rows(self) -> Iterator[tuple[str, str, str]]:
        """The source, id and entity of each row."""
        for source, entities in self._entities.items():
            for id, entity in entities.items():
                yield source, self._written_ids.get((source, id), id), entity

    def run(self) -> None:
        now_ms, unflushed, pipeline = wall_ms(), 0, self._pipeline
        if self._truth and self.settings.fields:
            pipeline = _with_settings(pipeline, fields={self._truth: "text"} | self.settings.fields)
        for delivery in deliveries(pipeline, self._files, now_ms):
            feed = delivery.feed
            if delivery.chunk is None:
                self._faults[feed.file].stop_if_most(feed.rows)
                if not feed.rows and feed.source in pipeline.sources:
                    log.warning("%s has no rows", feed.file.path)
                continue
            self._take(delivery, now_ms)
            if (unflushed := unflushed + len(delivery.chunk.parsed)) >= _FLUSH_EVERY_ROWS:
                self.model.advance(now_ms, None)
                self._flush()
                unflushed = 0
        self.model.finish()
        self._flush()
        for source, file in ((source, f) for source, some in self._files.items() for f in some):
            is_rulings = source not in pipeline.sources
            self._faults[file].warn("left out" if is_rulings else "printed with no entity")
            if self._repeats[file]:
                log.warning(
                    "%s: %d row(s) repeat the %s of an earlier row. Each is resolved on its own.",
                    *(file.path, self._repeats[file], file.source.id),
                )

    def _take(self, delivery: Delivery, now_ms: int) -> None:
        refused, rows = delivery.mapped.refusals, delivery.mapped.rows.get(_MODEL)
        if isinstance(rows, Decisions):
            refused = refused + self._name_no_record(rows)
        elif delivery.feed.source in self._entities:
            self._note_rows(delivery, rows.rows if isinstance(rows, Records) else [])
        if isinstance(rows, Records | Decisions):
            refused = refused + self.model.process(rows, now_ms)
            self._kept += [rows] * (self._truth is not None)
        self._faults[delivery.feed.file].add(refused)

    def _name_no_record(self, decisions: Decisions) -> list[Refusal]:
        """No more records will come, so such a ruling is a slip, or was made for other files."""
        cause = "the decision names a record that the files lack; name a source as NAME=FILE"
        return [
            Refusal(offset, "field", cause)
            for offset, one in zip(decisions.offsets, decisions.rows, strict=True)
            if not all(self.model.record(side.source, side.id) for side in (one.left, one.right))
        ]

    def _note_rows(self, delivery: Delivery, records: list[Record]) -> None:
        source, file = delivery.feed.source, delivery.feed.file
        entities, is_log = (
            self._entities[source],
            self._are_logs or file.source.format == "debezium",
        )
        in_order: list[Record | Refusal] = [*records, *delivery.mapped.refusals]
        for row in sorted(in_order, key=lambda row: row.offset):
            if isinstance(row, Refusal):
                entities[self._stand_in(source, _written_id(delivery, row.offset), row.offset)] = ""
            elif row.change and row.change.truncates:
                entities.clear()
            elif row.fields is None:
                entities.pop(row.id or "", None)
            else:
                if row.id in entities and not is_log:
                    self._repeats[file] += 1
                    row.id = self._stand_in(source, row.id or "", row.offset)
                entities.setdefault(row.id or "", "")
                if self._truth:
                    self._withhold_truth(Member(source, row.id or ""), row.fields)

    def _withhold_truth(self, record: Member, fields: dict[str, object]) -> None:
        for name in [name for name in fields if fold_name(name) == fold_name(self._truth or "")]:
            if not is_placeholder(value := fields.pop(name)):
                self.truths[record] = flat_text(value).strip()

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
