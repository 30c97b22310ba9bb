"""How long a service waits for a worker's answer, while records come."""

import argparse
import json
import random
import statistics
import threading
import time
from contextlib import contextmanager
from itertools import islice

from benchmarks.kafka import SHOPS, songs
from benchmarks.kafka_rig import rigs
from benchmarks.kafka_spreading import start, work_off
from benchmarks.report import table
from tests.tools import request

STORED, ASKED = 20_000, 200
RATES = 0, 5, 100  # records a second


@contextmanager
def fed(rig, messages, rate):
    def feed():
        while rate and not done.wait(1 / rate):
            source, key, value = next(messages)
            rig.send(source, [value], [key], flush=False)

    done, thread = threading.Event(), threading.Thread(target=feed)
    thread.start()
    yield
    done.set()
    thread.join()


def waits(worker, requests):
    """Pauses are random, so that questions do not fall in step with commits."""
    rng, took_ms = random.Random(0), []
    for path, body in requests:
        time.sleep(rng.uniform(0, 0.1))
        started = time.perf_counter()
        assert request(worker.url, f"/api/models/m/{path}", body).status == 200
        took_ms.append(1000 * (time.perf_counter() - started))
    return f"{statistics.median(took_ms):.1f} ({statistics.quantiles(took_ms, n=100)[94]:.0f})"


def measure(rig, name, count, model):
    messages, workers = songs(), start(rig, count, SHOPS, model)
    stored = list(islice(messages, STORED))
    work_off(rig, workers, stored, STORED)
    time.sleep(10)  # for the last fit
    asked = random.Random(0).sample(stored, ASKED)
    lookups = [(f"records/{source}/{key}", None) for source, key, _ in asked]
    matches = [("matches", json.loads(value)) for *_, value in asked]
    for rate in RATES:
        with fed(rig, messages, rate):
            yield name, rate, waits(workers[0], lookups), waits(workers[0], matches)


def main():
    argparse.ArgumentParser(description=__doc__).parse_known_args()
    rows = []
    with rigs() as new_rig:
        for case in (("One worker", 1, {}), ("Two workers, with a scope", 2, {"scope": "year"})):
            with new_rig() as rig:
                rows += measure(rig, *case)
    table(
        "Questions",
        f"Milliseconds in the median, and at the 95th percentile, of {ASKED} requests to a model "
        f"of {STORED:,} songs. Each opens a connection of its own.",
        ["Model on", "Records a second", "A record's entity", "`POST /matches`"],
        rows,
    )


if __name__ == "__main__":
    main()
