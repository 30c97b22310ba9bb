"""`shoal explain`: why two records did or did not match, in files or in a running worker."""

import argparse
import os
from contextlib import suppress
from typing import Any

import msgspec

from shoal.schemas.errors import UsageError
from shoal.schemas.outputs.entities import Explanation
from shoal.schemas.rows import Member
from shoal.workers.cli.resolve import add_resolving_options
from shoal.workers.cli.support.printing import print_json, print_table, printable, standard_output

_TIMEOUT_S = 30
_VALUE_CHARS = 36


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="resolved as by `shoal resolve`")
    parser.add_argument("pair", nargs=2, type=_member, metavar="SOURCE/ID", help="the two records")
    parser.add_argument("--url", help="ask the worker here, with the token in SHOAL_TOKEN")
    parser.add_argument("--model", help="the worker's entity model")
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_resolving_options(parser)


def run(args: argparse.Namespace) -> None:
    if bool(args.files) == bool(args.url):
        raise UsageError("give either the files that hold the records, or a worker's --url")
    explanation = _ask_worker(args) if args.url else _from_files(args)
    if args.json:
        print_json(explanation)
    else:
        _print(explanation)


def _member(written: str) -> Member:
    source, _, id = written.partition("/")
    if not source or not id:
        raise argparse.ArgumentTypeError(f"{written!r} is not a source and an id, such as store/17")
    return Member(source, id)


def _name(member: Member) -> str:
    return f"{member.source}/{member.id}"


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
        missing = [_name(m) for m in args.pair if not resolution.model.record(m.source, m.id)]
    raise UsageError(f"there is no record {' or '.join(missing)}; `shoal resolve` prints the ids")


def _ask_worker(args: argparse.Namespace) -> Explanation:
    from http.client import HTTPException
    from urllib.error import HTTPError
    from urllib.parse import quote, urlencode
    from urllib.request import Request, urlopen

    if not args.model:
        raise UsageError("--url needs --model, the name of the entity model")
    base = args.url if "://" in args.url else f"http://{args.url}"
    if not base.startswith(("http://", "https://")):
        raise UsageError("--url must be like http://127.0.0.1:6066")
    query = urlencode({"left": _name(args.pair[0]), "right": _name(args.pair[1])})
    token = os.environ.get("SHOAL_TOKEN", "").strip()
    if not (token.isascii() and token.isprintable()):  # the library's own error would quote it
        raise UsageError("SHOAL_TOKEN holds characters that a header cannot carry")
    try:
        request = Request(f"{base.rstrip('/')}/api/models/{quote(args.model, '')}/explain?{query}")
        if token:
            request.add_unredirected_header("Authorization", f"Bearer {token}")
        with urlopen(request, timeout=_TIMEOUT_S) as reply:
            return msgspec.json.decode(reply.read(), type=Explanation)
    except HTTPError as error:
        if error.code in (401, 403):
            raise UsageError("the worker refused; put its `http_token` in SHOAL_TOKEN") from None
        said = error.reason
        with suppress(msgspec.DecodeError, KeyError):
            said = msgspec.json.decode(error.read(2**16), type=dict[str, str])["error"]
        raise UsageError(printable(f"the worker answered {error.code}: {said}")) from None
    except msgspec.DecodeError:
        raise UsageError("--url: the answer is not a Shoal worker's") from None
    except (OSError, ValueError, HTTPException) as error:
        raise UsageError(f"--url: no worker answers: {getattr(error, 'reason', error)}") from None


def _print(explanation: Explanation) -> None:
    left, right = _name(explanation.left), _name(explanation.right)
    verdict = "are one entity" if explanation.matched else "are not one entity"
    print(printable(f"{left} and {right} {verdict}. {explanation.reason}"), file=standard_output())
    print(f"Probability {explanation.probability:.3f}, threshold {explanation.threshold:.3f}\n")
    rows = [
        [
            field.field,
            field.kind,
            _shown(field.left),
            _shown(field.right),
            "" if field.similarity is None else f"{field.similarity:.2f}",
            f"{field.evidence:+.2f}",
        ]
        for field in explanation.fields
    ]
    print_table([["field", "kind", left, right, "similarity", "evidence"], *rows])


def _shown(value: Any) -> str:
    text = "" if value is None else str(value)
    return text if len(text) <= _VALUE_CHARS else text[: _VALUE_CHARS - 1] + "…"
