"""Entity resolution at the scale of the SCMR paper: rate, memory and quality in one process."""

import argparse
import re
import resource
import sys
import tempfile
import time
from itertools import islice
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


def run(count: int, folder: Path) -> str:
    """One row of the table. Only the resolver's calls are timed, with all its threads."""
    truth, found = np.zeros(count, np.int32), np.zeros(count, np.int32)
    stream, spent, spent_late, most_own = songs(count), 0.0, 0.0, 0.0
    with EntityResolver(unique_sources=SONG_SOURCES, folder=folder) as resolver:
        for first in range(0, count, BATCH):
            start, own = time.process_time(), time.thread_time()
            batch = list(islice(stream, BATCH))
            truth[first : first + len(batch)] = [record.truth for record in batch]
            rows = [(r.source, str(first + i), r.fields) for i, r in enumerate(batch)]
            start += time.thread_time() - own
            outputs = resolver.upsert_many(rows)
            spent += (took := time.process_time() - start)
            spent_late += took * (first >= 0.9 * count)
            most_own = max(most_own, own_gb())
            if first and first % 1_000_000 == 0:
                memory = f"{peak_gb():.2f} GB, {most_own:.2f} its own"
                print(f"{first:,} records, {spent:.0f} CPU-s, {memory}", file=sys.stderr)
            for output in outputs:
                if output.topic == "links":  # with no deletes, an id in use has its own number
                    found[int(output.value.id)] = int(INDEX.match(output.value.entity)[1])
        metrics = resolver.metrics()
    peak, disk_gb = peak_gb(), sum(path.stat().st_size for path in folder.rglob("*")) / 2**30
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
        "threads. Peak memory is the whole process, with the generator, the labels and the pages "
        "of its files. The system can take those pages back, so the rest is what it needs.\n"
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
