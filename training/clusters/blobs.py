"""Round and oval groups, from those that only just show a valley to those that lie far apart."""

import numpy as np
from numpy.random import Generator

from training.clusters.chance import Points, shares, spread, turned

_JUST_APART = 1.4  # in the sum of both σ: two like Gaussians then have a valley a quarter deep


def _cloud(rng: Generator, sort: str, n: int, d: int) -> np.ndarray:
    """With a variance of about 1."""
    normal = rng.normal(size=(n, d))
    if sort == "heavy":
        freedom = rng.uniform(3, 8)
        return normal / np.sqrt(rng.chisquare(freedom, (n, 1)) / (freedom - 1))
    if sort == "peaked":
        return normal * rng.gamma(shape := rng.uniform(1.3, 5), 0.9 / shape, (n, 1))
    if sort == "box":
        return rng.uniform(-1.73, 1.73, (n, d))
    if sort == "ball":
        radii = rng.random((n, 1)) ** (1 / d) * np.sqrt(d + 2)
        return normal / np.linalg.norm(normal, axis=1, keepdims=True) * radii
    if sort == "skewed":
        shape = rng.uniform(2, 8)
        return (rng.gamma(shape, 1, (n, d)) - shape) / np.sqrt(shape)
    return normal


def _gaps(centre: np.ndarray, shape: np.ndarray, centres: list, shapes: list) -> np.ndarray:
    """To each other group, in the sum of their σ, along the line between them."""
    offsets = np.array(centres) - centre
    lengths = np.linalg.norm(offsets, axis=1) + 1e-9
    ours = np.linalg.norm(offsets @ shape, axis=1)
    theirs = np.linalg.norm(np.einsum("kd,kde->ke", offsets, np.array(shapes)), axis=1)
    return lengths**2 / (ours + theirs + 1e-9)


def blobs(rng: Generator, n: int, d: int, most: int = 40) -> Points:
    count = int(min(spread(rng, min(1.3, most), most + 1), 1 + n / rng.choice((8, 15, 30))))
    sort = rng.choice(
        ("normal", "heavy", "peaked", "box", "ball", "skewed"),
        p=np.array((10, 2, 2, 1.5, 1.5, 2)) / 19,
    )
    sizes = shares(rng, n, count)
    # Small groups, and those with edges, need wider gaps before they show.
    least = (
        _JUST_APART
        + 3 / np.sqrt(np.median(sizes))
        + 0.55 * (sort in ("box", "ball"))
        + 0.04 * np.log(d)
        + 0.25 * (d == 1)
    )
    apart = least * rng.choice(
        (1, rng.uniform(1, 1.35), rng.uniform(1.2, 2), spread(rng, 2, 12)), p=(0.2, 0.35, 0.25, 0.2)
    )
    oval, unlike = rng.choice((0, 0, 0.2, 0.5, 0.9)), rng.choice((0, 0, 0.2, 0.5, 1))
    common = turned(rng, d) * np.exp(oval * rng.normal(size=d)) if rng.random() < 0.3 else None
    loose, on_a_lattice = rng.choice((0, 0.1, 0.5)), rng.random() < 0.15
    centres, shapes = [], []
    for _ in sizes:
        shape = turned(rng, d) * np.exp(oval * rng.normal(size=d)) if common is None else common
        shape, centre = shape * np.exp(unlike * rng.normal()), np.zeros(d)
        if centres:
            way = rng.normal(size=d)
            way = np.sign(way) * (np.abs(way) == np.abs(way).max()) if on_a_lattice else way
            centre, way = centres[rng.integers(len(centres))], way / np.linalg.norm(way)
            wanted, step = apart * (1 + rng.exponential(loose)), np.linalg.norm(way @ shape)
            far = 0.0
            while (gap := _gaps(centre + far * way, shape, centres, shapes).min()) < wanted:
                far += max(wanted - gap, 0.03) * step + 0.01 * far
            centre = centre + far * way
        centres.append(centre)
        shapes.append(shape)
    parts = zip(centres, shapes, sizes, strict=True)
    return Points.of(
        [centre + _cloud(rng, sort, size, d) @ shape.T for centre, shape, size in parts]
    )


def measured(rng: Generator, n: int) -> Points:
    """Many fields that all follow from a few causes, as measurements of one thing do."""
    causes = int(spread(rng, 2, 9))
    values, truth = blobs(rng, n, causes, 12)
    d = int(causes * spread(rng, 1.5, 8))
    values = (values - values.mean(axis=0)) / values.std()
    mixed = values @ rng.normal(size=(causes, d)) / np.sqrt(causes) * rng.uniform(0.4, 1)
    bend = rng.choice((np.tanh, np.exp, np.positive, np.positive, lambda x: x.clip(-1, 1), np.sin))
    mixed = bend(mixed + rng.normal(size=d) * 0.4)
    return Points(
        mixed + rng.normal(size=mixed.shape) * mixed.std(axis=0) * spread(rng, 0.01, 0.3), truth
    )


def sheets(rng: Generator, n: int) -> Points:
    """Each group is a curved sheet of its own, as the ways to write one letter are."""
    d, count = int(spread(rng, 6, 64)), int(min(spread(rng, 2, 16), 1 + n / 30))
    width, blur, parts = rng.uniform(0.25, 0.7), spread(rng, 0.05, 0.3), []
    for size in shares(rng, n, count):
        own = int(rng.integers(2, 6))
        along = rng.normal(size=(size, own)) * 0.7 ** np.arange(own)
        terms = np.hstack(
            (along, np.sin(along @ rng.normal(size=(own, own))) * rng.uniform(0, 0.7))
        )
        sheet = terms @ rng.normal(size=(2 * own, d)) * width * spread(rng, 0.6, 1.1)
        parts.append(rng.normal(size=d) + sheet + rng.normal(size=(size, d)) * blur)
    values, truth = Points.of(parts)
    return Points(values.clip(*rng.choice((1.3, 99)) * np.array((-1, 1))), truth)


def embeddings(rng: Generator, n: int) -> Points:
    """Many small topics, in families, whose members scatter as widely as the topics do."""
    d, count = int(rng.choice((32, 64, 128, 256))), int(min(spread(rng, 3, 150), 1 + n / 15))
    decay = (1 + np.arange(d) / spread(rng, 4, 30)) ** -rng.uniform(0.4, 0.9)
    families = rng.normal(size=(int(spread(rng, 1, count + 1)), d)) * rng.uniform(0, 1.2)
    loose, parts = rng.uniform(0.6, 1.4), []
    for size in shares(rng, n, count):
        own = (
            rng.normal(size=(size, 6)) @ rng.normal(size=(6, d)) / 3.5
            + rng.normal(size=(size, d)) * 0.7
        )
        centre = families[rng.integers(len(families))] + rng.normal(size=d)
        parts.append((centre + own * loose * spread(rng, 0.7, 1.3)) * decay)
    values, truth = Points.of(parts)
    return Points(values @ turned(rng, d), truth)


def drifting(rng: Generator, n: int, d: int) -> Points:
    """Groups that move, grow or fade while the window fills."""
    values, truth = blobs(rng, n, d, 10)
    kept = np.ones(len(truth), np.bool_)
    for group in np.unique(truth):
        own = np.flatnonzero(truth == group)
        others = np.linalg.norm(values[truth != group] - values[own].mean(axis=0), axis=1)
        room = np.quantile(others, 0.01) - 2 * values[own].std(axis=0).max() if len(others) else 9
        way = turned(rng, d)[0] * max(room, 0) * rng.random()
        values[own] += rng.uniform(-0.5, 0.5, (len(own), 1)) * way
        kept[own[max(int(len(own) * rng.choice((1, 1, 1, 0.3, 0.1))), 10) :]] = False
    return Points(values[kept], truth[kept])


def sizes(rng: Generator, n: int) -> Points:
    """Amounts, whose groups lie orders of magnitude apart and are as much wider."""
    d, count = int(rng.integers(1, 6)), int(min(spread(rng, 2, 7), 1 + n / 25))
    width = spread(rng, 0.1, 0.4)
    steps = (
        rng.uniform(0, 1, (count, d)) ** 2 * 5 + np.eye(d)[rng.integers(d, size=count)] * 7 * width
    )
    groups = zip(steps.cumsum(axis=0), np.sort(shares(rng, n, count))[::-1], strict=True)
    return Points.of(
        [np.exp(centre + width * rng.normal(size=(size, d))) for centre, size in groups]
    )


def islands(rng: Generator, n: int) -> Points:
    """Tight groups, and far to one side of them a wide one that is far sparser, yet no noise."""
    d = int(rng.choice((1, 2, 2, 2, 3, 3, 4, 6, 10)))
    values, truth = blobs(rng, n + 60, d, 5)
    sort = rng.choice(("normal", "box", "skewed", "ball"))
    size = max(int(n * spread(rng, 0.002, 0.7)), rng.integers(25, 60))
    own = np.median([values[truth == group].std(axis=0).mean() for group in np.unique(truth)])
    width = own * spread(rng, 2, 200) * np.exp(rng.normal(size=d) * 0.5)
    way, island = turned(rng, d)[0], _cloud(rng, sort, size, d) * width
    beyond = (values @ way).max() + (island @ way).std() * spread(rng, 3.5, 15)
    return Points(values, truth).plus(island + way * beyond, truth.max() + 1)


def bridged(rng: Generator, n: int) -> Points:
    """Discs, of which some touch a neighbour by a neck that is narrow beside both."""
    count = int(min(spread(rng, 2, 9), 2 + n / 120))
    radii, centres, necks = np.exp(rng.normal(size=count) * 0.3), [np.zeros(2)], []
    for at in range(1, count):
        for tried in range(50):
            host, way = rng.integers(at), turned(rng, 2)[0]
            gap = min(radii[host], radii[at]) * spread(rng, 0.2, 1.5) * (1 + tried / 10)
            centre = centres[host] + way * (radii[host] + radii[at] + gap)
            if (np.linalg.norm(centres - centre, axis=1) > radii[:at] + radii[at] + gap / 2).all():
                break
        centres.append(centre)
        necks += [(host, at, way, gap)] * (rng.random() < 0.6)
    density = n / (np.pi * (radii**2).sum())
    discs = zip(centres, radii, strict=True)
    points = Points.of(
        [c + _cloud(rng, "ball", int(density * np.pi * r**2) + 10, 2) * r / 2 for c, r in discs]
    )
    for host, at, way, gap in necks:
        width = min(radii[host], radii[at]) * spread(rng, 0.05, 0.35)
        along, across = rng.random((2, int(density * width * gap * rng.uniform(0.5, 1)) + 1, 1))
        neck = way * (radii[host] + along * gap) + way[::-1] * (1, -1) * (across - 0.5) * width
        points = points.plus(centres[host] + neck, np.where(along[:, 0] < 0.5, host, at))
    return points
