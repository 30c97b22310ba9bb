"""What a model of `type: clusters` publishes. Lists of numbers follow its `number` fields."""

from typing import Literal

import msgspec
from msgspec import UNSET, UnsetType

NOISE = -1


class Bounds(msgspec.Struct, gc=False):
    """The box around a cluster. Across longitude 180, `min` is the west side and exceeds `max`."""

    min: list[float]
    max: list[float]


class Shape(msgspec.Struct, gc=False):
    """A cluster as boxes of one size, given by their centres: a sample, if there are many."""

    cell_size: list[float]
    cells: list[list[float]]


class Outline(msgspec.Struct, gc=False, tag_field="type", tag="MultiPolygon"):
    """A GeoJSON geometry (RFC 7946), cut at longitude 180."""

    coordinates: list[list[list[tuple[float, float]]]]


class Cluster(msgspec.Struct, gc=False, omit_defaults=True):
    """One cluster. Its id lasts while it moves, and its key never uses that id again.

    With geographic fields, `radius_m` is the root mean square distance from the centre.
    `categories` has the shares of each such field's commonest values, and `weight` is the sum of
    its points' weights. A hot-spot is `times_denser` than its surroundings.
    """

    id: int
    points: int
    center: list[float]
    bounds: Bounds
    shape: Shape
    radius_m: float | None = None
    outline: Outline | None = None
    categories: dict[str, dict[str, float]] | None = None
    weight: float | None = None
    times_denser: float | None = None


class WindowSpan(msgspec.Struct, gc=False, omit_defaults=True):
    """The points in the window and, for a time window, its limits in milliseconds since 1970."""

    points: int
    start: int | None = None
    end: int | None = None


class Snapshot(msgspec.Struct, gc=False, kw_only=True):
    """The clusters of one key when a bucket closed, largest first.

    `points_seen` is all that the key ever counted, through this bucket. Clusters that do not fit
    in one message are left out, smallest first, and counted in the two `omitted` fields.
    """

    key: str
    fields: list[str]
    points_seen: int
    window: WindowSpan
    noise: int
    clusters: list[Cluster]
    omitted_clusters: int = 0
    omitted_points: int = 0


class ClusterEvent(msgspec.Struct, gc=False, kw_only=True):
    """A change in the clusters of one key.

    `born` and `ended` name one `cluster`. In `merged`, the `others` joined `cluster` and their ids
    end. In `split`, the `others` are new and left `cluster`. `regridded` names no cluster, and
    gives the new `cell_size`. `time` is the end of a time window, in milliseconds since 1970.

    `born` and `split` bring new ids. They are `novel` if the key remembers no such cluster, and
    otherwise name the one that the new one `resembles`.
    """

    type: Literal["born", "merged", "split", "ended", "regridded"]
    key: str
    cluster: int | None = None
    others: list[int] = []
    cell_size: list[float] | None = None
    novel: bool | None = None
    resembles: int | None = None
    points_seen: int
    time: int | None = None


class Label(msgspec.Struct, gc=False):
    """A point's cluster as of the bucket before its own, or -1 for noise.

    `outlier_score` runs from 0 to 1, and is above 0.5 for noise and for a rare cluster. While the
    window is empty there is nothing to compare with: the cluster is -1 and the score 0.

    On a topic, it also names the point's message, its time in milliseconds since 1970, and its
    values in the order of the model's fields, with null for a vector.
    """

    cluster: int
    outlier_score: float
    key: str = ""
    source: str | UnsetType = UNSET
    partition: int | UnsetType = UNSET
    offset: int | UnsetType = UNSET
    time: int | UnsetType = UNSET
    point: list[float | str | None] | UnsetType = UNSET


class ClusterMetrics(msgspec.Struct, gc=False, kw_only=True):
    """Totals over the live keys of one model on one partition.

    `points` and `late_points` count from the start. `granularity` is the number of cells across
    a field's spread, and `dsf` the data skew factor; both are means over keys that hold points.
    Those two and `cells` leave out the `keys_on_disk`.
    """

    keys: int
    points: int
    late_points: int
    clusters: int
    cells: int
    granularity: float
    dsf: float
    memory_bytes: int
    memory_budget_bytes: int
    keys_on_disk: int = 0


class KeySummary(msgspec.Struct, gc=False):
    """One live key, for choosing among them."""

    key: str
    points: int
    clusters: int
