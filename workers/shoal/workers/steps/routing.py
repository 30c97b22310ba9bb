"""The shuffle partitions on which a model's keys live."""

from zlib import crc32

from shoal.engine.kinds import kind_of
from shoal.schemas.settings.pipeline import Pipeline


def home_of(pipeline: Pipeline, model: str) -> str:
    """The name by which a model's state and its parcels go, which a renaming does not change."""
    return pipeline.models[model].was or model


def partition_of(pipeline: Pipeline, model: str, key: str = "") -> int:
    """The shuffle partition of a key. Stored state depends on this never changing."""
    return (crc32(home_of(pipeline, model).encode()) + crc32(key.encode())) % pipeline.partitions


def partitions_of(pipeline: Pipeline, model: str) -> list[int]:
    if kind_of(pipeline, model).is_spread:
        return list(range(pipeline.partitions))
    return [partition_of(pipeline, model)]
