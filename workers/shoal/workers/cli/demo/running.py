"""Runs the worker beside its feeds, and shows what it publishes."""

import asyncio
import itertools
import logging
import math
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
from shoal.workers.cli.demo.compiling import wait_for_kernels
from shoal.workers.cli.demo.embedded import EmbeddedTopics, start_broker
from shoal.workers.cli.demo.feeds import FIRST_LISTINGS, TICK_S, Feeds, Messages
from shoal.workers.cli.demo.results import Results
from shoal.workers.kafka.broker import Broker
from shoal.workers.web.server import work_and_serve
from shoal.workers.worker import Worker

log = logging.getLogger("shoal")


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
    feeds = Feeds()

    def send(messages: Messages) -> None:
        for topic, value, key in messages:
            producer.produce(topic, value, key, partition=random.randrange(4))
        producer.poll(0)

    try:
        with closing(Results(Broker(worker.pipeline))) as results:
            # The broker keeps little, so the feeds wait until the kernels have compiled.
            wait_for_kernels(lambda: not (worker.watchdog.stopping or worker.ready))
            send(feeds.past(time.time()))
            stop_at = math.inf
            with Live(results, auto_refresh=False, transient=True) as live:
                for tick in itertools.count():
                    if worker.watchdog.stopping or time.monotonic() > stop_at:
                        break
                    send(feeds.tick(time.time()))
                    results.read(TICK_S)
                    if (
                        stop_at == math.inf
                        and results.snapshots
                        and results.records >= FIRST_LISTINGS
                    ):
                        stop_at = time.monotonic() + seconds
                    if tick % 5 == 0:
                        live.refresh()
            rich.print(results)
    finally:
        worker.watchdog.stop()
