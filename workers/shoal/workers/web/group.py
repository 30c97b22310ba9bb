"""Asks the models, on this worker or on the one that holds them.

A request goes from one worker to another at most once: the second answers it or says 503.
"""

import asyncio
from base64 import b64encode
from collections.abc import Awaitable, Callable
from typing import Any

import aiohttp
import msgspec
from aiohttp import web
from yarl import URL

from shoal.workers.steps.routing import partition_of
from shoal.workers.web.replies import Problem, reply
from shoal.workers.worker import NotHere, Worker

_FORWARDED = "Shoal-Forwarded"  # holds the pipeline's name
PATIENCE_S = 10.0
RETRY_S = 0.02  # before a question that waits for the worker is asked again
NOT_YET = object()  # the answer of a question that did some of its work, and is to be asked again


class Unreachable(Problem):
    def __init__(self, url: str, cause: str) -> None:
        super().__init__(503, f"The worker at {url} {cause}")
        self.cause = cause


class WorkerGroup:
    def __init__(self, worker: Worker, session: aiohttp.ClientSession) -> None:
        self.worker, self.pipeline, self._session = worker, worker.pipeline, session
        self._headers = {_FORWARDED: self.pipeline.name, "Content-Type": "application/json"}
        if token := self.pipeline.http_token:
            self._headers["Authorization"] = f"Basic {b64encode(b':' + token.encode()).decode()}"

    def model[T](self, request: web.Request, kind: type[T]) -> tuple[str, T]:
        """The name and the settings of the model in the request's path."""
        name = request.match_info["model"]
        if isinstance(settings := self.pipeline.models.get(name), kind):
            return name, settings
        fitting = [n for n, other in self.pipeline.models.items() if isinstance(other, kind)]
        raise Problem(404, f"The models that answer this are: {', '.join(fitting) or 'none'}")

    def is_forwarded(self, request: web.Request) -> bool:
        if request.headers.get(_FORWARDED, self.pipeline.name) != self.pipeline.name:
            raise Problem(503, "The owner's address leads to another pipeline. Set `advertise`")
        return _FORWARDED in request.headers

    async def answer(
        self, request: web.Request, key: str, question: Callable[[Any], object], missing: str = ""
    ) -> web.Response:
        """Replies with the answer of the model that holds `key`; with 404 if that is None."""

        def found(model: Any) -> object:
            if (answer := question(model)) is None:
                raise Problem(404, missing)
            return answer

        name = request.match_info["model"]
        here = self.asked(name, partition_of(self.pipeline, name, key), found, RETRY_S)
        body = await request.read() if request.method == "POST" else None
        return reply(msgspec.Raw(await self.here_or_there(request, request.rel_url, here, body)))

    async def asked(
        self, model: str, index: int, question: Callable[[Any], object], pause_s: float = 0
    ) -> bytes:
        """The answer of a partition on this worker, as JSON."""

        def encoded(model: Any) -> bytes | None:  # on the work thread: an answer may share state
            return None if (found := question(model)) is NOT_YET else msgspec.json.encode(found)

        while not (found := await self.worker.ask(model, index, encoded)):
            await asyncio.sleep(pause_s)
        return found

    async def here_or_there(
        self, request: web.Request, path: URL, here: Awaitable[bytes], body: bytes | None = None
    ) -> bytes:
        """What `here` gives or, if the state is elsewhere, its owner's reply to `path`."""
        forwarded = self.is_forwarded(request)
        try:
            return await asyncio.wait_for(here, PATIENCE_S)
        except TimeoutError:
            raise Problem(503, "The worker is busy, or is waiting for Kafka") from None
        except NotHere as moved:
            if not moved.url or forwarded:
                raise Problem(503, "No worker that can be reached holds this state now") from None
            return await self.fetch(moved.url, path, body)

    async def fetch(
        self, url: str, path: URL, body: bytes | None = None, timeout_s: float = PATIENCE_S + 1
    ) -> bytes:
        try:
            async with self._session.request(
                "GET" if body is None else "POST",
                URL(url.rstrip("/") + path.raw_path_qs, encoded=True),
                data=body,
                headers=self._headers,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(timeout_s),
            ) as response:
                content = await response.read()
            if response.status == 200 and response.content_type == "application/json":
                return content
            if response.status not in (401, 403):
                raise Problem(response.status, msgspec.json.decode(content, type=_Error).error)
        except aiohttp.ClientError, TimeoutError, msgspec.DecodeError:
            raise Unreachable(url, "does not answer") from None
        raise Unreachable(url, "has another `http_token`")


class _Error(msgspec.Struct):
    error: str
