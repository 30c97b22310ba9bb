"""Who may see records.

- Metrics and probes are open to all.
- With a token, everything else needs it, on any address.
- Without one, everything else is served only on loopback, and only under a loopback name. A web
  site can point its own name at 127.0.0.1, but the browser then sends that name as the Host.
"""

import base64
import hmac
import ipaddress

from aiohttp import web
from aiohttp.typedefs import Middleware

from shoal.schemas.settings.pipeline import Pipeline
from shoal.workers.web.replies import Handler, Problem

OPEN_PATHS = ("/metrics", "/healthz", "/readyz")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
    "Server": "Shoal",
}


def is_closed(pipeline: Pipeline) -> bool:
    return not pipeline.http_token and not _is_loopback(pipeline.http)


def refuse_other_sites(request: web.Request) -> None:
    """For a request that changes something. A page of another site can make a browser send one,
    with its saved token; but not as JSON, and not without saying where it comes from."""
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    is_own = origin is None or origin.partition("://")[2] == request.headers.get("Host")
    if not (site in ("same-origin", "none") if site else is_own):
        raise Problem(403, "A page of another site may not send this")
    if request.content_type not in ("application/json", "application/x-ndjson"):
        raise Problem(415, "Send the header `Content-Type: application/json`")


def guard(pipeline: Pipeline) -> Middleware:
    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path in OPEN_PATHS:
            pass
        elif pipeline.http_token:
            if not hmac.compare_digest(_presented(request), pipeline.http_token.encode()):
                raise Problem(401, "Send `http_token` as a bearer token, or as the password")
        elif is_closed(pipeline):
            raise Problem(403, "This address serves only metrics and probes. Set `http_token`")
        elif not _is_loopback(request.headers.get("Host", "")):
            raise Problem(403, "Ask for localhost or 127.0.0.1, or set `http_token`")
        return await handler(request)

    return check


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def _presented(request: web.Request) -> bytes:
    scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
    written = credentials.strip().encode(errors="surrogateescape")
    if scheme.lower() == "basic":
        try:
            return base64.b64decode(written).partition(b":")[2]
        except ValueError:
            return b""
    return written if scheme.lower() == "bearer" else b""


def _is_loopback(address: str) -> bool:
    host, _, port = address.rpartition(":")
    host = (host if port.isdecimal() else address).strip("[]")
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
