"""Runs the benchmarks one after another. Each rewrites its section of docs/benchmarks.md."""

import argparse
import os
import platform
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import psutil

BENCHMARKS = (
    "kafka",
    "kafka_features",
    "kafka_operations",
    "kafka_spreading",
    "kafka_questions",
    "kafka_bursts",
    "clusters",
    "clusters_questions",
    "clusters_paper",
    "entities",
    "entities_teaching",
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
LONG_RUNS = "long_runs"  # a section of runs too long for this, which is left as it is
PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"


def preface(with_data):
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    processor = next(
        (line.split(": ")[1] for line in lines if "model name" in line), platform.machine()
    )
    versions = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    return f"""# Benchmarks

This page is the output of `make bench{" DATA=FOLDER" if with_data else ""}`. `DATA` adds the public
sets to the generated ones, and `ONLY=NAME` runs one benchmark. Shoal runs with its defaults,
beside each peer in the same run. Rates are per CPU-second of the whole process.

Hardware: {os.cpu_count()} cores of {processor}, {psutil.virtual_memory().total / 2**30:.0f} GB.
Python {platform.python_version()}, {versions}; one Apache Kafka 4.4 broker on the same machine.
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with the public sets")
    parser.add_argument("only", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    args = parser.parse_args()
    options = ["--plots", "images", *(["--data", args.data.resolve()] if args.data else [])]
    environment = os.environ | {"PYTHONPATH": str(PAGE.parents[1])}
    _, *parts = re.split(r"<!-- (\w+) -->\n", PAGE.read_text() if PAGE.exists() else "")
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    for name in args.only or BENCHMARKS:
        command = [sys.executable, "-m", f"benchmarks.{name}", *options]
        sections[name] = subprocess.check_output(
            command, text=True, cwd=PAGE.parent, env=environment
        )
        print(sections[name], flush=True)
        done = (
            f"<!-- {one} -->\n{sections[one].strip()}\n"
            for one in (*BENCHMARKS, LONG_RUNS)
            if one in sections
        )
        PAGE.write_text("\n".join([preface(args.data), *done]))


if __name__ == "__main__":
    main()
