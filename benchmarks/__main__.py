"""Runs the benchmarks one after another. A whole run rewrites docs/benchmarks.md."""

import argparse
import os
import platform
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import psutil

BENCHMARKS = (
    "kafka",
    "kafka_features",
    "kafka_operations",
    "clusters",
    "clusters_paper",
    "entities",
    "entities_paper",
    "entities_scale",
    "formats",
    "commands",
)
PACKAGES = (
    "confluent-kafka",
    "faust-streaming",
    "numba",
    "quixstreams",
    "river",
    "scikit-learn",
    "splink",
)
PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"


def preface(with_data):
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    processor = next(
        (line.split(": ")[1] for line in lines if "model name" in line), platform.machine()
    )
    versions = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    return f"""# Benchmarks

This page is the output of `make bench{" DATA=FOLDER" if with_data else ""}`. `DATA` adds the public
sets to the generated ones, and `ONLY=NAME` prints one benchmark. Shoal runs with its defaults,
beside each peer in the same run. Rates are per CPU-second of the whole process.

Hardware: {os.cpu_count()} cores of {processor}, {psutil.virtual_memory().total / 2**30:.0f} GB.
Python {platform.python_version()}, {versions}; one Apache Kafka 4.1 broker on the same machine.
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with the public sets")
    parser.add_argument("only", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    args = parser.parse_args()
    options = ["--plots", "images", *(["--data", args.data.resolve()] if args.data else [])]
    environment = os.environ | {"PYTHONPATH": str(PAGE.parents[1])}
    sections = [preface(args.data)]
    for name in args.only or BENCHMARKS:
        command = [sys.executable, "-m", f"benchmarks.{name}", *options]
        done = subprocess.run(
            command, stdout=subprocess.PIPE, text=True, check=True, cwd=PAGE.parent, env=environment
        )
        sections.append(done.stdout.strip() + "\n")
        print(sections[-1], flush=True)
    if not args.only:
        PAGE.write_text("\n".join(sections))


if __name__ == "__main__":
    main()
