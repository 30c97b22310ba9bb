"""The names of a pipeline's own topics, and where a model's keys live."""

from zlib import crc32

from shoal.schemas.settings.clusters import ClusterSettings
from shoal.schemas.settings.pipeline import Pipeline


class Names:
    def __init__(self, pipeline: Pipeline) -> None:
        self._prefix = pipeline.name
        self.shuffle = f"{pipeline.name}.shuffle"
        self.changelog = f"{pipeline.name}.changelog"
        self.ledger = f"{pipeline.name}.ledger"
        self.metrics = f"{pipeline.name}.metrics"
        self.dead_letters = f"{pipeline.name}.dead-letters"

    def output(self, model: str, kind: str) -> str:
        return f"{self._prefix}.{model}.{kind}"


def partition_of(pipeline: Pipeline, model: str, key: str = "") -> int:
    """The shuffle partition of a key. Stored state depends on this never changing."""
    return (crc32(model.encode()) + crc32(key.encode())) % pipeline.partitions


def partitions_of(pipeline: Pipeline, model: str) -> list[int]:
    settings = pipeline.models[model]
    if isinstance(settings, ClusterSettings) and settings.key:
        return list(range(pipeline.partitions))
    return [partition_of(pipeline, model)]
