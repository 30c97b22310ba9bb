"""The peers on Kafka, each run as a process: python -m benchmarks.kafka_peers PEER ADDRESS TOPIC N

Each prints the CPU seconds that its whole process spent from its first message to its last.
"""

import os
import sys
import tempfile
import time
import uuid


class Stopwatch:
    def __init__(self, count):
        self._count, self._seen, self._started = count, 0, None

    def add(self, messages=1):
        self._started = self._started or time.process_time()
        self._seen += messages
        if self._seen >= self._count:
            print(time.process_time() - self._started, flush=True)
            os._exit(0)


def cell(ride):
    return f"{int(ride['x'])},{int(ride['y'])}"


def bare(address, topic, watch):
    """The limit: fetch and decode, with no state, output or commit."""
    import gc

    import msgspec
    from confluent_kafka import Consumer

    class Ride(msgspec.Struct, gc=False):
        x: float
        y: float

    gc.disable()
    decode = msgspec.json.Decoder(Ride).decode
    settings = {"group.id": uuid.uuid4().hex, "auto.offset.reset": "earliest"}
    quick = {
        "fetch.queue.backoff.ms": 10,
        "enable.auto.commit": False,
        "enable.auto.offset.store": False,
    }
    consumer = Consumer({"bootstrap.servers": address} | settings | quick)
    consumer.subscribe([topic])
    while True:
        if rides := [decode(message.value()) for message in consumer.consume(10_000, 0.1)]:
            watch.add(len(rides))


def faust(address, topic, watch):
    """A plain agent: one event a message, counted in a dictionary, at least once."""
    import asyncio
    from collections import Counter

    import faust

    async def run():
        app = faust.App(
            uuid.uuid4().hex,
            broker=f"kafka://{address}",
            web_enabled=False,
            datadir=tempfile.mkdtemp(),
            consumer_auto_offset_reset="earliest",
        )
        counts = Counter()

        @app.agent(app.topic(topic))
        async def count(rides):
            async for ride in rides:
                counts[cell(ride)] += 1
                watch.add()

        await app.start()
        await asyncio.Event().wait()

    asyncio.run(run())


def quix(address, topic, watch):
    """A stateful grid count, exactly once, with no repartition."""
    from quixstreams import Application

    def count(ride, state):
        key = cell(ride)
        state.set(key, state.get(key, 0) + 1)
        watch.add()

    app = Application(
        address,
        consumer_group=uuid.uuid4().hex,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        state_dir=tempfile.mkdtemp(),
        consumer_extra_config={"fetch.queue.backoff.ms": 10},
        loglevel="ERROR",
    )
    app.dataframe(app.topic(topic)).update(count, stateful=True)
    app.run()


if __name__ == "__main__":
    peer, address, topic, count = sys.argv[1:]
    {"bare": bare, "faust": faust, "quix": quix}[peer](address, topic, Stopwatch(int(count)))
