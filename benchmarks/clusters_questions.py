"""Clusters on many sorts of data, outliers and hot-spots, each beside its peer."""

import argparse
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
from sklearn.cluster import HDBSCAN
from sklearn.ensemble import IsolationForest
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from benchmarks import clusters_data as data
from benchmarks.clusters import shoal_scores
from benchmarks.report import table
from shoal.engine import StreamClusterer
from shoal.schemas.settings.clusters import ClusterSettings, Geo
from shoal.workers.cli.cluster.plot import draw_model

PICKUPS, CROWD = 2000, 0.03
GEO = Geo(latitude="lat", longitude="lon")


def variety(streams):
    scores = {}
    for name, stream in streams.items():
        spans = data.mixed_windows(stream)
        peer = HDBSCAN(max(5, stream.window // 40), copy=True).fit_predict(
            scale(stream.points[spans[0]])
        )
        scores[name] = (
            np.mean(shoal_scores(stream, spans)),
            adjusted_rand_score(stream.truth[spans[0]], peer),
        )
    ours, theirs = np.array(list(scores.values())).T
    rows = [
        (
            tool,
            f"{own.mean():.3f}",
            f"{np.median(own):.3f}",
            (own > other + 0.05).sum(),
            ", ".join(np.array(list(scores))[own < 0.2]),
        )
        for tool, own, other in (("Shoal", ours, theirs), ("HDBSCAN", theirs, ours))
    ]
    table(
        "Clusters: many sorts of data",
        f"Adjusted Rand index, as above, over {len(scores)} sets that Gagolewski collected. "
        "HDBSCAN gets standardised fields, and clusters of at least 2.5%.",
        ("Tool", "Mean", "Median", "Sets ahead by 0.05", "Under 0.2"),
        rows,
    )


def shoal_outliers(points, window):
    model = StreamClusterer(window).partial_fit(points[:window])
    for start in range(window, len(points), window // 10):
        yield model.outlier_scores(bucket := points[start : start + window // 10])
        model.partial_fit(bucket)


def forest_outliers(points, window):
    for start in range(window, len(points), window // 10):
        forest = IsolationForest(random_state=0).fit(points[start - window : start])
        yield -forest.score_samples(points[start : start + window // 10])


def outliers(streams):
    rows = []
    for name, (points, is_odd, window) in streams:
        next(shoal_outliers(points, window))  # loads the kernels
        rows.append(row := [name])
        for tool in (shoal_outliers, forest_outliers):
            began = time.process_time()
            scores = np.concatenate(list(tool(points, window)))
            row += (
                roc_auc_score(is_odd[window:], scores),
                len(scores) / (time.process_time() - began),
            )
    rows.append(["Mean", *np.mean([row[1:] for row in rows], axis=0)])
    table(
        "Outliers",
        "ROC AUC of each bucket's scores, taken before it is counted, and points per CPU-second. "
        "The window is 2,000, or a third of a smaller table. The forest is fitted again for each "
        "bucket. The tables are from ADBench (Han, Hu, Huang, Jiang and Zhao). The form of Shoal's "
        "score was chosen with them in view.",
        ("Table", "Shoal", "Rate", "IsolationForest", "Rate"),
        [[name, f"{a:.3f}", f"{b:,.0f}", f"{c:.3f}", f"{d:,.0f}"] for name, a, b, c, d in rows],
    )


def planted(places):
    """Windows, in every other one of which some pickups move to near one of the rest."""
    rng = np.random.default_rng(0)
    for turn in range(len(places) // PICKUPS):
        points = places[turn * PICKUPS :][:PICKUPS].copy()
        crowd = rng.random(PICKUPS) < CROWD * (turn % 2)
        points[crowd] = rng.choice(points) + rng.normal(size=(crowd.sum(), 2)) * [9e-4, 12e-4]
        yield points, crowd


def hotspots(places, plots):
    model, lives = (
        StreamClusterer(PICKUPS, fields=["lat", "lon"], geo=GEO, find="hotspots"),
        Counter(),
    )

    def ours(points):
        for bucket in np.split(points, 10):
            lives.update(cluster.id for cluster in model.partial_fit(bucket).snapshot.clusters)
        return model.predict(points)

    def leaves(points):
        peer = HDBSCAN(15, cluster_selection_method="leaf", copy=True)
        return peer.fit_predict(points * [1, np.cos(np.radians(points[0, 0]))])

    rows = []
    for tool, label, clusterings in (("Shoal", ours, 10), ("HDBSCAN's leaves", leaves, 1)):
        found, largest, counts, began = [], [], [], time.process_time()
        for points, crowd in planted(places):
            ids = label(points)
            spots = [ids == id for id in set(ids.tolist()) - {-1}]
            largest.append(max((spot.mean() for spot in spots), default=0))
            counts.append(len(spots))
            found += [any((s & crowd).sum() >= (s | crowd).sum() / 3 for s in spots)] * bool(
                crowd.any()
            )
        each_ms = (time.process_time() - began) / len(counts) / clusterings * 1000
        brief = (
            f"{np.mean([life < 5 for life in lives.values()]):.0%}" if label is ours else "no ids"
        )
        rows.append(
            (
                tool,
                f"{sum(found)} of {len(found)}",
                f"{np.median(counts):.0f}",
                f"{np.median(largest):.0%}",
                brief,
                f"{each_ms:.1f}",
            )
        )
    table(
        "Hot-spots",
        f"Uber's pickups in New York (NYC Taxi and Limousine Commission, through "
        f"FiveThirtyEight), in windows of {PICKUPS:,}. In every other one, {CROWD:.0%} move to "
        "within about 100 m of one place. Such a crowd is found if it shares a third of their "
        "union with one hot-spot. The count and the largest are medians.",
        (
            "Tool",
            "Crowds found",
            "Hot-spots",
            "Largest",
            "Ids under 5 buckets",
            "CPU-ms a clustering",
        ),
        rows,
    )
    if plots:
        points = places[-10_000:]
        model = StreamClusterer(fields=["lat", "lon"], geo=GEO, find="hotspots").partial_fit(points)
        settings = ClusterSettings(fields=["lat", "lon"], geo=GEO, find="hotspots")
        path = plots / "hotspots.png"
        draw_model(settings, points, model.predict(points), path, model.snapshot.clusters)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with the public sets, which this needs")
    parser.add_argument("--plots", type=Path, help="a folder for the map of hot-spots")
    args = parser.parse_args()
    warnings.simplefilter("ignore", RuntimeWarning)  # HDBSCAN divides by the distance of repeats
    if args.data:
        with threadpool_limits(1):
            variety(data.battery(args.data))
            outliers(data.anomalies(args.data))
            hotspots(data.pickups(args.data), args.plots)


if __name__ == "__main__":
    main()
