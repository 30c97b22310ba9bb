"""`shoal replay`: the worker's two steps, fed from files and writing to files."""

import argparse
import logging
from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from msgspec.structs import replace

from shoal.engine.kinds import kind_of
from shoal.engine.stores import DiskStore
from shoal.schemas.loading import load_pipeline
from shoal.schemas.rows import Mapped, Points
from shoal.schemas.settings.pipeline import Pipeline
from shoal.workers.cli.support.inputs import open_described
from shoal.workers.cli.support.topic_files import TopicFiles
from shoal.workers.files.feeding import Delivery, FilesBySource, deliveries
from shoal.workers.files.refusals import RefusalReport
from shoal.workers.steps.clock import wall_ms
from shoal.workers.steps.encoders import encoders
from shoal.workers.steps.map_step import MapStep
from shoal.workers.steps.model_step import ModelStep
from shoal.workers.steps.openings import Openings
from shoal.workers.steps.outgoing import dead_letters
from shoal.workers.steps.parcels import Mark

log = logging.getLogger("shoal")
_FLUSH_EVERY_ROWS = 20_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pipeline", type=Path, help="the pipeline file")
    parser.add_argument(
        "files",
        nargs="+",
        metavar="SOURCE=FILE",
        help="a source's messages; several files of one source are its partitions",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="for TOPIC.jsonl")


def run(args: argparse.Namespace) -> None:
    pipeline = replace(load_pipeline(args.pipeline), partitions=1)  # one model step has every key
    files = open_described(pipeline, args.files)
    paths = [file.path for opened in files.values() for file in opened]
    with (
        TopicFiles(pipeline, args.out, paths) as out,
        TemporaryDirectory(prefix="shoal-") as folder,
        closing(DiskStore(Path(folder))) as store,
    ):
        written = {} if pipeline.output.format == "avro" else encoders(pipeline)  # as JSON Lines
        step = ModelStep(Openings(pipeline, store), encoders=written)
        rows = _Replay(pipeline, files, step, out).run()
    log.info("Read %d rows, and wrote %d messages to %s", rows, out.count, args.out)


class _Replay:
    def __init__(
        self, pipeline: Pipeline, files: FilesBySource, models: ModelStep, out: TopicFiles
    ) -> None:
        self._pipeline, self._files, self._models, self._out = pipeline, files, models, out
        self._map_step = MapStep(pipeline)
        self._faults = {
            (source, partition): RefusalReport(file.path)
            for source in files
            for partition, file in enumerate(files[source])
        }
        self._now_ms = wall_ms()

    def run(self) -> int:
        for source in self._pipeline.sources.keys() - self._files.keys():
            self._map_step.mark(Mark(source, 0, 1, ended=True))
        rows = flushed = 0
        for delivery in deliveries(self._pipeline, self._files, self._now_ms):
            self._take(delivery)
            rows += len(delivery.chunk.parsed) if delivery.chunk else 0
            if rows >= flushed + _FLUSH_EVERY_ROWS:
                self._out.write(self._models.flush(self._now_ms))
                flushed = rows
        self._models.finish()
        self._out.write(self._models.flush(self._now_ms))
        models = self._models.models.items()
        self._out.write([self._models.metrics_message(name, m.metrics()) for name, m in models])
        for faults in self._faults.values():
            faults.warn("dead letter")
        return rows

    def _take(self, delivery: Delivery) -> None:
        feed, chunk, refusals = delivery.feed, delivery.chunk, delivery.mapped.refusals
        faults = self._faults[feed.source, feed.partition]
        if chunk is None:
            self._map_step.mark(Mark(feed.source, feed.partition, feed.partitions, ended=True))
        elif refusals:
            written = [chunk.message(refusal.offset) for refusal in refusals]
            self._out.write(
                dead_letters(self._pipeline, feed.source, feed.partition, refusals, written)
            )
            faults.add(refusals)
        for notice in delivery.mapped.notices:
            log.info("%s: %s", feed.file.path, notice)
        for part in self._parts(delivery.mapped):
            self._map_step.take(part, feed.partitions, self._now_ms)
            for _, parcel in self._map_step.parcels():
                faults.add(self._models.take(parcel, self._now_ms))
                while self._models.busy:
                    self._out.write(self._models.flush(self._now_ms))

    def _parts(self, mapped: Mapped) -> Iterator[Mapped]:
        """Cuts where a bucket closes, so that a point is late whichever chunk it was read in."""
        rest = dict(mapped.rows)
        for name, rows in mapped.rows.items():
            window = kind_of(self._pipeline, name).time_window
            if window and isinstance(rows, Points) and rows.times_ms is not None:
                open_from = (
                    np.maximum.accumulate(rows.times_ms) - window.grace_ms
                ) // window.bucket_ms
                if (rows.times_ms // window.bucket_ms < open_from).any():
                    del rest[name]
                    ends = {1, *np.flatnonzero(np.diff(open_from)) + 2, len(open_from)}
                    for start, end in pairwise([0, *sorted(ends)]):
                        yield Mapped({name: rows.select(np.arange(start, end))})
        yield Mapped(rest)
