"""Entity resolution at the scale of the SCMR paper: rate, memory and quality in one process."""

import argparse
import re
import resource
import sys
import tempfile
import time
from itertools import batched
from multiprocessing import Pipe, get_context
from pathlib import Path

import numpy as np

from shoal.engine import EntityResolver
from training.generated_records import SONG_SOURCES, songs

PAPER_RECORDS = 12_760_000
BATCH = 2000
BASELINE = 100_000
INDEX = re.compile(r"e(\d+)")


def pairs(labels):
    counts = np.unique(labels, return_counts=True)[1]
    return int((counts * (counts - 1) // 2).sum())


def peak_gb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def own_gb() -> float:
    """Without the pages of files, which the system takes back when it needs them."""
    return int(Path("/proc/self/status").read_text().split("RssAnon:")[1].split()[0]) / 2**20


def feed(count: int, pipe) -> None:
    for batch in batched(songs(count), BATCH, strict=False):
        pipe.send(batch)


def resolve(count: int, folder: Path, truths, links):
    """Returns the CPU time in all and in the last tenth, the most memory of its own, and the
    metrics. The generator and the labels stay outside the process, so as not to be measured."""
    ours, theirs = Pipe(duplex=False)
    get_context("spawn").Process(target=feed, args=(count, theirs), daemon=True).start()
    spent = spent_late = most_own = 0.0
    with EntityResolver(unique_sources=SONG_SOURCES, folder=folder) as resolver:
        for first in range(0, count, BATCH):
            start, own = time.process_time(), time.thread_time()
            batch = ours.recv()
            rows = [(r.source, str(first + i), r.fields) for i, r in enumerate(batch)]
            start += time.thread_time() - own
            outputs = resolver.upsert_many(rows)
            spent += (took := time.process_time() - start)
            spent_late += took * (first >= 0.9 * count)
            most_own = max(most_own, own_gb())
            if first and first % 1_000_000 == 0:
                memory = f"{peak_gb():.2f} GB, {most_own:.2f} its own"
                print(f"{first:,} records, {spent:.0f} CPU-s, {memory}", file=sys.stderr)
            truths.write(np.array([record.truth for record in batch], np.int32))
            # With no deletes, an id in use has its own number.
            moved = (output.value for output in outputs if output.topic == "links")
            links.write(np.array([(m.id, INDEX.match(m.entity)[1]) for m in moved], np.int32))
        return spent, spent_late, most_own, resolver.metrics()


def run(count: int, folder: Path) -> str:
    """One row of the table. Only the resolver's calls are timed, with all its threads."""
    with (folder / "truths").open("wb") as truths, (folder / "links").open("wb") as links:
        spent, spent_late, most_own, metrics = resolve(count, folder / "state", truths, links)
    peak, disk_gb = peak_gb(), sum(path.stat().st_size for path in folder.glob("state/**")) / 2**30
    truth, found = np.fromfile(truths.name, np.int32), np.zeros(count, np.int32)
    ids, entities = np.fromfile(links.name, np.int32).reshape(-1, 2).T
    found[ids] = entities
    both, ours, theirs = pairs(truth.astype(np.int64) << 32 | found), pairs(found), pairs(truth)
    return (
        f"| {count:,} | {count / spent:,.0f} | {count / 10 / spent_late:,.0f} | {peak:.2f} "
        f"| {most_own:.2f} | {disk_gb:.2f} | {metrics.records_in_memory:,} "
        f"| {2 * both / (ours + theirs):.4f} "
        f"| {both / ours:.4f} | {both / theirs:.4f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000, help=f"paper: {PAPER_RECORDS}")
    parser.add_argument("--data", type=Path, help="not used")
    parser.add_argument("--plots", type=Path, help="not used")
    records = parser.parse_args().records
    warm = EntityResolver(unique_sources=SONG_SOURCES, window=100)
    warm.upsert_many((r.source, str(i), r.fields) for i, r in enumerate(songs(1000)))
    print("### At scale\n")
    print(
        "Generated songs in six unique sources, each with its own fields and formats, go through "
        "one `EntityResolver` with a folder and the default window. A twin arrives between one "
        "record and the whole stream later, evenly in the logarithm. CPU time includes RocksDB's "
        "threads. Peak memory is the whole process, with the pages of its files. The generator "
        "runs in another. The system can take the pages back, so the rest is what it needs.\n"
    )
    print(
        "| Records | Records per CPU-second | In the last tenth | Peak memory, GB | Without files "
        "| Disk, GB | Records in the window | Pairwise F1 | Precision | Recall |"
    )
    print("|--:" * 10 + "|")
    for count in sorted({min(BASELINE, records), records}):
        with tempfile.TemporaryDirectory() as folder:
            print(run(count, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
