"""`shoal cluster`: the cluster of each row of a file."""

import argparse
import logging
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from shoal.engine.cds.space import Space
from shoal.schemas.errors import UsageError
from shoal.schemas.rows import Points, Refusal
from shoal.schemas.settings.clusters import ClusterSettings, Geo
from shoal.schemas.settings.pipeline import Pipeline
from shoal.workers.cli.support import inputs
from shoal.workers.cli.support.printing import standard_output
from shoal.workers.cli.support.roles import find_geo, numeric_fields
from shoal.workers.files.feeding import deliveries
from shoal.workers.files.refusals import RefusalReport
from shoal.workers.files.source_file import SourceFile
from shoal.workers.steps.clock import wall_ms

log = logging.getLogger("shoal")
_BUCKETS = 10
_LINES_A_WRITE = 100_000
# Points, their rows' numbers, and the number of the last row that was read with them.
_Window = tuple[NDArray[np.float64], NDArray[np.int64], int]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="- is standard input")
    parser.add_argument(
        "--fields", type=inputs.names, metavar="A,B", help="default: the numeric fields, but no ids"
    )
    parser.add_argument(
        "--window",
        type=inputs.positive,
        metavar="N",
        help="follow the clusters through the file, N points at a time (default: all at once)",
    )
    parser.add_argument("--plot", type=Path, metavar="PNG", help="draw the last window")
    globe = parser.add_mutually_exclusive_group()
    globe.add_argument(
        "--geo",
        type=inputs.names,
        metavar="LAT,LON",
        help="the fields that are degrees on the globe (default: those that are named so)",
    )
    globe.add_argument("--no-geo", action="store_true", help="take degrees as plain numbers")
    inputs.add_reading_options(parser)


def run(args: argparse.Namespace) -> None:
    _check_plot(args.plot)
    file = inputs.open_undescribed(args.file, inputs.reading_options(args))
    file.take_as_records()
    settings = _settings(file, args)

    from shoal.engine import StreamClusterer

    model, printed, last = None, 0, None
    for points, rows, last_row in _windows(file, settings, args.window):
        if model is None:
            size, buckets = (args.window, _BUCKETS) if args.window else (len(points), 1)
            buckets = min(buckets, size)
            model = StreamClusterer(size, buckets, fields=settings.fields, geo=settings.geo)
            print("row,cluster", file=standard_output())
        model.partial_fit(points).finish()
        labels = model.predict(points)
        _print(labels, rows, printed, last_row)
        printed, last = last_row, (points, labels)
    if args.plot and last:
        from shoal.workers.cli.support.plot import draw

        try:
            draw(*last, settings.fields, args.plot)
        except OSError as error:
            raise UsageError(f"--plot: {args.plot}: {error.strerror}") from None


def _check_plot(path: Path | None) -> None:
    if path and not find_spec("matplotlib"):
        raise UsageError("--plot needs matplotlib: install shoal[plot]")
    if path and path.suffix.lower() not in (".png", ".svg", ".pdf", ".jpg", ".jpeg"):
        raise UsageError("--plot: give a file that ends in .png, .svg, .pdf or .jpg")
    if path and not path.parent.is_dir():
        raise UsageError(f"--plot: there is no folder {path.parent}")


def _settings(file: SourceFile, args: argparse.Namespace) -> ClusterSettings:
    if args.geo and len(args.geo) != 2:
        raise UsageError("--geo takes two fields: the latitude, then the longitude")
    sample = inputs.sample_of(file, 1000)
    if not sample:
        raise UsageError(f"{file.path}: it has no rows")
    if args.fields or args.geo:
        fields = list(dict.fromkeys([*(args.fields or ()), *(args.geo or ())]))
        for field in fields:
            inputs.require_field(field, sample, file.path)
    else:
        fields, left_out = numeric_fields(sample)
        others = ", ".join(f"{name} ({why})" for name, why in list(left_out.items())[:20])
        if not fields:
            raise UsageError(f"{file.path}: it has no field to cluster: {others}. See --fields.")
        log.info("Clustering %s%s", ", ".join(fields), others and f". Left out: {others}")
    geo = Geo(latitude=args.geo[0], longitude=args.geo[1]) if args.geo else None
    if not geo and not args.no_geo and (geo := find_geo(fields, sample)):
        log.info("Taking %s and %s as degrees on the globe", geo.latitude, geo.longitude)
    try:
        return ClusterSettings(fields=fields, geo=geo)
    except ValueError as error:
        raise UsageError(f"--fields: {error}") from None


def _windows(file: SourceFile, settings: ClusterSettings, size: int | None) -> Iterator[_Window]:
    pipeline = Pipeline(name="file", sources={"file": file.source}, models={"model": settings})
    values, offsets = [np.empty((0, len(settings.fields)))], [np.empty(0, np.int64)]
    faults, held, space = RefusalReport(file.path), 0, Space(settings)
    for delivery in deliveries(pipeline, {"file": [file]}, wall_ms()):
        faults.add(delivery.mapped.refusals)
        if isinstance(points := delivery.mapped.rows.get("model"), Points):
            points = _on_the_globe(points, space, faults)
            values.append(points.values)
            offsets.append(points.offsets)
            held += len(points.values)
        if size and held > size:
            all_values, all_offsets = np.concatenate(values), np.concatenate(offsets)
            end = (held - 1) // size * size  # the last window keeps a point, and ends the file
            for start in range(0, end, size):
                rows = all_offsets[start : start + size]
                yield all_values[start : start + size], rows, int(rows[-1])
            values, offsets, held = [all_values[end:]], [all_offsets[end:]], held - end
    faults.stop_if_most(delivery.feed.rows)
    faults.warn("printed with no cluster")
    if not held:
        raise UsageError(f"{file.path}: it has no points")
    yield np.concatenate(values), np.concatenate(offsets), delivery.feed.rows


def _on_the_globe(points: Points, space: Space, faults: RefusalReport) -> Points:
    off_globe = dict(space.off_globe(points.values))
    faults.add(
        Refusal(int(points.offsets[row]), "field", f"{name} is out of range for degrees")
        for row, name in off_globe.items()
    )
    return (
        points.select(np.delete(np.arange(len(points.values)), list(off_globe)))
        if off_globe
        else points
    )


def _print(labels: NDArray[np.int64], rows: NDArray[np.int64], after: int, last_row: int) -> None:
    """Prints every row in a range. One that gave no point has an empty cluster."""
    for start in range(after + 1, last_row + 1, _LINES_A_WRITE):
        end = min(start + _LINES_A_WRITE, last_row + 1)
        part = slice(*np.searchsorted(rows, [start, end]))
        cells = np.full(end - start, "", object)
        cells[rows[part] - start] = labels[part]
        print("".join([f"{row},{cell}\n" for row, cell in enumerate(cells, start)]), end="")
