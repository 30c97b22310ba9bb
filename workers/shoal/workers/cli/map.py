"""`shoal map`: which fields of two files correspond."""

import argparse

from shoal.engine.field_matching.fields import SAMPLE_ROWS, Sample, match_fields
from shoal.schemas.errors import UsageError
from shoal.workers.cli.support import inputs
from shoal.workers.cli.support.printing import print_json, print_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs=2, metavar="FILE", help="- is standard input")
    parser.add_argument("--json", action="store_true", help="print JSON")
    inputs.add_reading_options(parser)


def run(args: argparse.Namespace) -> None:
    samples = []
    for path in args.files:
        file = inputs.open_undescribed(path, inputs.reading_options(args))
        samples.append(inputs.sample_of(file, SAMPLE_ROWS))
        if not any(samples[-1]):
            raise UsageError(f"{path}: it has no rows with values")
    pairs = match_fields(*map(Sample, samples))
    if args.json:
        print_json(pairs)
        return
    rows = [[pair.left, pair.right, f"{pair.confidence:.2f}"] for pair in pairs]
    left, right = map(inputs.fields_of, samples)
    rows += [[name, "-", ""] for name in left if all(pair.left != name for pair in pairs)]
    rows += [["-", name, ""] for name in right if all(pair.right != name for pair in pairs)]
    print_table([["left", "right", "confidence"], *rows])
