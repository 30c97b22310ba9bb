"""`shoal resolve`: the entity of each row of some files."""

import argparse
from itertools import chain
from pathlib import Path

from shoal.schemas.values.numbers import parse_number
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
    parser.add_argument(
        "--threshold",
        type=_probability,
        metavar="P",
        help="above which records match (default: 0.5)",
    )
    parser.add_argument("--decisions", metavar="FILE", help="answers to apply and to learn from")
    parser.add_argument(
        "--pipeline", type=Path, metavar="FILE", help="use its mapping and model; write SOURCE=FILE"
    )
    parser.add_argument("--model", help="which entity model of the pipeline or worker")
    inputs.add_reading_options(parser)


def _probability(written: str) -> float:
    if not 0 < (number := parse_number(written) or 0) < 1:
        raise argparse.ArgumentTypeError("give a probability above 0 and below 1")
    return number


def run(args: argparse.Namespace) -> None:
    from shoal.workers.cli.support.resolving import resolved

    with resolved(args.files, args) as resolution:
        print_csv(chain([("source", "id", "entity")], resolution.rows()))
