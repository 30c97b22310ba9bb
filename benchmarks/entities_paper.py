"""The SCMR paper's experiment: ten windows of six sources, beside a Bloom filter."""

import argparse
import hashlib
import math
import time
from collections import Counter
from itertools import islice
from pathlib import Path

from benchmarks.report import table
from shoal.engine import EntityResolver
from training.generated_records import SONG_SOURCES, songs

WINDOWS, WINDOW, BATCH = 10, 50_000, 2000


class BloomFilter:
    def __init__(self, capacity, error=0.001):
        self.size = math.ceil(-capacity * math.log(error) / math.log(2) ** 2)
        self.bits, self.hashes = bytearray(self.size // 8 + 1), round(-math.log2(error))

    def add(self, key):
        """Returns whether the key seems to have been added before."""
        first, step = divmod(int.from_bytes(hashlib.blake2b(key, digest_size=16).digest()), 2**64)
        seen = True
        for i in range(self.hashes):
            byte, bit = divmod((first + i * step) % self.size, 8)
            seen &= bool(self.bits[byte] >> bit & 1)
            self.bits[byte] |= 1 << bit
        return seen


def exact_key(fields):
    """Title and artist, which the sources that have them put first, in lower case."""
    return "|".join(str(value).lower() for value in islice(fields.values(), 2)).encode()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="not used")
    parser.add_argument("--plots", type=Path, help="not used")
    parser.parse_args()
    warm = EntityResolver(SONG_SOURCES, window=100)
    warm.upsert_many((r.source, str(i), r.fields) for i, r in enumerate(songs(1000)))
    resolver, bloom = EntityResolver(SONG_SOURCES, window=WINDOW), BloomFilter(WINDOWS * WINDOW)
    stream, rows = songs(WINDOWS * WINDOW), []
    true_sizes, sizes, repeated_keys = Counter(), {}, set()
    for window in range(WINDOWS):
        records = list(islice(stream, WINDOW))
        true_sizes.update(record.truth for record in records)
        upserts = [(r.source, f"{window}-{i}", r.fields) for i, r in enumerate(records)]
        ours = 0.0
        for first in range(0, WINDOW, BATCH):
            start = time.process_time()
            outputs = resolver.upsert_many(upserts[first : first + BATCH])
            ours += time.process_time() - start
            sizes |= {
                o.key: o.value.size if o.value else 0 for o in outputs if o.topic == "entities"
            }
        start = time.process_time()
        repeated_keys.update(key for r in records if bloom.add(key := exact_key(r.fields)))
        theirs, metrics = time.process_time() - start, resolver.metrics()
        counts = (sum(size > 1 for size in found.values()) for found in (true_sizes, sizes))
        rows.append(
            (
                window + 1,
                *(f"{count:,}" for count in (*counts, len(repeated_keys))),
                f"{metrics.purity:.3f}",
                f"{ours:.2f} / {theirs:.2f}",
                f"{metrics.state_bytes / 2**20:.0f} / {len(bloom.bits) / 2**20:.1f}",
            )
        )
    table(
        "The SCMR paper's experiment",
        f"{WINDOWS} windows of {WINDOW:,} generated songs from six sources; the paper's records "
        "are not public. A micro-cluster has two records or more, counted from the start. A Bloom "
        "filter finds exact repeats of the first two fields in lower case, so its purity (Equation "
        "8) is 1 on those fields by construction. Shoal's memory is its arrays, without the store.",
        (
            "Window",
            "True micro-clusters",
            "Shoal finds",
            "Bloom filter finds",
            "Shoal's purity",
            "CPU-s, Shoal / Bloom",
            "MB, Shoal / Bloom",
        ),
        rows,
    )


if __name__ == "__main__":
    main()
