"""`shoal demo`: the real worker on an embedded broker, with live sample feeds."""

import argparse
import math


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seconds", type=float, default=math.inf, help="stop this long after the first results"
    )
    parser.add_argument("--http", default="127.0.0.1:6066", help="where to serve the live page")


def run(args: argparse.Namespace) -> None:
    from shoal.workers.cli.demo.running import run_demo  # so that `feeds` loads without Faust

    run_demo(args.http, args.seconds)
