"""Asks a running worker about one of its entity models."""

import argparse
import os
from contextlib import suppress

import msgspec

from shoal.schemas.errors import UsageError
from shoal.workers.cli.support.printing import printable

_TIMEOUT_S = 30


def add_url_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--url", help="ask the worker here, with the token in SHOAL_TOKEN")


def ask_worker[T](args: argparse.Namespace, path: str, answer: type[T], body: object = None) -> T:
    from http.client import HTTPException
    from urllib.error import HTTPError
    from urllib.parse import quote
    from urllib.request import Request, urlopen

    if not args.model:
        raise UsageError("--url needs --model, the name of the entity model")
    base = args.url if "://" in args.url else f"http://{args.url}"
    if not base.startswith(("http://", "https://")):
        raise UsageError("--url must be like http://127.0.0.1:6066")
    token = os.environ.get("SHOAL_TOKEN", "").strip()
    if not (token.isascii() and token.isprintable()):  # the library's own error would quote it
        raise UsageError("SHOAL_TOKEN holds characters that a header cannot carry")
    try:
        request = Request(f"{base.rstrip('/')}/api/models/{quote(args.model, '')}/{path}")
        if body is not None:
            request.data = msgspec.json.encode(body)
            request.add_header("Content-Type", "application/json")
        if token:
            request.add_unredirected_header("Authorization", f"Bearer {token}")
        with urlopen(request, timeout=_TIMEOUT_S) as reply:
            return msgspec.json.decode(reply.read(), type=answer)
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
