"""JSON replies, and the parts of a request that several routes read."""

from collections.abc import Awaitable, Callable

import msgspec
from aiohttp import web

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
MAX_LIMIT, MAX_OFFSET = 1000, 10**9 - 1


class Problem(Exception):
    """A request that gets an error status, with a sentence for its sender."""

    def __init__(self, status: int, text: str) -> None:
        self.status, self.text = status, text


def reply(value: object, status: int = 200) -> web.Response:
    body = msgspec.json.encode(value)
    return web.Response(body=body, status=status, content_type="application/json")


@web.middleware
async def errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Problem as problem:
        status, text = problem.status, problem.text
    except web.HTTPClientError as error:
        status, text = error.status, error.reason
    response = reply({"error": text}, status)
    if status == 401:  # a browser then asks for the token, and sends it with every request
        response.headers["WWW-Authenticate"] = 'Basic realm="Shoal", charset="UTF-8"'
    elif status == 503:
        response.headers["Retry-After"] = "1"
    return response


def whole_number(request: web.Request, name: str, allowed: range, default: int) -> int:
    written = request.query.get(name, str(default))
    if not (written.isdecimal() and len(written) < 10 and int(written) in allowed):
        raise Problem(400, f"`{name}` must be a number from {allowed[0]} to {allowed[-1]}")
    return int(written)


def limit(request: web.Request, default: int) -> int:
    return whole_number(request, "limit", range(1, MAX_LIMIT + 1), default)


def offset(request: web.Request) -> int:
    return whole_number(request, "offset", range(MAX_OFFSET + 1), 0)
