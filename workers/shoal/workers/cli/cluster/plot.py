"""The picture that `shoal cluster --plot` draws."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import hsv_to_rgb, to_rgb
from matplotlib.figure import Figure
from numpy.typing import NDArray

from shoal.engine.cds.arrays import Floats, Ints
from shoal.engine.cds.space import Space
from shoal.schemas.outputs.clusters import NOISE, Cluster
from shoal.schemas.settings.clusters import VECTOR_WIDTH, ClusterSettings
from shoal.workers.cli.cluster.chart import FAINT, INK, Chart, Colours, write_id

_PALETTE = (
    *("#2f6fde", "#f08c1a", "#1fa67a", "#e0445b", "#8a5cd6"),
    *("#17a9c9", "#c9a400", "#e066b3", "#7aa82b", "#9a6240"),
)
_NOISE_COLOUR = "#b4bac4"
_MOST_POINTS = 60_000  # more only hide each other
_MOST_NAMED = 25
_MOST_STRIPS = 16


def draw_model(
    settings: ClusterSettings,
    values: Floats,
    labels: Ints,
    path: Path,
    clusters: Sequence[Cluster] = (),
    caption: str = "",
) -> None:
    """Of `Points.values`: a map of its places that lists the `clusters`, or else its numbers and
    vectors. The `caption` says which points these are."""
    names, geo = settings.named("number"), settings.geo
    words = "hot-spot" if settings.find == "hotspots" else "cluster", caption
    if geo:
        columns = [names.index(name) for name in (geo.longitude, geo.latitude)]
        chart = Chart(values[:, columns], clusters, columns)
        draw(chart.places, labels, [geo.longitude, geo.latitude], path, *words, chart)
        return
    space = Space(settings)
    columns = [*range(len(names)), *(column for vector in space.vectors for column in vector)]
    names = names + [
        f"{name}[{at}]" for name in settings.named("vector") for at in range(VECTOR_WIDTH)
    ]
    draw(values[:, columns], labels, names, path, *words)


def draw(
    values: Floats,
    found: Ints,
    field_names: Sequence[str],
    path: Path,
    noun: str = "cluster",
    caption: str = "",
    chart: Chart | None = None,
) -> None:
    """Saves a histogram of one field, a scatter of two, or a projection and profiles of more."""
    ids, sizes = np.unique(found[found != NOISE], return_counts=True)
    ids = ids[np.argsort(-sizes, stable=True)]
    title = f"{len(ids):,} {noun}{'s' * (len(ids) != 1)} in {len(values):,} points"
    notes = [caption.replace("$", r"\$")] if caption else []
    notes.append(f"{(found == NOISE).sum() / max(len(found), 1):.1%} in none, in grey")
    if len(values) > _MOST_POINTS:
        shown = np.random.default_rng(0).choice(len(values), _MOST_POINTS, replace=False)
        values, found = values[shown], found[shown]
        notes.append(f"a sample of {_MOST_POINTS:,} is drawn")
    inside = _near(values, found, 0.5 if chart else 1)
    if not inside.all():
        notes.append(f"{(~inside).sum():,} far outside the picture")
    values, found = values[inside], found[inside]
    colours = {id: _colour(rank) for rank, id in enumerate(ids.tolist())}
    names = [name.replace("$", r"\$") for name in field_names]  # never read as mathematics

    wide, height = len(names) > 2, 4.8 if len(names) == 1 else 8.6 if chart else 6.6
    figure = Figure(figsize=(13 if wide or chart else 10, height), dpi=140)
    figure.text(0.06, 0.95, title, size=17, weight="bold", color=INK, va="center")
    figure.text(0.06, 0.895, " · ".join(notes), size=10.5, color=FAINT, va="center")
    axes = _styled(figure.add_axes((0.075, 0.11, 0.5 if wide else 0.56 if chart else 0.9, 0.74)))
    if len(values) and len(names) == 1:
        _histogram(axes, values[:, 0], found, colours, names[0])
    elif len(values) and not wide:
        _scatter(axes, values, found, colours, names)
        chart.annotate(axes, colours) if chart else _name_each(axes, values, found, colours)
    elif len(values):
        low, high = values.min(axis=0), values.max(axis=0)
        shares = (values - low) / np.where(high > low, high - low, 1)
        directions = [f"{nth} principal direction of {len(names)} fields" for nth in ("1st", "2nd")]
        _scatter(axes, flat := _projected(shares), found, colours, directions)
        _name_each(axes, flat, found, colours)
        axes.set(xticks=[], yticks=[])
        _profiles(_styled(figure.add_axes((0.69, 0.11, 0.28, 0.74))), shares, found, colours, names)
    figure.savefig(path, facecolor="white")


def _near(values: Floats, found: Ints, margin: float) -> NDArray[np.bool_]:
    """Leaves out noise that lies so far away that it would shrink the rest to a dot."""
    if not len(values):
        return np.zeros(0, np.bool_)
    low, high = np.quantile(values, [0.01, 0.99], axis=0, method="nearest")
    within = (values >= low - margin * (high - low)) & (values <= high + margin * (high - low))
    return np.asarray(within.all(axis=1) | (found != NOISE))


def _colour(rank: int) -> tuple[float, ...]:
    if rank < len(_PALETTE):
        return to_rgb(_PALETTE[rank])
    return tuple(hsv_to_rgb((rank * 0.618 % 1, 0.55 + rank % 3 * 0.15, 0.9 - rank % 4 * 0.1)))


def _styled(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color("#d0d5dd")
    axes.tick_params(color="#d0d5dd", labelcolor=FAINT, labelsize=9)
    for axis in (axes.xaxis, axes.yaxis):
        axis.label.set_color(FAINT)
    return axes


def _histogram(axes: Axes, values: Floats, found: Ints, colours: Colours, name: str) -> None:
    edges = np.histogram_bin_edges(values, int(np.clip(2 * len(values) ** 0.5, 10, 160)))
    floor = np.zeros(len(edges) - 1)
    for rank, (id, colour) in enumerate([*colours.items(), (NOISE, to_rgb(_NOISE_COLOUR))]):
        counts = np.histogram(values[found == id], edges)[0]
        axes.stairs(floor + counts, edges, baseline=floor, fill=True, color=colour, linewidth=0)
        floor = floor + counts
        if id != NOISE and rank < _MOST_NAMED:
            top = counts.argmax()
            write_id(axes, id, edges[top : top + 2].mean(), floor[top] * 1.02)
    axes.set(xlabel=name, ylabel="points")


def _scatter(axes: Axes, xy: Floats, found: Ints, colours: Colours, names: list[str]) -> None:
    size, noise = float(np.clip(55_000 / len(xy), 1.5, 40)), found == NOISE
    axes.scatter(xy[noise, 0], xy[noise, 1], s=size * 0.8, color=_NOISE_COLOUR, linewidths=0)
    shades = [colours[id] for id in found[~noise].tolist()]
    axes.scatter(xy[~noise, 0], xy[~noise, 1], s=size, c=shades or None, alpha=0.85, linewidths=0)
    axes.set(xlabel=names[0], ylabel=names[1])


def _name_each(axes: Axes, xy: Floats, found: Ints, colours: Colours) -> None:
    for id in list(colours) if len(colours) <= _MOST_NAMED else []:
        if len(own := xy[found == id]):
            # The member in a crowd that is nearest the middle, which for a ring lies outside it.
            bins = (own - own.min(axis=0)) // np.maximum(np.ptp(own, axis=0) / 20, 1e-300)
            _, places, crowds = np.unique(bins @ [1, 21], return_inverse=True, return_counts=True)
            own = own[crowds[places] >= np.median(crowds[places])]
            offsets = (own - np.median(own, axis=0)) / np.maximum(np.ptp(xy, axis=0), 1e-300)
            write_id(axes, id, *own[(offsets**2).sum(axis=1).argmin()])


def _projected(shares: Floats) -> Floats:
    centred = shares - shares.mean(axis=0)
    return np.asarray(centred @ np.linalg.eigh(centred.T @ centred)[1][:, [-1, -2]])


def _profiles(axes: Axes, shares: Floats, found: Ints, colours: Colours, names: list[str]) -> None:
    """Each large cluster's median and middle half, in the fields where the clusters differ most."""
    ids = [id for id in list(colours)[: len(_PALETTE)] if (found == id).any()] or [NOISE]
    quartiles = np.array([np.quantile(shares[found == id], [0.25, 0.5, 0.75], 0) for id in ids])
    fields = np.sort(np.argsort(-quartiles[:, 1].std(axis=0), stable=True)[:_MOST_STRIPS])
    for rank, (id, (low, middle, high)) in enumerate(
        zip(ids, quartiles[:, :, fields], strict=True)
    ):
        rows = np.arange(len(fields)) + (rank - (len(ids) - 1) / 2) * 0.5 / len(ids)
        colour = colours.get(id, _NOISE_COLOUR)
        axes.hlines(rows, low, high, color=colour, linewidth=2, alpha=0.55)
        axes.scatter(middle, rows, s=20, color=colour, linewidths=0, zorder=3)
    for row in range(0, len(fields), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f2f4f7", linewidth=0, zorder=0)
    axes.set_yticks(range(len(fields)), [names[j][:18] for j in fields])
    axes.set_xticks([0, 1], ["lowest", "highest"])
    axes.set(xlim=(-0.03, 1.03), ylim=(len(fields) - 0.5, -0.5))
    axes.set_xlabel("each cluster's median and middle half")
