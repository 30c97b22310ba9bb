"""What makes a scatter of places a map: true proportions, a scale, and a list of its clusters."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from shoal.engine.cds.arrays import Floats
from shoal.engine.cds.space import EARTH_RADIUS_M
from shoal.schemas.outputs.clusters import Cluster

Colours = dict[int, tuple[float, ...]]
INK, FAINT = "#1d2433", "#667085"
_DEGREE_M = EARTH_RADIUS_M * np.pi / 180
_MOST_LISTED = 30
_ID_PIXELS = 30
_TURNS = np.exp(2j * np.pi * (np.arange(12) + 1) / 12)


def write_id(axes: Axes, id: int, x: float, y: float, va: str = "baseline") -> None:
    halo = [patheffects.withStroke(linewidth=3.5, foreground="white")]
    axes.text(x, y, str(id), size=11, weight="bold", c=INK, ha="center", va=va, path_effects=halo)


class Chart:
    """`columns` are those of longitude and latitude in a cluster's centre."""

    def __init__(self, places: Floats, clusters: Sequence[Cluster], columns: list[int]) -> None:
        self._clusters = clusters[:_MOST_LISTED]
        self._centres = np.reshape([np.take(c.center, columns) for c in self._clusters], (-1, 2))
        self._middle = np.degrees(np.angle(np.exp(1j * np.radians(places[:, 0])).sum()))
        if np.ptp(self._unbroken(places)[:, 0]) >= 180:  # the whole world
            self._middle = 0.0
        self.places = self._unbroken(places)

    def annotate(self, axes: Axes, colours: Colours) -> None:
        narrowing = max(np.cos(np.radians(np.median(self.places[:, 1]))), 0.1)
        axes.set_aspect(1 / narrowing, "datalim")
        axes.ticklabel_format(useOffset=False)
        axes.apply_aspect()
        axes.set_autoscale_on(False)
        _scale(axes, _DEGREE_M * narrowing)
        if self._clusters:
            shades = [colours.get(cluster.id, FAINT) for cluster in self._clusters]
            self._point_out(axes, shades)
            self._list(axes, shades)

    def _unbroken(self, places: Floats) -> Floats:
        east = (places[:, 0] - self._middle + 180) % 360 + self._middle - 180
        return np.column_stack((east, places[:, 1]))

    def _point_out(self, axes: Axes, shades: list[Any]) -> None:
        """A dot for each, and its id at the nearest place that hides no other dot or id."""
        centres = self._unbroken(self._centres)
        east, north = centres.T
        axes.scatter(east, north, s=45, c=shades, edgecolors=INK, linewidths=0.8, zorder=3)
        taken = list(axes.transData.transform(centres) @ [1, 1j])
        for cluster, centre, pixel in zip(self._clusters, centres, list(taken), strict=True):
            tries = (pixel + far * _ID_PIXELS * turn for far, turn in product(range(1, 9), _TURNS))
            clear = (at for at in tries if np.abs(np.subtract(taken, at)).min() > _ID_PIXELS - 1)
            taken.append(at := next(clear, pixel))
            x, y = axes.transData.inverted().transform((at.real, at.imag))
            axes.plot([centre[0], x], [centre[1], y], color=INK, linewidth=0.6, zorder=2)
            write_id(axes, cluster.id, x, y, "center")

    def _list(self, axes: Axes, shades: list[Any]) -> None:
        lifts = self._clusters[0].times_denser is not None
        rows = [
            [f"{c.id}", f"{c.points:,}", _length(c.radius_m or 0), f"{north:.4f}", f"{east:.4f}"]
            + [f"{c.times_denser or 0:,.0f}×"] * lifts
            for c, (east, north) in zip(self._clusters, self._centres, strict=True)
        ]
        heads = ["id", "points", "radius", "lat", "lon"] + ["denser"] * lifts
        height = (len(rows) + 1) / (_MOST_LISTED + 1)
        box = Bbox.from_bounds(1.03, 1 - height, 0.6, height)
        table = axes.table(rows, colLabels=heads, bbox=box, edges="")
        table.auto_set_font_size(False)
        table.set_fontsize(10)
        for row, shade in enumerate(shades, 1):
            table[row, 0].set_text_props(color=shade, weight="bold")
        for column in range(len(heads)):
            table[0, column].set_text_props(color=FAINT, ha="right")


def _scale(axes: Axes, degree_m: float) -> None:
    """A bar of a round length, in the lower left corner."""
    width_m = float(np.ptp(axes.get_xlim())) * degree_m
    length_m = 10 ** np.floor(np.log10(width_m / 3))
    share = length_m / width_m
    axes.plot([0.03, 0.03 + share], [0.03, 0.03], color=INK, transform=axes.transAxes)
    axes.text(0.03, 0.04, _length(length_m), color=INK, transform=axes.transAxes)


def _length(metres: float) -> str:
    return f"{metres:.0f} m" if metres < 1000 else f"{round(metres / 1000, 1):,g} km"
