"""The quality and speed of the clusters, beside River, scikit-learn and a NumPy recount."""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from river.cluster import DBSTREAM
from sklearn.cluster import DBSCAN, HDBSCAN
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from benchmarks import clusters_data as data
from benchmarks.report import table
from shoal.engine import StreamClusterer

PEER_WINDOWS = 3
PEER_SECONDS = 2


def shoal_scores(stream, spans):
    model, fed, scores = StreamClusterer(stream.window), 0, []
    for span in spans:
        model.partial_fit(stream.points[fed : span.stop])
        scores.append(adjusted_rand_score(stream.truth[span], model.predict(stream.points[span])))
        fed = span.stop
    return scores


def on_distinct(model, points):
    """DBSCAN's labels, with repeated rows given as weights so that they cost nothing."""
    rows, inverse, counts = np.unique(points, axis=0, return_inverse=True, return_counts=True)
    return model.fit_predict(rows, sample_weight=counts)[inverse]


def tuned_dbscan(windows):
    """The best mean over radii around the distances to the tenth neighbour, and two core sizes."""
    rows = np.unique(windows[0][0], axis=0)
    distances = NearestNeighbors(n_neighbors=10).fit(rows).kneighbors(rows[::5])[0][:, -1]
    radii = np.geomspace(np.median(distances), 1.5 * np.quantile(distances, 0.97), 7)
    models = [DBSCAN(radius, min_samples=least) for radius in radii for least in (5, 15)]
    return max(
        np.mean([adjusted_rand_score(y, on_distinct(m, x)) for x, y in windows]) for m in models
    )


def tuned_dbstream(points, truth):
    """The best of three radii, learning up to 3,000 points of a window and labelling 300."""
    every = max(len(points) // 3000, 1)
    rows = [dict(enumerate(row)) for row in points[::every].tolist()]
    step, scores = len(rows) // 300, []
    for radius in np.array([0.04, 0.07, 0.12]) * points.shape[1] ** 0.5:
        model = DBSTREAM(
            clustering_threshold=radius, fading_factor=1 / len(rows), cleanup_interval=500
        )
        for row in rows:
            model.learn_one(row)
        found = [model.predict_one(row) for row in rows[::step]]
        scores.append(adjusted_rand_score(truth[::every][::step], found))
    return max(scores)


def quality(streams, credits):
    rows = []
    for name, stream in streams.items():
        spans, scaled = data.mixed_windows(stream), data.in_unit_box(stream.points)
        scores = shoal_scores(stream, spans)
        # The passes of a static set are the same points, so one serves.
        count = PEER_WINDOWS if len(spans) > 2 else 1
        chosen = np.linspace(0, len(spans) - 1, count).astype(int)
        windows = [(scaled[spans[i]], stream.truth[spans[i]]) for i in chosen]
        figures = (
            np.mean(scores),
            np.mean([scores[i] for i in chosen]),
            tuned_dbscan(windows),
            np.mean(
                [adjusted_rand_score(y, HDBSCAN(copy=True).fit_predict(x)) for x, y in windows]
            ),
            np.mean([tuned_dbstream(*window) for window in windows]),
        )
        rows.append([name, stream.points.shape[1], *(f"{figure:.3f}" for figure in figures)])
    table(
        "Clusters: quality",
        "Adjusted Rand index, with noise as one label, over the whole windows after the first in "
        "which no class holds 90%. Shoal gets raw values and only the window. The peers get values "
        f"scaled to [0, 1], on up to {PEER_WINDOWS} of those windows. DBSCAN (14 settings) and "
        "River's DBSTREAM (3 radii, on up to 3,000 points a window) are tuned on the labels. "
        + credits,
        [
            "Set",
            "Fields",
            "Shoal",
            "Shoal, peers' windows",
            "DBSCAN, tuned",
            "HDBSCAN",
            "DBSTREAM, tuned",
        ],
        rows,
    )


def rate(step, points, window, warm=0, seconds=np.inf):
    """Points per CPU-second of `step(start, end)` on each bucket, after `warm` untimed points."""
    bucket, spent, done = window // 10, 0.0, 0
    for start in range(0, len(points) - bucket + 1, bucket):
        began = time.process_time()
        step(start, start + bucket)
        if start >= warm:
            spent, done = spent + time.process_time() - began, done + bucket
        if spent > seconds:
            break
    return done / spent


def shoal_rate(points, window):
    model = StreamClusterer(window)

    def step(start, end):
        model.partial_fit(points[start:end]).predict(points[start : start + 1])

    return rate(step, points, window, warm=window)


def peer_rates(points, window, radius):
    scaled, d = data.in_unit_box(points), points.shape[1]
    mixers = np.random.default_rng(0).integers(2**62, size=d) | 1
    river = DBSTREAM(clustering_threshold=radius, fading_factor=1 / window, cleanup_interval=500)

    def dbstream(start, end):
        for row in scaled[start:end].tolist():
            river.learn_one(dict(enumerate(row)))
        river.predict_one(dict(enumerate(scaled[start].tolist())))

    def recount(_, end):
        cells = (scaled[max(end - window, 0) : end] / radius).astype(np.int64)
        np.unique(cells @ mixers, return_counts=True)

    def refitted(fit):
        # One full window stands for each bucket's refit, since that takes seconds.
        began = time.process_time()
        fit(scaled[:window])
        return window / 10 / (time.process_time() - began)

    return [
        rate(dbstream, points, window, seconds=PEER_SECONDS),
        rate(recount, points, window, warm=window, seconds=PEER_SECONDS),
        refitted(lambda x: on_distinct(DBSCAN(radius / 10, min_samples=15), x)),
        refitted(HDBSCAN(copy=True).fit) if window <= 10_000 else None,
    ]


def speed(cases):
    rows = []
    for name, points, window, radius in cases:
        ours = shoal_rate(points, window)
        peers = peer_rates(points, window, radius)
        cells = [f"{peer:,.0f} ({ours / peer:,.2f}×)" if peer else "not run" for peer in peers]
        rows.append([name, f"{window:,}", f"{ours:,.0f}", *cells])
    table(
        "Clusters: speed",
        "Points per CPU-second with a fresh clustering after each of the window's ten buckets, and "
        "Shoal's lead in brackets. The recount only counts the window into cells, and finds no "
        "clusters. Generated streams are eight blobs with 5% noise.",
        ["Stream", "Window", "Shoal", "DBSTREAM", "NumPy recount", "DBSCAN", "HDBSCAN"],
        rows,
    )


def by_window():
    rows = []
    for window in (20_000, 100_000, 300_000, 1_000_000):
        per_second = shoal_rate(data.hotspots(4 * window), window)
        rows.append([f"{window:,}", f"{window / per_second * 1000:,.0f}", f"{per_second:,.0f}"])
    method = "The same stream in 2 dimensions, once the window is full."
    table(
        "Clusters: time by window",
        method,
        ["Window", "CPU-ms a window", "Points per CPU-second"],
        rows,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with the public sets")
    parser.add_argument("--plots", type=Path, help="unused: this benchmark draws nothing")
    args = parser.parse_args()
    print("## Clusters\n")
    warnings.simplefilter("ignore", RuntimeWarning)  # HDBSCAN divides by the distance of repeats
    streams = data.generated() | (data.public(args.data) if args.data else {})
    cases = [
        ("2 dimensions", data.hotspots(2_000_000), 100_000, 0.03),
        ("2 dimensions", data.hotspots(300_000), 10_000, 0.03),
        ("10 dimensions", data.hotspots(200_000, 10), 10_000, 0.25),
    ]
    if args.data:
        cases.append(("KDD-99", streams["KDD-99"].points, 10_000, 0.5))
    with threadpool_limits(1):
        quality(streams, data.CREDITS if args.data else "")
        speed(cases)
        by_window()


if __name__ == "__main__":
    main()
