"""A model of `type: clusters`."""

from typing import Literal

from shoal.schemas.settings.base import Duration, Settings, Size


class ClusterWindow(Settings, frozen=True, kw_only=True):
    """The last `points` points, or the last `duration` of event time."""

    points: int | None = None
    duration: Duration | None = None
    buckets: int = 10
    time: str | None = None
    grace: Duration | None = None


class Geo(Settings, frozen=True, kw_only=True):
    """Which two of the model's fields are degrees on the globe."""

    latitude: str
    longitude: str


class ClusterSettings(Settings, frozen=True, kw_only=True, tag_field="type", tag="clusters"):
    fields: list[str]
    window: ClusterWindow = ClusterWindow(points=10_000)
    key: str | None = None
    geo: Geo | None = None
    aliases: dict[str, list[str]] = {}
    memory: Size = Size(64 * 2**20)
    cell_size: float | None = None
    threshold: float | None = None
    labels: Literal["all", "outliers"] | None = None
