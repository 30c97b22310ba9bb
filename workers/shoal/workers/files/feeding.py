"""Maps files as if each were a partition of its source's topic."""

import logging
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import msgspec
from msgspec.structs import replace

from shoal.schemas.mapping import Mapper
from shoal.schemas.rows import Mapped, Points
from shoal.schemas.settings.pipeline import Pipeline
from shoal.workers.files.source_file import Chunk, SourceFile

log = logging.getLogger("shoal")
FilesBySource = Mapping[str, Sequence[SourceFile]]


class Feed:
    """One file on its way through the mapping."""

    def __init__(
        self, pipeline: Pipeline, source: str, partition: int, files: FilesBySource
    ) -> None:
        self.source, self.partition, self.partitions = source, partition, len(files[source])
        self.file = files[source][partition]
        self.rows = 0
        self.latest_ms: int | None = None
        self._mapper = file_mapper(pipeline, source, self.file)
        self._gave_anything = False
        self._chunks = self.file.chunks()

    def read(self, now_ms: int) -> Delivery:
        chunk = next(self._chunks, None)
        if chunk is None:
            self._warn_of_likely_typos()
            return Delivery(self, None, Mapped({}))
        # A lone file has no partition, so that its records without ids are named by their rows.
        partition = self.partition if self.partitions > 1 else None
        mapped = self._mapper.map_documents(chunk.parsed, chunk.first_row, now_ms, partition)
        self.rows += len(chunk.parsed)
        self._gave_anything |= bool(mapped.rows or mapped.refusals)
        for rows in mapped.rows.values():
            if isinstance(rows, Points) and rows.times_ms is not None:
                latest_ms = int(rows.times_ms.max())
                self.latest_ms = max(latest_ms, self.latest_ms or latest_ms)
        return Delivery(self, chunk, mapped)

    def _warn_of_likely_typos(self) -> None:
        """A wrong path in `where` or `fields` gives no dead letter, so nothing else shows it."""
        source, path = self.file.source, self.file.path
        if self.rows and source.where and not self._gave_anything:
            log.warning("%s: no row passes `where`; check %s", path, ", ".join(source.where))
        for model, fields in absent_fields(self._mapper).items() if self.rows else ():
            if declared := [field for field in fields if field in source.fields]:
                log.warning("%s: no row has a value for %s of %s", path, ", ".join(declared), model)


def file_mapper(pipeline: Pipeline, source: str, file: SourceFile) -> Mapper:
    """Maps with what the file itself shows about its numbers."""
    own = {source: file.source} if source in pipeline.sources else {}
    return Mapper(replace(pipeline, sources=pipeline.sources | own), source)


def absent_fields(mapper: Mapper) -> dict[str, list[str]]:
    """By model, the fields that no row has had so far."""
    return {
        model: [field for field, path in paths.items() if path is None]
        for model, paths in mapper.view().paths.items()
        if None in paths.values()
    }


class Delivery(msgspec.Struct):
    feed: Feed
    chunk: Chunk | None  # None at the end of the file
    mapped: Mapped


def deliveries(pipeline: Pipeline, files: FilesBySource, now_ms: int) -> Iterator[Delivery]:
    """Files without event time take turns. Of the others, the one furthest behind goes next."""
    feeds = [Feed(pipeline, name, at, files) for name in files for at in range(len(files[name]))]
    waiting = list(feeds)
    with _progress([feed.file for feed in feeds]) as show:
        while waiting:
            feed = min(
                waiting,
                key=lambda f: (
                    f.source not in pipeline.sources,  # rulings wait for the records that they name
                    f.latest_ms is not None,
                    f.rows if f.latest_ms is None else f.latest_ms,
                ),
            )
            delivery = feed.read(now_ms)
            if delivery.chunk is None:
                waiting.remove(feed)
            yield delivery
            show(sum(feed.rows for feed in feeds))


@contextmanager
def _progress(files: list[SourceFile]) -> Iterator[Callable[[int], None]]:
    if not sys.stderr.isatty():
        yield lambda rows: None
        return
    from rich.console import Console
    from rich.progress import Progress

    sizes = [file.size for file in files]
    total = None if None in sizes else sum(filter(None, sizes))
    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Reading", total=total)
        yield lambda rows: bar.update(
            task, completed=sum(file.bytes_read for file in files), description=f"{rows:,} rows"
        )
