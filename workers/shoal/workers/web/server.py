"""Serves a worker over HTTP."""

import asyncio
import errno
import logging
import signal
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from shoal.schemas.errors import UsageError
from shoal.workers import metrics
from shoal.workers.agents.worker import Worker

log = logging.getLogger("shoal")
_PORTS_TRIED = 32


async def work_and_serve(worker: Worker) -> None:
    """Runs a worker until it is signalled or stopped."""
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, worker.watchdog.stop)
    async with _serving(worker) as url:
        await worker.run(url)


@asynccontextmanager
async def _serving(worker: Worker) -> AsyncIterator[str]:
    """Yields the URL at which other workers reach this one."""

    async def scrape(_: web.Request) -> web.Response:
        body = generate_latest(metrics.REGISTRY)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def healthz(_: web.Request) -> web.Response:
        return web.Response(status=200 if worker.watchdog.alive else 503)

    async def readyz(_: web.Request) -> web.Response:
        return web.Response(status=200 if worker.ready else 503)

    app = web.Application()
    app.add_routes(
        [web.get("/metrics", scrape), web.get("/healthz", healthz), web.get("/readyz", readyz)]
    )
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
    await runner.setup()
    try:
        url = await _listen(runner, worker.pipeline.http)
        log.info("Serving %s", url)
        yield worker.pipeline.advertise or url
    finally:
        await runner.cleanup()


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
