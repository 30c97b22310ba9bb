"""`shoal resolve`: the entity of each row of some files."""

import argparse
from itertools import chain

from shoal.workers.cli.support import inputs
from shoal.workers.cli.support.printing import print_csv


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="a source; - is standard input")
    add_resolving_options(parser)


def add_resolving_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--id",
        type=inputs.names,
        metavar="FIELD",
        help="the field that names a record; with A,B each file uses the first that it has "
        "(default: a field called id, else the row's number)",
    )
    parser.add_argument("--unique", action="store_true", help="no file has duplicates of its own")
    inputs.add_reading_options(parser)


def run(args: argparse.Namespace) -> None:
    from shoal.workers.cli.support.resolving import resolved

    with resolved(args.files, args) as resolution:
        print_csv(chain([("source", "id", "entity")], resolution.rows()))
