"""The space in which points are counted, and the way back to the model's fields."""

import numpy as np

from shoal.engine.cds.arrays import Floats
from shoal.schemas.settings.clusters import VECTOR_WIDTH, ClusterSettings

EARTH_RADIUS_M = 6_371_008.8
LARGEST = 1e301  # anything beyond counts as this, which leaves room for sums and differences


class Space:
    """Latitude and longitude become three axes in metres from the Earth's centre, which have no
    seam at longitude 180 or at the poles. With a `cell_size`, values become interval numbers."""

    def __init__(self, settings: ClusterSettings) -> None:
        self.fields = fields = settings.named("number")
        self.cell_size, geo = settings.cell_size, settings.geo
        self.geo = [fields.index(geo.latitude), fields.index(geo.longitude)] if geo else []
        self.plain = [j for j in range(len(fields)) if j not in self.geo]
        # The dimensions of a point, in the order of `values.points`
        self.dimensions, self.numbers = settings.width + bool(geo), len(fields) + bool(geo)
        self.categories = range(self.numbers, self.numbers + len(settings.named("category")))
        self.is_weighted = settings.weight is not None
        starts = range(self.categories.stop, self.dimensions - self.is_weighted, 1 + VECTOR_WIDTH)
        self.vectors = [range(start + 1, start + 1 + VECTOR_WIDTH) for start in starts]

    def off_globe(self, values: Floats) -> list[tuple[int, str]]:
        """The rows whose degrees name no place, each with the field at fault."""
        faults: dict[int, str] = {}
        for column, limit in zip(self.geo, (90, 360), strict=False):
            rows = np.flatnonzero(np.abs(values[:, column]) > limit).tolist()
            faults.update(dict.fromkeys(rows, self.fields[column]))
        return sorted(faults.items())

    def points_of(self, values: Floats) -> Floats:
        if self.geo:
            latitude, longitude = np.radians(values[:, self.geo].T)
            across = EARTH_RADIUS_M * np.cos(latitude)
            axes = across * np.cos(longitude), across * np.sin(longitude)
            others = values[:, self.plain], values[:, len(self.fields) :]
            values = np.column_stack((*axes, EARTH_RADIUS_M * np.sin(latitude), *others))
        if self.cell_size:
            with np.errstate(over="ignore"):
                values = np.floor(values / self.cell_size)
        return values.clip(-LARGEST, LARGEST, order="C")

    def values_of(self, points: Floats) -> Floats:
        """Of the dimensions that are numbers."""
        if self.cell_size:
            with np.errstate(over="ignore"):
                points = ((points + 0.5) * self.cell_size).clip(-LARGEST, LARGEST)
        if not self.geo:
            return points
        x, y, z = points[:, :3].T
        values = np.empty((len(points), len(self.fields)))
        values[:, self.geo[0]] = np.degrees(np.arctan2(z, np.hypot(x, y)))
        values[:, self.geo[1]] = np.degrees(np.arctan2(y, x))
        values[:, self.plain] = points[:, 3:]
        return values

    def lengths_of(self, widths: Floats) -> Floats:
        size = self.cell_size
        return np.minimum(widths, 1e308 / max(size, 1.0)) * size if size else widths

    def sizes_of(self, widths: Floats) -> Floats:
        """Lengths along each field: in metres for latitude and longitude."""
        sizes = self.lengths_of(widths[: self.numbers])
        if not self.geo:
            return sizes
        by_field = np.full(len(self.fields), sizes[:3].max())
        by_field[self.plain] = sizes[3:]
        return by_field
