"""The experiments of the CDS-Tree paper, repeated."""

import argparse
import time
from pathlib import Path

import numba
import numpy as np
from matplotlib.figure import Figure

from benchmarks import clusters_data as data
from benchmarks.report import table
from shoal.engine import StreamClusterer

THRESHOLD = 0.0005
BUDGET_KB = 1300


@numba.njit
def cell_list(intervals, least):
    """The paper's baseline: non-empty cells in a list, searched from its start for every point and
    every neighbour. Returns the numbers of cells and of clusters."""
    n, d = intervals.shape
    cells, counts, size = np.empty((n, d), np.int64), np.zeros(n, np.int64), 0
    for i in range(n):
        found = size
        for cell in range(size):
            j = 0
            while j < d and cells[cell, j] == intervals[i, j]:
                j += 1
            if j == d:
                found = cell
                break
        cells[found], size = intervals[i], max(size, found + 1)
        counts[found] += 1
    waiting, clusters = counts[:size] >= least, 0
    for start in range(size):
        stack = [start]
        if not waiting[start]:
            continue
        waiting[start], clusters = False, clusters + 1
        while stack:
            here = stack.pop()
            for cell in range(size):
                steps = j = 0
                while waiting[cell] and j < d and steps <= 1:
                    steps, j = steps + abs(cells[cell, j] - cells[here, j]), j + 1
                if steps == 1:
                    waiting[cell] = False
                    stack.append(cell)
    return size, clusters


def race(points, cell_size):
    """Cells, and the CPU-milliseconds of the tree and of the list, which must agree."""
    began = time.process_time()
    model = StreamClusterer(len(points), 1, cell_size=cell_size, threshold=THRESHOLD, memory="1GB")
    tree = model.partial_fit(points).tree
    between = time.process_time()
    listed = cell_list(
        np.floor(points / cell_size).astype(np.int64), round(THRESHOLD * len(points))
    )
    ended = time.process_time()
    snapshot = model.snapshot
    assert listed == (len(tree.cells), len(snapshot.clusters) + snapshot.omitted_clusters)
    return len(tree.cells), (between - began) * 1000, (ended - between) * 1000


def features(folder, n, d):
    """Image features, drawn with jitter up to the size of the window; or else generated blobs."""
    if folder is None:
        return data.in_unit_box(data.hotspots(n, d))
    rng = np.random.default_rng(0)
    rows = np.loadtxt(folder / "clusters/mfeat-fou.csv", delimiter=",", skiprows=1)[:, :d]
    return data.in_unit_box(rows)[rng.integers(len(rows), size=n)] + rng.normal(0, 0.01, (n, d))


def against_the_list(folder, left, right):
    race(features(folder, 2000, 3), 0.1)
    windows = [(n, 3, 0.02) for n in range(20_000, 100_001, 20_000)]
    sizes = (2, 0.02), (4, 0.05), (6, 0.1), (8, 0.1), (12, 0.2), (16, 0.2)
    dimensions = [(60_000, d, size) for d, size in sizes]
    rows = []
    for axes, cases, varied, name in (
        (left, windows, 0, "window"),
        (right, dimensions, 1, "dimensions"),
    ):
        results = [race(features(folder, n, d), size) for n, d, size in cases]
        for (n, d, size), (cells, tree, listed) in zip(cases, results, strict=True):
            rows.append(
                [
                    f"{n:,}",
                    d,
                    size,
                    f"{cells:,}",
                    f"{tree:,.0f}",
                    f"{listed:,.0f}",
                    f"{listed / tree:.1f}×",
                ]
            )
        for column, label in ((1, "CDS-Tree"), (2, "Cell list")):
            axes.plot(
                [case[varied] for case in cases], [r[column] for r in results], "o-", label=label
            )
        axes.set(title=f"Time by {name}", xlabel=name, ylabel="CPU-ms", yscale="log")
        axes.legend(frameon=False)
    source = (
        "Fourier coefficients of digit images (Duin), resampled with jitter" if folder else "blobs"
    )
    table(
        "The CDS-Tree paper: against a cell list",
        f"One window of {source}, under the paper's rule with a threshold of {THRESHOLD}. Both are "
        "compiled and find the same cells and number of clusters, counting and clustering the "
        "window once. The paper reports 6× in 3 dimensions and 70× above 8.",
        ["Window", "Dimensions", "Cell size", "Cells", "Tree, CPU-ms", "List, CPU-ms", "Lead"],
        rows,
    )


def purity(found, truth):
    """The paper's accuracy: the share of points in their cluster's commonest class."""
    return sum(np.bincount(truth[found == id]).max() for id in np.unique(found)) / len(truth)


def accuracy(folder, axes):
    stream = data.kdd99(folder)
    scaled, window = data.in_unit_box(stream.points) * (1 - 1e-9), stream.window
    runs = {
        "Paper's rule, cell 0.25, threshold 0.02": (scaled, {"cell_size": 0.25, "threshold": 0.02}),
        "Paper's rule, cell 0.5, threshold 0.02": (scaled, {"cell_size": 0.5, "threshold": 0.02}),
        "Defaults, on raw values": (stream.points, {}),
        "One cluster for all points": (scaled, None),
    }
    ends, rows = np.arange(window, len(scaled) + 1, window), []
    for name, (points, options) in runs.items():
        model, shares = StreamClusterer(window, **options or {}), []
        for end in ends:
            latest = points[end - window : end]
            found = (
                np.zeros(window) if options is None else model.partial_fit(latest).predict(latest)
            )
            shares.append(purity(found, stream.truth[end - window : end]))
        above = f"{sum(share > 0.92 for share in shares)} of {len(ends)}"
        rows.append([name, f"{np.mean(shares):.1%}", f"{min(shares):.1%}", above])
        axes.plot(
            ends, shares, label=name, **({"color": "grey", "ls": ":"} if options is None else {})
        )
    axes.set(title="Accuracy on KDD-99", xlabel="points", ylabel="accuracy")
    axes.legend(frameon=False, fontsize=8)
    table(
        "The CDS-Tree paper: accuracy on KDD-99",
        "The share of points in their cluster's commonest class, with noise as one cluster, on "
        "windows of 10,000. The paper reports above 92%. Data: MIT Lincoln Labs; Stolfo et al.",
        ["Clustering", "Mean", "Worst window", "Windows above 92%"],
        rows,
    )


def drift(upper, lower):
    rng, spreads, trace = np.random.default_rng(0), (0.002, 0.02, 0.2, 0.01, 0.002), []
    model = StreamClusterer(20_000, cell_size=0.001, threshold=THRESHOLD, memory=f"{BUDGET_KB}KB")
    for spread in spreads:
        centres = rng.random((5, 2))
        for _ in range(200):
            model.partial_fit(centres[rng.integers(5, size=500)] + rng.normal(0, spread, (500, 2)))
            size = 0.001 * 2.0 ** model.tree.levels[0] if model.tree else 0.001
            trace.append((size, model.memory_bytes / 1024))
    sizes, kilobytes = np.array(trace).T
    points = np.arange(1, len(trace) + 1) * 500
    upper.step(points, sizes)
    upper.set(
        title="Granularity on a drifting stream", xlabel="points", ylabel="cell size", yscale="log"
    )
    lower.plot(points, kilobytes)
    lower.axhline(BUDGET_KB, color="grey", ls=":")
    lower.set(title="Memory, under its budget", xlabel="points", ylabel="KB", ylim=0)
    phases = zip(spreads, sizes.reshape(5, -1), kilobytes.reshape(5, -1), strict=True)
    table(
        "The CDS-Tree paper: granularity and memory",
        f"Five blobs change their spread every 100,000 points. The budget is {BUDGET_KB:,} KB, "
        "partly held back for scratch arrays. The finest cell is 0.001 and the window 20,000.",
        ["Spread", "Cell size at the end", "Most memory, KB"],
        [[spread, f"{size[-1]:g}", f"{used.max():,.0f}"] for spread, size, used in phases],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with the public sets")
    parser.add_argument("--plots", type=Path, help="a folder for the picture")
    args = parser.parse_args()
    figure = Figure(figsize=(11, 10 if args.data else 7), dpi=110, layout="constrained")
    axes = figure.subplot_mosaic("ab;cd;ee" if args.data else "ab;cd")
    against_the_list(args.data, axes["a"], axes["b"])
    if args.data:
        accuracy(args.data, axes["e"])
    drift(axes["c"], axes["d"])
    if args.plots:
        for each in axes.values():
            each.spines[["top", "right"]].set_visible(False)
        args.plots.mkdir(parents=True, exist_ok=True)
        figure.savefig(args.plots / "clusters_paper.png")
        print(f"![The paper's experiments]({args.plots / 'clusters_paper.png'})")


if __name__ == "__main__":
    main()
