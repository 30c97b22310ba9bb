"""`shoal cluster`: the cluster of each row of a file."""

import argparse
import logging
from importlib.util import find_spec
from pathlib import Path
from typing import get_args

from shoal.schemas.errors import UsageError
from shoal.schemas.settings.base import Duration, Size
from shoal.schemas.settings.clusters import ClusterSettings, ClusterWindow, Find, Geo, PointKind
from shoal.schemas.values import hints
from shoal.schemas.values.dates import format_time
from shoal.schemas.values.names import fold_name
from shoal.schemas.values.numbers import is_number
from shoal.workers.cli.support import inputs
from shoal.workers.cli.support.roles import columns_of, find_geo, is_time, numeric_fields
from shoal.workers.files.guessing import FlatRecord
from shoal.workers.files.source_file import SourceFile

log = logging.getLogger("shoal")
_BUCKETS = 10
_ALL = 2**62  # points


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="- is standard input")
    add(
        "--fields",
        type=inputs.names,
        metavar="A,B",
        help="numbers, or A:category or A:vector (default: the numeric fields, but no ids)",
    )
    add("--weight", metavar="FIELD", help="how many points a row counts for")
    add("--key", metavar="FIELD", help="cluster the rows of each of its values apart")
    add(
        "--window",
        type=_window,
        metavar="N|TIME",
        help="follow the clusters through the file, N points or a time such as 1h at once "
        "(default: all at once)",
    )
    add("--time", metavar="FIELD", help="for a window of time (default: the one that holds times)")
    add("--freeze", action="store_true", help="judge all rows by the first window")
    add("--find", choices=get_args(Find), default="groups", help="default: groups")
    add("--detail", type=float, default=0.0, metavar="D", help="finer above 0, coarser below")
    add("--cell-size", type=float, metavar="SIZE", help="a fixed grid")
    add("--threshold", type=float, metavar="SHARE", help="of the points, that makes a cell dense")
    add("--memory", type=Size.parse, default="64MB", metavar="SIZE", help="of each key")
    add("--scores", action="store_true", help="print each row's outlier score too")
    add("--plot", type=Path, metavar="PNG", help="draw the last window")
    globe = parser.add_mutually_exclusive_group()
    globe.add_argument(
        "--geo",
        type=inputs.names,
        metavar="LAT,LON",
        help="the fields that are degrees on the globe (default: those that are named so)",
    )
    globe.add_argument("--no-geo", action="store_true", help="take degrees as plain numbers")
    inputs.add_reading_options(parser)


def _window(written: str) -> int | Duration:
    if written.lstrip("-").isdigit():
        return inputs.positive(written)
    try:
        return Duration.parse(written)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"give a count of points or a time; {error}") from None


def run(args: argparse.Namespace) -> None:
    _check_plot(args.plot)
    file = inputs.open_undescribed(args.file, inputs.reading_options(args))
    file.take_as_records()
    settings = _settings(file, args)

    if args.plot and not settings.named("number") + settings.named("vector"):
        raise UsageError("--plot needs a field that is a number or a vector")

    from shoal.workers.cli.cluster.labelling import label_file

    run, labels, stream, start_ms = label_file(file, settings, args.scores)
    if args.plot:
        from shoal.workers.cli.cluster.plot import draw_model

        caption = [f"{settings.key} {stream.key}"] if settings.key else []
        if length_ms := settings.window.duration:
            caption.append(f"{format_time(start_ms)} to {format_time(start_ms + length_ms)}")
        elif args.window:
            caption.append(f"rows {run.rows[0]:,} to {run.rows[-1]:,}")
        clusters = stream.snapshot({}).clusters
        try:
            draw_model(settings, run.values, labels, args.plot, clusters, " · ".join(caption))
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
    window = _window_of(args, sample)
    others = list(filter(None, (args.weight, args.key, window.time)))
    fields = dict(map(_with_kind, [*(args.fields or ()), *(args.geo or ())]))
    for field in (*fields, *others):
        inputs.require_field(field, sample, file.path)
    wants_places = args.find == "hotspots" and not args.no_geo
    fields = fields or dict.fromkeys(_measures(file, sample, others, wants_places), "number")
    geo = Geo(latitude=args.geo[0], longitude=args.geo[1]) if args.geo else None
    numbers = [field for field, kind in fields.items() if kind == "number"]
    if not geo and not args.no_geo and (geo := find_geo(numbers, sample)):
        log.info("Taking %s and %s as degrees on the globe", geo.latitude, geo.longitude)
    names = "weight", "key", "find", "detail", "cell_size", "threshold", "memory"
    try:
        given = {name: getattr(args, name) for name in names}
        return ClusterSettings(fields=fields, geo=geo, window=window, **given)
    except ValueError as error:
        raise UsageError(str(error)) from None


def _with_kind(written: str) -> tuple[str, PointKind]:
    name, _, end = written.rpartition(":")
    return next(
        ((name, kind) for kind in get_args(PointKind) if name and end == kind), (written, "number")
    )


def _measures(
    file: SourceFile, sample: list[FlatRecord], others: list[str], wants_places: bool
) -> list[str]:
    fields, left_out = numeric_fields(sample)
    fields = [field for field in fields if fold_name(field) not in map(fold_name, others)]
    if wants_places and (geo := find_geo(fields, sample)):
        place = [geo.latitude, geo.longitude]
        left_out |= {field: "not of the place" for field in fields if field not in place}
        fields = place
    why = ", ".join(f"{name} ({why})" for name, why in list(left_out.items())[:20])
    if not fields:
        raise UsageError(f"{file.path}: it has no field to cluster: {why}. See --fields.")
    log.info("Clustering %s%s", ", ".join(fields), why and f". Left out: {why}")
    return fields


def _window_of(args: argparse.Namespace, sample: list[FlatRecord]) -> ClusterWindow:
    if not isinstance(args.window, Duration):
        if args.time or (args.freeze and not args.window):
            raise UsageError(
                f"{'--time needs a time as' if args.time else '--freeze needs'} --window"
            )
        buckets = min(_BUCKETS, args.window or 1)
        return ClusterWindow(points=args.window or _ALL, buckets=buckets, freeze=args.freeze)
    columns = columns_of(sample)
    times = [path for path, values in columns.items() if is_time(path, values)]
    # A number called `updated` gives way to a plainer time.
    times = [p for p in times if hints.TIME.fits(p) or not is_number(columns[p][0])] or times
    if not args.time and len(times) != 1:
        found = f"{', '.join(times)} hold times" if times else "no field plainly holds times"
        raise UsageError(f"--window: {found}. Name one with --time.")
    if args.window < 1:
        raise UsageError("--window: give a time above 0")
    time = args.time or times[0]
    return ClusterWindow(duration=args.window, buckets=1, time=time, freeze=args.freeze)
