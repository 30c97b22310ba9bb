"""Groups with shapes: bands along curves, tiles, and shells, with gaps that can just be seen."""

import numpy as np
from numpy.random import Generator

from training.clusters.chance import Points, spread, turned

_STEPS = 160
_ALONG = np.linspace(0, 1, _STEPS)


def _curve(rng: Generator) -> np.ndarray:
    """About 1 across."""
    sort = rng.integers(7)
    if sort < 2:
        angles = _ALONG * (2 * np.pi if sort else rng.uniform(1.5, 5))
        points = np.c_[np.cos(angles), np.sin(angles) * rng.uniform(0.6, 1)]
    elif sort < 4:
        points = np.c_[
            _ALONG, rng.choice((0, 0, rng.uniform(0.03, 0.2))) * np.sin(_ALONG * rng.uniform(4, 16))
        ]
    else:
        corners = rng.choice((1.57, -1.57, 2.2, -2.2, 0), 5).repeat(_STEPS // 5) * (
            np.arange(_STEPS) % 32 == 0
        )
        bends = np.interp(_ALONG, np.linspace(0, 1, 6), rng.normal(size=6)) * 0.04
        heading = np.cumsum(corners if sort == 4 else bends)
        points = np.cumsum(np.c_[np.cos(heading), np.sin(heading)], axis=0)
    points = (points - points.mean(axis=0)) / np.ptp(points, axis=0).max()
    return points @ (turned(rng, 2) if rng.random() < 0.6 else np.eye(2)[:: rng.choice((1, -1))])


def distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum((a**2).sum(1)[:, None] + (b**2).sum(1) - 2 * a @ b.T, 0))


def _nested(rng: Generator, count: int) -> tuple[list[np.ndarray], float]:
    """Curves that run beside each other, and how far apart they are."""
    sort, arms = rng.integers(4), np.arange(count)
    if sort == 0:
        first, angles = rng.choice((0.01, rng.uniform(0.5, 3))), _ALONG * 2 * np.pi
        circle = np.c_[np.cos(angles), np.sin(angles)]
        return [circle * (first + arm) for arm in arms], 1.0
    if sort == 1:
        radii = np.sqrt(rng.uniform(0.2, 0.5) ** 2 + _ALONG * rng.uniform(1, 2.2) ** 2)
        angles = [2 * np.pi * (radii + arm / count) for arm in arms]
        return [np.c_[np.cos(a), np.sin(a)] * radii[:, None] * count for a in angles], 0.9
    if sort == 2:
        length, wave = spread(rng, 2, 20), rng.choice((0, 0.6)) * np.sin(_ALONG * rng.uniform(2, 8))
        return [np.c_[_ALONG * length + arm * rng.normal() / 2, wave + arm] for arm in arms], 0.8
    moon = np.c_[np.cos(_ALONG * np.pi), np.sin(_ALONG * np.pi)] * 2
    return [moon * (1, (-1) ** arm) + (2.0 * arm, arm % 2) for arm in arms[:2]], 1.0


def _band(rng: Generator, curve: np.ndarray, width: float, n: int, soft: bool) -> np.ndarray:
    """Points within `width` of a curve, or about that if it is `soft`."""
    slope = rng.choice((0, 0, 0, 1, 2))
    at = rng.choice(
        _STEPS - 1, n, p=(p := np.exp(slope * np.sin(_ALONG[1:] * rng.uniform(1, 4)) / 2)) / p.sum()
    )
    middle = curve[at] + rng.random((n, 1)) * (curve[at + 1] - curve[at])
    if soft:
        return middle + rng.normal(size=middle.shape) * width / 1.7
    tried = middle.repeat(4, axis=0) + rng.uniform(-2 * width, 2 * width, (4 * n, curve.shape[1]))
    every = max(int(width / (np.linalg.norm(curve[1] - curve[0]) + 1e-9) / 3), 1)
    inside = tried[distances(tried, curve[::every]).min(axis=1) <= width]
    thin = width < 2 * np.linalg.norm(curve[1] - curve[0])
    return (
        middle + rng.uniform(-width, width, middle.shape) * 0.8
        if thin
        else rng.permutation(inside)[:n]
    )


def _area(curve: np.ndarray, width: float) -> float:
    return float(np.linalg.norm(np.diff(curve, axis=0), axis=1).sum() * 2 * width + 3 * width**2)


def _gap(rng: Generator, n: int, area: float) -> float:
    """In the spacing of the points."""
    return rng.choice((rng.uniform(2.2, 3.5), rng.uniform(3, 6), spread(rng, 5, 15))) * np.sqrt(
        area / n
    )


def bands(rng: Generator, n: int) -> Points:
    count = int(min(spread(rng, 1.6, 12), 1 + n / 70))
    if count > 1 and rng.random() < 0.35:
        curves, apart = _nested(rng, min(count, int(rng.integers(2, 6))))
        width = apart * rng.uniform(0.05, 0.42)
        while (
            width > 0.02
            and 2 * width + 2.6 * np.sqrt(sum(_area(c, width) for c in curves) / n) > apart
        ):
            width *= 0.8
        widths = [width] * len(curves)
    else:
        curves = [
            _curve(rng) * spread(rng, 0.2, 1) * (rng.random() > 0.15) + 1e-3 * _curve(rng)
            for _ in range(count)
        ]
        usual = spread(rng, 0.01, 0.13)
        widths = [
            usual * spread(rng, 0.6, 1.6) * (1 + 1.5 * (np.ptp(curve) < 0.01)) for curve in curves
        ]
        gap = _gap(rng, n, sum(map(_area, curves, widths, strict=True)))
        for at in range(1, count):  # each moves out from the middle until it is clear of the others
            placed, reach = np.concatenate(curves[:at])[::3], np.repeat(widths[:at], _STEPS)[::3]
            curves[at], way = curves[at] + rng.normal(size=2) * 0.2, turned(rng, 2)[0]
            while (
                short := widths[at] + gap - (distances(curves[at][::2], placed) - reach).min()
            ) > 0:
                curves[at] = curves[at] + way * max(short, gap / 8)
    weights = np.array(list(map(_area, curves, widths, strict=True))) * np.exp(
        rng.normal(size=len(curves)) * rng.choice((0, 0, 0.3, 0.8))
    )
    sizes, soft = np.maximum(n * weights / weights.sum(), 25).astype(int), rng.random() < 0.4
    return Points.of([_band(rng, *one, soft) for one in zip(curves, widths, sizes, strict=True)])


def combs(rng: Generator, n: int) -> Points:
    """Two spines, whose teeth reach between each other."""
    teeth, reach, is_slanted = int(rng.integers(1, 6)), spread(rng, 1.5, 8), rng.random() < 0.3
    width = rng.uniform(0.1, 0.35)
    while width > 0.03 and 2 * width + 2.8 * np.sqrt(4 * width * teeth * (reach + 3) / n) > 1:
        width *= 0.8
    thick, parts = width * spread(rng, 1, 3), []
    for side in range(2):
        spine = np.c_[0 * _ALONG, _ALONG * (2 * teeth - 1)] + (-thick, 0)
        ends = [np.c_[_ALONG * reach, 0 * _ALONG + 2 * tooth + side] for tooth in range(teeth)]
        values = np.concatenate(
            [
                _band(rng, spine, thick, n, False)[: int(0.4 * n * thick / (thick + width))],
                *(_band(rng, end, width, n // (3 * teeth) + 5, False) for end in ends),
            ]
        )
        values[:, 0] = reach + 1 - values[:, 0] if side else values[:, 0]
        parts.append(values @ ((1, 0.3 * is_slanted), (0, 1)))
    return Points.of(parts[: rng.choice((1, 2, 2, 2))])


def tiles(rng: Generator, n: int) -> Points:
    """A rectangle or a disc, cut into pieces whose density may slope."""
    count, size = int(min(spread(rng, 2, 9), 2 + n / 100)), np.array((1, spread(rng, 0.4, 1)))
    seeds = rng.random((count, 2)) * size
    if rng.random() < 0.5:
        across = int(np.ceil(np.sqrt(count)))
        seeds = (np.c_[np.arange(count) % across, np.arange(count) // across] + 0.5) * size
        seeds /= (across, np.ceil(count / across))
    values = rng.random((8 * n, 2)) * size
    squares = distances(values, seeds) ** 2
    truth = squares.argmin(axis=1)
    between = distances(seeds, seeds)[truth] + 1e-12
    margins = np.where(between > 1e-6, (squares - squares.min(axis=1, keepdims=True)) / between, 9)
    slopes = rng.normal(size=(count, 2)) * rng.choice((0, 0, 1.5))
    chances = np.exp(((values - seeds[truth]) * slopes[truth]).sum(axis=1))
    chances *= np.exp(rng.normal(size=count) * rng.choice((0, 0, 0.5)))[truth]
    chances *= margins.min(axis=1) > min(_gap(rng, n, size.prod()), 0.3)
    chances *= np.linalg.norm(values / size - 0.5, axis=1) < rng.choice((0.5, 1))
    kept = np.argsort(-chances / rng.exponential(size=len(values)))[
        : min(n, np.count_nonzero(chances))
    ]
    return Points(values[kept], truth[kept])


def solids(rng: Generator, n: int) -> Points:
    """In three dimensions: links of a chain, shells, or coils."""
    count, sort, parts = int(rng.integers(2, 4)), rng.integers(3), []
    blur = spread(rng, 0.02, 0.04 + 0.03 * np.log(1 + n / 200))
    for at in range(count):
        angles = rng.uniform(0, 2 * np.pi, n // count)
        if sort == 0:
            part = np.c_[np.cos(angles) + 1.3 * at, np.outer(np.sin(angles), np.eye(2)[at % 2])]
        elif sort == 1:
            part = rng.normal(size=(len(angles), 3))
            part *= at * (1 + (at > 1) / 2) / np.linalg.norm(part, axis=1, keepdims=True)
        else:
            turn = 2 * angles + 2 * np.pi * at / count
            part = np.c_[np.cos(turn), np.sin(turn), angles * 0.8]
        parts.append(part + rng.normal(size=part.shape) * blur)
    values, truth = Points.of(parts)
    return Points(values @ turned(rng, 3), truth)


def evened(rng: Generator, points: Points) -> Points:
    """As if drawn by hand or laid on a grid: more even than chance, and a third as many."""
    values, truth = points
    some = distances(values[:: len(values) // 100 + 1], values)
    step = np.median(np.sort(some, axis=1)[:, min(9, len(values) - 1)])
    _, kept = np.unique((values // step) @ (1, 1e5), return_index=True)
    pull = rng.choice((0.3, 0.6, 1))
    return Points(
        values[kept] + pull * ((values[kept] // step + 0.5) * step - values[kept]), truth[kept]
    )
