"""`shoal explain`: why two records did or did not match, in files or in a running worker."""

import argparse
from urllib.parse import urlencode

from shoal.schemas.errors import UsageError
from shoal.schemas.outputs.entities import Explanation
from shoal.schemas.rows import Member
from shoal.workers.cli.resolve import add_resolving_options
from shoal.workers.cli.support.pairs import name_of, print_explanation
from shoal.workers.cli.support.printing import print_json
from shoal.workers.cli.support.worker_api import add_url_option, ask_worker


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="resolved as by `shoal resolve`")
    parser.add_argument("pair", nargs=2, type=_member, metavar="SOURCE/ID", help="the two records")
    add_url_option(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_resolving_options(parser)


def run(args: argparse.Namespace) -> None:
    if bool(args.files) == bool(args.url):
        raise UsageError("give either the files that hold the records, or a worker's --url")
    explanation = _from_worker(args) if args.url else _from_files(args)
    if args.json:
        print_json(explanation)
    else:
        print_explanation(explanation)


def _member(written: str) -> Member:
    source, _, id = written.partition("/")
    if not source or not id:
        raise argparse.ArgumentTypeError(f"{written!r} is not a source and an id, such as store/17")
    return Member(source, id)


def _from_files(args: argparse.Namespace) -> Explanation:
    from shoal.schemas.values.names import suggest
    from shoal.workers.cli.support.inputs import named_paths
    from shoal.workers.cli.support.resolving import resolved

    sources = named_paths(args.files)
    for member in args.pair:
        if member.source not in sources:
            raise UsageError(
                f"there is no source {member.source!r}; {suggest(member.source, sources)}"
            )
    with resolved(args.files, args) as resolution:
        if explanation := resolution.model.explain(*args.pair):
            return explanation
        missing = [name_of(m) for m in args.pair if not resolution.model.record(m.source, m.id)]
    raise UsageError(f"there is no record {' or '.join(missing)}; `shoal resolve` prints the ids")


def _from_worker(args: argparse.Namespace) -> Explanation:
    query = urlencode({"left": name_of(args.pair[0]), "right": name_of(args.pair[1])})
    return ask_worker(args, f"explain?{query}", Explanation)
