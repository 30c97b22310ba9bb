"""`shoal run`: the worker."""

import argparse
import asyncio
import gc
import logging
import signal
import sys
from pathlib import Path

from shoal.schemas.loading import load_pipeline
from shoal.workers.kafka.settings import client_settings

log = logging.getLogger("shoal")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pipeline", type=Path, help="the pipeline file")


def run(args: argparse.Namespace) -> int:
    # Until the worker listens for it, there is nothing to commit.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    # Imports and batches make many objects with no cycles, which the default collects too often.
    gc.set_threshold(100_000, 20, 100)
    pipeline = load_pipeline(args.pipeline)
    client_settings(pipeline.kafka)
    from shoal.engine.stores import DiskFault
    from shoal.workers.web.server import work_and_serve
    from shoal.workers.worker import Worker  # a bad pipeline is refused before Faust loads

    try:
        asyncio.run(work_and_serve(Worker(pipeline)))
    except DiskFault as fault:
        log.error("Cannot write under state_dir. The store is kept, and nothing is lost: %s", fault)
        return 1
    return 0
