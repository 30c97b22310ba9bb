"""A clustering problem from a seed: groups, what lies between them, and how fields record them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from shoal.engine.cds.constants import FEW_POINTS
from shoal.schemas.settings.base import Size
from shoal.schemas.settings.clusters import ClusterSettings, ClusterWindow, Geo
from training.clusters import blobs, figures
from training.clusters.chance import NOISE, Points, shares, spread, turned

_SIZES = (0.11, 10, 100), (0.44, 100, 1500), (0.27, 1500, 4000), (0.18, 4000, 14_000)


class Problem(NamedTuple):
    values: np.ndarray
    truth: np.ndarray
    settings: ClusterSettings
    sort: str


def _nothing(rng: Generator, n: int) -> Points:
    d, n = int(rng.choice((1, 2, 2, 2, 3, 5, 20))), rng.choice((n, rng.integers(10, 60)))
    values = rng.random((n, d))
    if rng.random() < 0.25:
        values = np.floor(values * spread(rng, 10, 300))
    return Points(values, np.full(n, NOISE))


def _counts(rng: Generator, n: int) -> Points:
    """Customers or orders: small counts, whole years, and amounts that may follow from a count."""
    count, columns = int(min(rng.choice((1, 1, 2, 3, 4)), 1 + n / 40)), []
    truth = np.repeat(np.arange(count), shares(rng, n, count))
    width = spread(rng, 0.15, 0.5 if count > 1 else 1)
    apart = rng.uniform(6, 10) * width * truth
    amounts = np.exp(rng.uniform(1, 5) + apart + rng.normal(size=len(truth)) * width)
    for _ in range(rng.integers(1, 5)):
        level = spread(rng, 0.7, 12) * rng.choice((1, spread(rng, 1.5, 7))) ** truth
        sort = rng.choice(
            ("visits", "items", "years"),
            p=(0.45, 0.3 if count == 1 else 0, 0.25 if count == 1 else 0.55),
        )
        if sort == "visits":
            columns.append(rng.poisson(level))
        elif sort == "items":
            columns.append(rng.geometric(rng.uniform(0.15, 0.6), len(truth)))
            amounts *= columns[-1] if rng.random() < 0.5 else 1
        else:
            sigma = spread(rng, 1, 8)
            columns.append(rng.normal(sigma * rng.uniform(0, 5) * truth, sigma).round())
    has_amounts = count > 1 or rng.random() < 0.8
    return Points(np.column_stack(columns + [amounts.round(2)] * has_amounts) * 1.0, truth)


def _amounts(rng: Generator, n: int) -> Points:
    """One skewed hill, rounded so that values repeat at its top and not in its tail."""
    sigma, d = spread(rng, 0.15, 1.3), rng.choice((1, 1, 1, 2))
    step = sigma * spread(rng, 0.5, 100) / (n := n + 300) ** (1 / d) / d**2
    values = (rng.lognormal(0, sigma, (n, d)) / min(step, sigma)).round()
    return Points(values, np.zeros(n, np.int64))


def _places(rng: Generator, n: int) -> Points:
    """Degrees with few decimals. Those of longitude lie closer together."""
    values, truth = blobs.blobs(rng, n + 300, 2, 8)
    sigma = np.median([values[truth == group].std(axis=0).min() for group in np.unique(truth)])
    middle = rng.uniform(-65, 65, 2)
    steps = sigma * spread(rng, 0.05, 0.8) * np.array((1, np.cos(np.radians(middle[0]))))
    return Points(middle + (values / steps).round() / 1000, truth)


def _spots(rng: Generator, n: int) -> Points:
    """A few values, each of which comes again and again."""
    count = int(min(spread(rng, 1, 30), 1 + n / 12))
    places = rng.normal(size=(count, int(spread(rng, 2, 8))))
    return Points.of(
        [
            place[None].repeat(size, 0)
            for place, size in zip(places, shares(rng, n, count), strict=True)
        ]
    )


def _ways(rng: Generator, usual: np.ndarray, is_rate: np.ndarray, n: int, most: int) -> np.ndarray:
    """One sort of thing comes in a few ways, each of which differs in a few of many fields."""
    shape = int(rng.integers(1, most + 1)), len(usual)
    others = np.where(is_rate, usual < 0.5, (usual + 1) * np.exp(rng.normal(size=shape) * 1.5))
    ways = np.where(rng.random(shape) < rng.uniform(0.03, 0.12) * (len(usual) > 9), others, usual)
    return ways[rng.choice(len(ways), n, p=rng.dirichlet(np.ones(len(ways))))]


def _traffic(rng: Generator, n: int) -> Points:
    """Counters and rates. People's vary widely, and a machine's repeat or run along a line."""
    d, parts = int(spread(rng, 7, 50)), []
    is_rate, used = rng.random(d) < 0.5, rng.uniform(0.2, 0.7, d)
    for size in shares(rng, n, int(min(spread(rng, 2, 7), 1 + n / 40))):
        usual = np.where(is_rate, rng.choice((1, 1, rng.random()), d), np.exp(rng.uniform(0, 7, d)))
        usual *= rng.random(d) < used
        is_machine = rng.random() < 0.6
        if (
            parts and is_machine and rng.random() < 0.5
        ):  # it is like the first, but for a few fields
            kept = rng.permutation(d) >= max(4, d * rng.uniform(0.15, 0.4))
            first = np.median(parts[0], axis=0)
            usual = np.where(
                kept, first, np.where(is_rate, first < 0.5, (first + 1) * spread(rng, 5, 100))
            )
        varies = rng.random(d) < (rng.choice((0, 0.1, 0.2)) if is_machine else 0.6)
        causes = rng.normal(size=(size, 1 if is_machine else 4))
        usual = _ways(rng, usual, is_rate, size, 2 if is_machine else 8)
        swings = causes @ rng.normal(size=(causes.shape[1], d)) / np.sqrt(causes.shape[1])
        part = usual * np.exp(swings * varies * np.where(is_rate, 0.25, spread(rng, 0.2, 1.2)))
        is_odd = rng.random((size, d)) < (
            rng.choice((0, 0.003)) if is_machine else spread(rng, 0.005, 0.04)
        )
        parts.append(
            np.where(
                is_odd,
                np.where(is_rate, rng.random((size, d)), part + rng.pareto(1, (size, d))),
                part,
            )
        )
    values, truth = Points.of(parts)
    return Points(np.where(is_rate, values.clip(0, 1).round(2), values.round()), truth)


def _answers(rng: Generator, n: int) -> Points:
    """Flags alone, or nearly: each group has its usual ones."""
    d, count = int(spread(rng, 9, 60)), int(min(spread(rng, 2, 7), 1 + n / 30))
    usual, truth = rng.random((count, d)) < rng.uniform(0.25, 0.5), rng.integers(count, size=n)
    values = usual[truth] ^ (rng.random((n, d)) < spread(rng, 0.005, 0.03 + d / 400))
    return Points(np.c_[values, rng.normal(size=(n, rng.integers(3)))], truth)


def _kinds(rng: Generator, n: int) -> Points:
    """Groups that only a category parts."""
    count = int(rng.integers(2, 6))
    values, truth = (
        blobs.blobs(rng, n, int(rng.choice((1, 1, 2, 3))), 1).values,
        rng.integers(count, size=n),
    )
    return Points(np.c_[values[:n], np.eye(count)[truth[: len(values)]]], truth[: len(values)])


def _figure(rng: Generator, n: int, draw: Any) -> Points:
    if rng.random() < 0.2:
        return figures.evened(rng, draw(rng, min(3 * n, 6000)))
    values, truth = draw(rng, n)
    if rng.random() < 0.12:  # on a bent sheet
        bend = np.sin(values[:, 0] / values.std() * rng.uniform(0.3, 1.5)) * values.std()
        values = np.c_[values, bend + rng.normal(size=len(bend)) * values.std() * 0.01] @ turned(
            rng, 3
        )
    return Points(values, truth)


SORTS = {
    "blobs in a line": (3, lambda rng, n: blobs.blobs(rng, n, 1, 8)),
    "kinds": (2, _kinds),
    "a lone hill": (7, lambda rng, n: blobs.blobs(rng, n, int(rng.choice((1, 1, 1, 2, 2, 3))), 1)),
    "sizes": (3, blobs.sizes),
    "blobs in a plane": (22, lambda rng, n: blobs.blobs(rng, n, 2, rng.choice((6, 20, 60, 200)))),
    "blobs in space": (9, lambda rng, n: blobs.blobs(rng, n, int(spread(rng, 3, 8)), 15)),
    "blobs in many": (7, lambda rng, n: blobs.blobs(rng, n, int(spread(rng, 8, 140)), 10)),
    "drifting": (3, lambda rng, n: blobs.drifting(rng, n, int(rng.choice((2, 2, 3, 10))))),
    "measured": (7, blobs.measured),
    "sheets": (4, blobs.sheets),
    "embeddings": (2, lambda rng, n: blobs.embeddings(rng, min(n + 100, 3500))),
    "bands": (24, lambda rng, n: _figure(rng, n + 100, figures.bands)),
    "combs": (3, lambda rng, n: _figure(rng, n + 600, figures.combs)),
    "bridged": (4, lambda rng, n: _figure(rng, n + 200, blobs.bridged)),
    "tiles": (5, lambda rng, n: _figure(rng, n + 100, figures.tiles)),
    "solids": (2.5, lambda rng, n: figures.solids(rng, n + 300)),
    "traffic": (5, _traffic),
    "answers": (1.5, _answers),
    "counts": (6, _counts),
    "amounts": (4, _amounts),
    "places": (3, _places),
    "islands": (5, blobs.islands),
    "spots": (1.5, _spots),
    "nothing": (5, _nothing),
}
_OF_NUMBERS = (
    "traffic",
    "counts",
    "amounts",
    "places",
    "kinds",
    "sizes",
    "answers",
    "embeddings",
    "nothing",
)  # which are recorded as they are


def _scatter(rng: Generator, points: Points, has_edges: bool) -> Points:
    """Noise that falls well within a group belongs to it."""
    values, truth = points
    n, d = values.shape
    low, high = np.quantile(values, (0.001, 0.999), axis=0)
    margin = (high - low + 0.1) * rng.choice(
        (0.03, 0.1, 0.3, spread(rng, 1, 100)), p=(0.4, 0.3, 0.2, 0.1)
    )
    added = rng.uniform(
        low - margin, high + margin, (1 + int(n * spread(rng, rng.choice((0.003, 0.05)), 0.4)), d)
    )
    if has_edges and n > 1500 and rng.random() < 0.5:  # a thin trail that crosses the groups
        along = rng.random((int(n * spread(rng, 0.01, 0.04)), 1))
        trail = np.hstack(
            [along, 0.5 + 0.35 * np.sin(along * rng.uniform(0, 15, d - 1) + rng.uniform(0, 6))]
        )
        added = np.concatenate(
            (added, low + (high - low) * (trail + rng.normal(size=trail.shape) * 0.004))
        )
    some = rng.permutation(n)[:3000]
    known = (values[some] - low) / (high - low + 1e-9)

    def third_nearest(places: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray]:
        squares = figures.distances(
            np.float32((places - low) / (high - low + 1e-9)), np.float32(known)
        )
        rank = min(rank, len(some) - 1)
        return np.partition(squares, rank, axis=1)[:, rank], truth[some[squares.argmin(axis=1)]]

    own, owners = third_nearest(values[some[:600]], 3)
    limits = {
        group: np.quantile(own[owners == group], 0.75 if has_edges else 0.93)
        for group in set(owners.tolist())
    }
    gaps, nearest = third_nearest(added, 2)
    inside = gaps < np.array([limits.get(group, 0) for group in nearest.tolist()])
    return points.plus(added, np.where(inside, nearest, NOISE))


def _recorded(rng: Generator, points: Points, is_round: bool) -> Points:
    """Skewed, rounded, repeated, and beside fields that mean nothing."""
    values, truth = points
    n, d = values.shape
    own = (
        np.median([values[truth == group].std(axis=0) for group in np.unique(truth)[-20:]], axis=0)
        + 1e-9
    )
    if rng.random() < (0.08, 0.18, 0.5)[is_round * (1 + (d == 1))] and n > 200:
        steps = own * (spread(rng, rng.choice((0.001, 0.1)), 1.1 if is_round else 0.15))
        values = np.where(
            rng.random(d) < rng.choice((0.5, 1, 1)), (values / steps).round() * steps, values
        )
    elif rng.random() < 0.08:
        powers = rng.uniform(0.3, 1.8, d) * (rng.random(d) < 0.7)
        usual = ((values - values.mean(axis=0)) / (values.std(axis=0) + 1e-9)).clip(-20, 20)
        values = np.where(powers > 0, np.exp(usual * powers), values)
    if rng.random() < 0.06:
        flags = rng.random((n, int(spread(rng, 1, 12))))
        values = np.c_[values, flags < rng.uniform(0.02, 0.5, flags.shape[1])]
    points = Points(values, truth)
    if rng.random() < 0.06:
        for _ in range(rng.integers(1, 4)):
            at = rng.choice(np.flatnonzero(truth == truth.max()))
            points = points.plus(
                values[at][None].repeat(int(n * spread(rng, 0.02, 3)) + 1, 0), truth[at]
            )
    elif rng.random() < 0.04 and 100 < n < 4000:
        again = rng.integers(n, size=int(n * spread(rng, 0.5, 12)))
        points = points.plus(values[again], truth[again])
    return points


def make(seed: int, sort: str | None = None) -> Problem:
    rng = np.random.default_rng(seed)
    _, least, most = _SIZES[rng.choice(len(_SIZES), p=[share for share, _, _ in _SIZES])]
    weights = np.array([weight for weight, _ in SORTS.values()])
    sort = sort or str(rng.choice(list(SORTS), p=weights / weights.sum()))
    # Intricate shapes need many points to show, and a full window has many chance bumps.
    is_dense = rng.random() < {"bands": 0.25, "sizes": 0.5, "islands": 0.4}.get(sort, 0)
    points = SORTS[sort][1](rng, int(spread(rng, *((3000, 12_000) if is_dense else (least, most)))))
    (n, d), is_round = points.values.shape, "blobs" in sort or "hill" in sort
    if n < FEW_POINTS and sort != "spots" and not points.truth.any():
        points.truth[:] = NOISE
    if sort not in _OF_NUMBERS and n > 40:
        if rng.random() < (
            0.25 - 0.15 * (sort == "a lone hill") + 0.15 * (sort == "bands") + 0.3 * is_dense
        ):
            points = _scatter(rng, points, sort in ("bands", "bridged", "combs", "tiles"))
        if sort.startswith("blobs") and 1 < d < 30 and rng.random() < 0.06:
            idle = rng.normal(size=(len(points.truth), int(spread(rng, 1, 3))))
            points = Points(np.c_[points.values, idle], points.truth)
        points = points if sort == "spots" else _recorded(rng, points, is_round)
    order = rng.permutation(len(points.truth))
    values, window = (
        points.values[order],
        ClusterWindow(points=len(order), buckets=int(rng.choice((1, 10, 10)))),
    )
    settings: dict[str, Any] = {"fields": [f"x{j}" for j in range(values.shape[1])]}
    if sort == "embeddings":
        settings["fields"] = {"text": "vector"}
    elif sort == "places":
        settings["geo"] = Geo(latitude="x0", longitude="x1")
    elif rng.random() < 0.03:
        weights = np.exp(rng.normal(size=len(values)) * rng.uniform(0.3, 1.2))
        values, settings["weight"] = np.c_[values, weights], "weight"
    elif rng.random() < 0.04 and len(values) > 1500 and values.shape[1] < 10:
        settings["memory"] = Size(spread(rng, 50_000, 900_000))
    elif rng.random() < 0.06 and is_round and values.shape[1] <= 3:
        settings["cell_size"] = float(
            np.median(np.std(values[points.truth[order] == points.truth.max()], axis=0))
            * spread(rng, 0.1, 0.6)
            + 1e-9
        )
    elif rng.random() < 0.05 and values.shape[1] == 2:
        degrees = (values - values.mean(axis=0)) / (np.ptp(values, axis=0).max() + 1e-9) * 0.3
        values = degrees + rng.uniform(-40, 40, 2)
        settings |= {"geo": Geo(latitude="x0", longitude="x1")}
    return Problem(values, points.truth[order], ClusterSettings(window=window, **settings), sort)
