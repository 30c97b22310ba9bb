"""A model of `type: clusters`."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal

from shoal.schemas.settings.base import Duration, Settings, Size
from shoal.schemas.settings.model import ModelSettings
from shoal.schemas.settings.source import Scalar
from shoal.schemas.values.dates import parse_time_ms
from shoal.schemas.values.numbers import parse_number

if TYPE_CHECKING:
    from shoal.schemas.mapping.batch import RowMapping
    from shoal.schemas.outputs.shapes import Replacements
    from shoal.schemas.settings.pipeline import Pipeline
    from shoal.schemas.values.points import Floats

MAX_DIMENSIONS = 1000
MAX_BUCKETS = 1000
MAX_DETAIL = 5
VECTOR_WIDTH = 256  # a longer vector is folded to this, which keeps its cosines to about 0.05
PointKind = Literal["number", "category", "vector"]
Find = Literal["groups", "hotspots"]
Values = list[float | str | None]


class ClusterWindow(Settings, frozen=True, kw_only=True):
    """The last `points` points, or the last `duration` of event time."""

    points: int | None = None
    duration: Duration | None = None
    buckets: int = 10
    time: str | None = None
    grace: Duration | None = None
    idle: Duration | None = None
    freeze: bool = False  # whether the first full window stays, as a baseline

    def __post_init__(self) -> None:
        if (self.points is None) == (self.duration is None):
            raise ValueError("a window needs either `points` or `duration`")
        if not 1 <= self.buckets <= MAX_BUCKETS:
            raise ValueError(f"`buckets` must be from 1 to {MAX_BUCKETS}")
        if self.points is not None:
            if self.points < 1:
                raise ValueError("a window's `points` must be at least 1")
            if self.time is not None or self.grace is not None:
                raise ValueError("`time` and `grace` need a window with a `duration`")
            if self.idle is not None and self.idle <= 0:
                raise ValueError("`idle` must be longer than 0")
        elif self.idle is not None:
            raise ValueError("`idle` needs a window of `points`; a time window empties by itself")
        elif self.bucket_ms < 1:
            raise ValueError("`duration` must give each bucket at least a millisecond")

    @property
    def bucket_ms(self) -> int:
        """The length of a time bucket, rounded down to a whole millisecond."""
        return (self.duration or 0) // self.buckets

    @property
    def grace_ms(self) -> int:
        return self.bucket_ms // 2 if self.grace is None else self.grace

    @property
    def idle_ms(self) -> int:
        """How long a key with a count window lives without a point."""
        return self.idle or Duration.units["d"]


class Geo(Settings, frozen=True, kw_only=True):
    """Which two of the model's fields are degrees on the globe."""

    latitude: str
    longitude: str


class ClusterSettings(ModelSettings, frozen=True, kw_only=True, tag="clusters"):
    """Clusters of points."""

    fields: list[str] | dict[str, PointKind]  # a list is of numbers
    weight: str | None = None
    find: Find = "groups"
    detail: float = 0.0  # finer above 0, and coarser below
    window: ClusterWindow = ClusterWindow(points=10_000)
    key: str | None = None
    geo: Geo | None = None
    memory: Size = Size(64 * 2**20)
    total_memory: Size = Size(2**31)  # of all keys; past it, the longest unused stay on disk
    cell_size: float | None = None
    threshold: float | None = None
    labels: Literal["all", "outliers"] | None = None

    def __post_init__(self) -> None:
        if not 1 <= len(self.fields) <= MAX_DIMENSIONS:
            raise ValueError(f"`fields` must name from 1 to {MAX_DIMENSIONS} fields")
        if len(set(self.fields)) < len(self.fields):
            raise ValueError("`fields` names a field twice")
        if self.width > 4 * MAX_DIMENSIONS:
            raise ValueError("`fields` names too many vectors")
        if (
            self.geo
            and len({self.geo.latitude, self.geo.longitude} & set(self.named("number"))) != 2
        ):
            raise ValueError("`geo` must name two of the model's `fields` that are numbers")
        if self.weight in self.fields:
            raise ValueError("`weight` must not be one of the `fields`")
        if not abs(self.detail) <= MAX_DETAIL:
            raise ValueError(f"`detail` must be from -{MAX_DETAIL} to {MAX_DETAIL}")
        if self.cell_size is not None and self.width > len(self.named("number")):
            raise ValueError("`cell_size` needs `fields` that are all numbers, and no `weight`")
        if self.threshold is not None and (self.detail or self.find != "groups"):
            raise ValueError("`threshold` sets the paper's rule, which has no `detail` or `find`")
        if self.cell_size is not None and not 0 < self.cell_size < math.inf:
            raise ValueError("`cell_size` must be a number above 0")
        if self.threshold is not None and not 0 < self.threshold <= 1:
            raise ValueError("`threshold` is a share of the window: above 0, and at most 1")
        if self.threshold is not None and self.cell_size is None:
            raise ValueError("`threshold` needs a `cell_size`")
        # Enough for a few cells in every bucket, and for the objects around them.
        least = 4096 + (self.window.buckets + 2) * (1024 + 128 * self.width)
        if self.memory < least:
            raise ValueError(
                f"`memory` must be at least {math.ceil(least / 1024)}KB for this model"
            )

    def named(self, kind: PointKind) -> list[str]:
        if isinstance(self.fields, list):
            return self.fields if kind == "number" else []
        return [name for name, own in self.fields.items() if own == kind]

    @property
    def width(self) -> int:
        """Of `Points.values`."""
        return len(self.fields) + VECTOR_WIDTH * len(self.named("vector")) + bool(self.weight)

    @property
    def fields_read(self) -> list[str]:
        return [*self.fields, *filter(None, (self.weight, self.key, self.window.time))]

    def default_problem(self, field: str, default: Scalar) -> str | None:
        if field in (*self.named("number"), self.weight) and parse_number(default) is None:
            return "must be a number, since the field is clustered"
        if field in self.named("vector"):
            return "cannot stand for a vector"
        if field == self.window.time and parse_time_ms(default) is None:
            return "must be a time in ISO 8601"
        return None

    def values_of(self, rows: Floats, names: Mapping[int, str]) -> list[Values]:
        """In the order of `fields`. A vector is left out, as None."""
        numbers, categories = self.named("number"), self.named("category")
        plain: list[Values] = rows[:, : len(numbers)].tolist()
        if len(numbers) == len(self.fields):
            return plain
        columns = dict(zip(numbers + categories, rows.T.tolist(), strict=False))
        columns |= {name: list(map(names.get, columns[name])) for name in categories}
        missing = [None] * len(rows)
        ordered = (columns.get(name, missing) for name in self.fields)
        return list(map(list, zip(*ordered, strict=True)))

    def named_values(self, row: Floats, names: Mapping[int, str]) -> dict[str, object]:
        (values,) = self.values_of(row[None], names)
        weight = {self.weight: float(row[-1])} if self.weight else {}
        return {**dict(zip(self.fields, values, strict=True)), **weight}

    def output_shapes(self) -> Replacements:
        from shoal.schemas.outputs.model_fields import of_clusters

        return of_clusters(self)

    def mapping(self, pipeline: Pipeline, source: str, model: str) -> RowMapping:
        from shoal.schemas.mapping.points import PointMapping

        return PointMapping(source, pipeline.sources[source], self)
