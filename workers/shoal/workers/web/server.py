"""Serves a worker over HTTP."""

import asyncio
import errno
import logging
import signal
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path

from aiohttp import ClientSession, web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from shoal.schemas.errors import UsageError
from shoal.workers import logs, metrics
from shoal.workers.web import access
from shoal.workers.web.clusters import ClusterRoutes
from shoal.workers.web.decisions import DecisionRoutes
from shoal.workers.web.entities import EntityRoutes
from shoal.workers.web.group import WorkerGroup
from shoal.workers.web.replies import errors_as_json
from shoal.workers.web.status import StatusRoutes, reports
from shoal.workers.worker import Worker

log = logging.getLogger("shoal")
_PAGE = Path(__file__).with_name("page")
_PORTS_TRIED = 32
_MAX_BODY_BYTES = 2**20


async def work_and_serve(worker: Worker) -> None:
    """Runs a worker until it is signalled or stopped."""
    logs.log_crashes()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, worker.watchdog.stop)
    async with _serving(worker) as status:
        await worker.run(status.url, status.say_leaving)


@asynccontextmanager
async def _serving(worker: Worker) -> AsyncIterator[StatusRoutes]:
    pipeline, figures = worker.pipeline, metrics.ModelFigures(partial(reports, worker))
    metrics.start_at_zero(pipeline)
    metrics.READY.set_function(lambda: worker.ready)
    async with AsyncExitStack() as stack:
        metrics.REGISTRY.register(figures)
        stack.callback(metrics.REGISTRY.unregister, figures)
        group = WorkerGroup(worker, await stack.enter_async_context(ClientSession()))
        status = StatusRoutes(group)
        stack.callback(asyncio.create_task(status.keep_counting()).cancel)

        runner = web.AppRunner(_application(group, status), access_log=None, shutdown_timeout=0.5)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        url = await _listen(runner, pipeline.http)
        closed = " (only metrics and probes: the live page needs `http_token` on this address)"
        log.info("Serving %s%s", url, closed if access.is_closed(pipeline) else "")
        status.url = pipeline.advertise or url
        yield status


def _application(group: WorkerGroup, status: StatusRoutes) -> web.Application:
    async def scrape(_: web.Request) -> web.Response:
        body = generate_latest(metrics.REGISTRY)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def healthz(_: web.Request) -> web.Response:
        return _verdict(group.worker.watchdog.alive, "the processing loop has stalled")

    async def readyz(_: web.Request) -> web.Response:
        return _verdict(group.worker.ready, "joining the group, or restoring state")

    async def index(_: web.Request) -> web.FileResponse:
        return web.FileResponse(_PAGE / "index.html")

    middlewares = [errors_as_json, access.guard(group.pipeline)]
    app = web.Application(middlewares=middlewares, client_max_size=_MAX_BODY_BYTES)
    app.on_response_prepare.append(access.add_headers)
    app.add_routes(map(web.get, access.OPEN_PATHS, (scrape, healthz, readyz), strict=True))
    app.add_routes([web.get("/", index), web.static("/page", _PAGE)])
    for part in (status, ClusterRoutes(group), EntityRoutes(group), DecisionRoutes(group)):
        app.add_routes(part.routes)
    return app


def _verdict(well: bool, otherwise: str) -> web.Response:
    return web.Response(status=200 if well else 503, text=f"{'ok' if well else otherwise}\n")


async def _listen(runner: web.AppRunner, address: str) -> str:
    """A second worker on one machine takes the next free port."""
    host, _, first = address.rpartition(":")
    for port in range(int(first), int(first) + _PORTS_TRIED):
        try:
            await web.TCPSite(runner, host.strip("[]"), port).start()
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise UsageError(f"http: cannot listen on {address}: {error.strerror}") from None
        else:
            name = socket.gethostname() if host in ("0.0.0.0", "[::]") else host
            return f"http://{name}:{runner.addresses[0][1]}"
    raise UsageError(f"http: {address} and the next {_PORTS_TRIED - 1} ports are in use")
