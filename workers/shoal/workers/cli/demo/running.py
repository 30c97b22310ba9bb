"""Runs the worker beside its feeds, and shows what it publishes."""

import asyncio
import itertools
import logging
import random
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import rich
from confluent_kafka import Producer
from msgspec.structs import replace
from rich.live import Live

from shoal.schemas.loading import load_pipeline
from shoal.workers.cli.demo import feeds
from shoal.workers.cli.demo.embedded import EmbeddedTopics, start_broker
from shoal.workers.cli.demo.results import Results
from shoal.workers.kafka.broker import Broker
from shoal.workers.web.server import work_and_serve
from shoal.workers.worker import Worker

log = logging.getLogger("shoal")
_TICK_S = 0.1
_RIDES_A_TICK = 150
_LISTINGS_A_TICK = 5


def run_demo(http: str, seconds: float) -> None:
    producer, address = start_broker()
    with tempfile.TemporaryDirectory(prefix="shoal-demo-") as folder:
        pipeline = replace(
            load_pipeline(Path(__file__).with_name("pipeline.yaml")),
            kafka={"bootstrap.servers": address},
            state_dir=folder,
            http=http,
        )
        worker = Worker(pipeline, partial(EmbeddedTopics, host=producer))

        async def both() -> None:
            shown = asyncio.to_thread(_feed_and_show, worker, producer, seconds)
            await asyncio.gather(work_and_serve(worker), shown)

        asyncio.run(both())


def _feed_and_show(worker: Worker, producer: Producer, seconds: float) -> None:
    rng, listings = random.Random(0), feeds.catalogue()

    def feed(time_s: float) -> None:
        for _ in range(_RIDES_A_TICK):
            producer.produce("rides", feeds.ride(rng, time_s), partition=rng.randrange(4))
        for listing in itertools.islice(listings, _LISTINGS_A_TICK):
            producer.produce(listing.source, listing.value, listing.id)
        producer.poll(0)

    try:
        with closing(Results(Broker(worker.pipeline))) as results:
            # The broker keeps little, so the live feeds wait until the kernels have compiled.
            for ticks_ago in range(60, 0, -1):
                feed(time.time() - ticks_ago * _TICK_S)
            while not (worker.watchdog.stopping or (results.snapshots and results.entities)):
                results.read(_TICK_S)
            stop_at = time.monotonic() + seconds
            with Live(results, auto_refresh=False, transient=True) as live:
                for tick in itertools.count():
                    if worker.watchdog.stopping or time.monotonic() > stop_at:
                        break
                    feed(time.time())
                    results.read(_TICK_S)
                    if tick % 5 == 0:
                        live.refresh()
            rich.print(results)
    finally:
        worker.watchdog.stop()
