"""Cuts each key's points into runs as long as a window, and labels each by the one it ends."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from shoal.engine.cds.arrays import Floats, Ints
from shoal.engine.cds.groups import grouped
from shoal.engine.cds.labelling import rounded
from shoal.engine.cds.plan import Plan
from shoal.engine.cds.stream import Stream
from shoal.engine.cds.vocabulary import Vocabulary
from shoal.schemas.errors import UsageError
from shoal.schemas.rows import Points, Refusal
from shoal.schemas.settings.clusters import ClusterSettings
from shoal.schemas.settings.pipeline import Pipeline
from shoal.workers.cli.support.printing import csv_cell, standard_output
from shoal.workers.files.feeding import deliveries
from shoal.workers.files.refusals import RefusalReport
from shoal.workers.files.source_file import SourceFile
from shoal.workers.steps.clock import wall_ms

log = logging.getLogger("shoal")
_LINES_A_WRITE = 100_000


class Run(NamedTuple):
    values: Floats
    rows: Ints


class Labelled(NamedTuple):
    run: Run
    labels: Ints
    stream: Stream
    start_ms: int  # of its window, in a window of time


def label_file(file: SourceFile, settings: ClusterSettings, with_scores: bool) -> Labelled:
    """Prints every row. Returns the last run of the key that has the most rows."""
    plan, printer = Plan(settings), _Printer(bool(settings.key), with_scores)
    streams: dict[str, Stream] = {}
    last: dict[str, Labelled] = {}
    reading = _Reading(file, plan)
    for key, index, run in reading.runs():
        stream = streams[key] = streams.get(key) or Stream(plan, key)
        points = plan.space.points_of(run.values)
        if settings.window.points:
            stream.count(points)
        else:
            stream.add(stream.next_index, points.data.cast("B"))
        if stream.open:
            stream.close()
        labels = stream.label(points)
        printer.add(run.rows, key, labels, stream.scores(points, labels) if with_scores else None)
        last[key] = Labelled(run, labels, stream, index * settings.window.bucket_ms)
        if reading.is_in_order:
            printer.print_through(int(run.rows[-1]))
    printer.print_through(reading.rows)
    _warn_of_like_keys(streams)
    return max(last.values(), key=lambda one: one.stream.points_seen)


def _warn_of_like_keys(keys: Iterable[str]) -> None:
    """Ids may differ in case alone, so such keys are not taken for one."""
    firsts: dict[str, str] = {}
    for key in keys:
        if (first := firsts.setdefault(normalize("NFKC", key).strip().casefold(), key)) != key:
            log.warning("The keys %r and %r differ only in their spelling, and are two", first, key)
            return


class _Reading:
    def __init__(self, file: SourceFile, plan: Plan) -> None:
        self._file, self._plan, self._vocabulary = file, plan, Vocabulary()
        self.is_in_order = not plan.settings.key and not plan.settings.window.duration
        self.rows = 0

    def runs(self) -> Iterator[tuple[str, int, Run]]:
        """Those of a time window come once the file has ended, as its rows may be in any order."""
        window, size = self._plan.settings.window, self._plan.settings.window.points
        held, counts = defaultdict[tuple[str, int], list[Run]](list), defaultdict[str, int](int)
        for points in self._points():
            indexes = None if points.times_ms is None else points.times_ms // window.bucket_ms
            order, groups = grouped(len(points.values), points.keys, indexes, [])
            points = points if order is None else points.select(order)
            for key, index, start, end in groups:
                held[key, index].append(Run(points.values[start:end], points.offsets[start:end]))
                counts[key] += end - start
                if size and counts[key] > size:  # the last run keeps a point, and ends the file
                    values, rows = _joined(held[key, index])
                    whole = (counts[key] - 1) // size * size
                    for at in range(0, whole, size):
                        yield key, index, Run(values[at : at + size], rows[at : at + size])
                    held[key, index], counts[key] = (
                        [Run(values[whole:], rows[whole:])],
                        len(rows) - whole,
                    )
        if not held:
            raise UsageError(f"{self._file.path}: it has no points")
        for key, index in sorted(held):
            yield key, index, _joined(held.pop((key, index)))

    def _points(self) -> Iterator[Points]:
        file, plan, faults = self._file, self._plan, RefusalReport(self._file.path)
        pipeline = Pipeline(
            name="file", sources={"file": file.source}, models={"model": plan.settings}
        )
        for delivery in deliveries(pipeline, {"file": [file]}, wall_ms()):
            faults.add(delivery.mapped.refusals)
            if isinstance(points := delivery.mapped.rows.get("model"), Points):
                unfit = {
                    row: cause for row, _, cause in self._vocabulary.faults(plan, points.values)
                }
                faults.add(
                    Refusal(int(points.offsets[row]), "field", why) for row, why in unfit.items()
                )
                if len(kept := np.delete(np.arange(len(points.values)), list(unfit))):
                    yield points.select(kept) if unfit else points
        self.rows = delivery.feed.rows
        faults.stop_if_most(self.rows)
        faults.warn("printed with no cluster")


def _joined(runs: list[Run]) -> Run:
    return Run(
        np.concatenate([run.values for run in runs]), np.concatenate([run.rows for run in runs])
    )


class _Printer:
    """Prints rows in the file's order. One that gave no point has empty cells."""

    def __init__(self, has_keys: bool, has_scores: bool) -> None:
        self._names = ["key"] * has_keys + ["cluster"] + ["score"] * has_scores
        self._parts: list[list[np.ndarray]] = []
        self._printed = 0

    def add(self, rows: Ints, key: str, labels: Ints, scores: Floats | None) -> None:
        keys = [np.full(len(rows), csv_cell(key), object)] if "key" in self._names else []
        self._parts.append([rows, *keys, labels, *([] if scores is None else [rounded(scores)])])

    def print_through(self, last_row: int) -> None:
        empty = [[np.zeros(0, np.int64)] * (1 + len(self._names))]
        rows, *columns = map(np.concatenate, zip(*self._parts or empty, strict=True))
        order, self._parts = rows.argsort(), []
        rows = rows[order]
        if not self._printed:
            print("row", *self._names, sep=",", file=standard_output())
        for start in range(self._printed + 1, last_row + 1, _LINES_A_WRITE):
            end = min(start + _LINES_A_WRITE, last_row + 1)
            part = slice(*np.searchsorted(rows, [start, end]))
            cells = np.full((len(columns), end - start), "", object)
            for filled, column in zip(cells, columns, strict=True):
                filled[rows[part] - start] = column[order[part]]
            line = "%d" + ",%s" * len(columns) + "\n"
            print("".join(map(line.__mod__, zip(range(start, end), *cells, strict=True))), end="")
        self._printed = last_row
