"""Labelled streams for the cluster benchmarks: generated ones, and the public sets."""

import csv
import gzip
from datetime import datetime
from typing import NamedTuple

import numpy as np

CREDITS = (
    "Public sets: KDD Cup 1999 (MIT Lincoln Labs; Stolfo et al.), Chameleon (Karypis et al.), "
    "Aggregation (Gionis et al.) and Chainlink (Ultsch) as collected and labelled by Gagolewski, "
    "RBF3 (CIG, UFSCar) and Pendigits (Alpaydin, Alimoglu). Nothing is fitted on these sets, but "
    "the generators were widened with them in view."
)


class Stream(NamedTuple):
    points: np.ndarray
    truth: np.ndarray
    window: int


def shuffled(points, truth):
    """A static set as a stream: three shuffled passes, one window each."""
    rng, window = np.random.default_rng(0), len(points) // 10 * 10
    order = np.concatenate([rng.permutation(len(points))[:window] for _ in range(3)])
    return Stream(np.ascontiguousarray(points[order], float), truth[order], window)


def of_parts(parts, noise=0):
    points = np.concatenate(parts)
    scatter = np.random.default_rng(1).uniform(
        points.min(0), points.max(0), (noise, points.shape[1])
    )
    truth = np.repeat([*range(len(parts)), -1], [*map(len, parts), noise])
    return shuffled(np.concatenate([points, scatter]), truth)


def hotspots(n, d=2):
    """Eight blobs and 5% noise, for timing."""
    rng = np.random.default_rng(0)
    points = rng.uniform(0, 100, (8, d))[rng.integers(8, size=n)] + rng.normal(size=(n, d)) * 2
    points[::20] = rng.uniform(0, 100, points[::20].shape)
    return points


def generated():
    rng = np.random.default_rng(2027)

    def blob(centre, spread, n):
        return centre + rng.normal(size=(n, len(centre))) * spread

    def arm(turn, n):
        t = np.sqrt(rng.uniform(0.05, 1, n)) * 8
        return np.c_[t * np.cos(t + turn), t * np.sin(t + turn)] + rng.normal(size=(n, 2)) * 0.2

    places = [np.array([x, y]) + rng.uniform(-0.2, 0.2, 2) for x in range(20) for y in range(10)]
    unlike = [blob([0, 0], 0.1, 2000), blob([1.2, 0], 0.1, 2000), blob([10, 5], 2, 2000)]
    return {
        "Spirals in noise": of_parts([arm(0, 3000), arm(np.pi, 3000)], 300),
        "Unlike densities": of_parts(unlike),
        "200 clusters": of_parts([blob(place, 0.08, 50) for place in places]),
        "Mixed units": of_parts([blob(c, 1, 2000) * [1e-3, 1e4] for c in ([0, 0], [9, 0], [4, 9])]),
        "50 dimensions": of_parts([blob(c, 1, 600) for c in rng.uniform(0, 8, (6, 50))], 300),
    }


def kdd99(folder):
    path = folder / "clusters/kddcup.data_10_percent.gz"
    continuous = [i for i in range(41) if i not in (1, 2, 3, 6, 11, 20, 21)]
    names = np.loadtxt(path, delimiter=",", usecols=41, dtype=str)
    points = np.loadtxt(path, delimiter=",", usecols=continuous)
    return Stream(points, np.unique(names, return_inverse=True)[1], 10_000)


def labelled(path):
    truth = path.with_name(path.name.replace(".data.", ".labels0."))
    return shuffled(np.loadtxt(path, ndmin=2), np.loadtxt(truth))


def battery(folder):
    paths = sorted(folder.glob("clusters/battery/*.data.gz"))
    return {path.name.removesuffix(".data.gz"): labelled(path) for path in paths}


def anomalies(folder):
    """Up to 10,000 shuffled rows of each table."""
    for path in sorted(folder.glob("outliers/*.npz")):
        table = np.load(path)
        order = np.random.default_rng(0).permutation(len(table["y"]))[:10_000]
        window = min(2000, len(order) // 30 * 10)
        yield (
            path.stem.partition("_")[2],
            Stream(table["X"][order].astype(float), table["y"][order] > 0, window),
        )


def pickups(folder):
    """Those of the first twelve days, in order of time."""

    def when(row):
        written = row["Date/Time"]
        return datetime.strptime(
            written, "%m-%d-%y %H:%M" if "-" in written else "%m/%d/%Y %H:%M:%S"
        )

    with gzip.open(folder / "clusters/uber-raw-data-apr14.csv.gz", "rt") as file:
        rows = sorted((row for row in csv.DictReader(file) if when(row).day < 13), key=when)
    return np.array([[row["Lat"], row["Lon"]] for row in rows], float)


def public(folder):
    def shapes(name):
        return labelled(folder / f"clusters/{name}.data.gz")

    drift = np.genfromtxt(
        folder / "clusters/RBF3_40000.csv", delimiter=",", skip_header=1, filling_values=-1
    )
    digits = np.loadtxt(folder / "clusters/pendigits.tra", delimiter=",", skiprows=1)
    return {
        "Chameleon t4": shapes("chameleon_t4_8k"),
        "Chameleon t7": shapes("chameleon_t7_10k"),
        "Aggregation": shapes("aggregation"),
        "Chainlink": shapes("chainlink"),
        "RBF3, drifting": Stream(np.ascontiguousarray(drift[:, :-1]), drift[:, -1], 1000),
        "Pendigits": shuffled(digits[:, :-1], digits[:, -1]),
        "KDD-99": kdd99(folder),
    }


def in_unit_box(points):
    return (points - points.min(0)) / np.where(np.ptp(points, 0) > 0, np.ptp(points, 0), 1)


def mixed_windows(stream):
    """The windows after the first in which no class holds 90%, so that one cluster does badly."""
    ends = range(2 * stream.window, len(stream.points) + 1, stream.window)
    spans = (slice(end - stream.window, end) for end in ends)
    most = 0.9 * stream.window
    return [s for s in spans if np.unique(stream.truth[s], return_counts=True)[1].max() < most]
