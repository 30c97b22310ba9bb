"""The whole pipeline file."""

from shoal.schemas.settings.base import Duration, Settings
from shoal.schemas.settings.clusters import ClusterSettings
from shoal.schemas.settings.entities import EntitySettings
from shoal.schemas.settings.source import Source

ModelSettings = ClusterSettings | EntitySettings


class Pipeline(Settings, frozen=True, kw_only=True):
    name: str
    sources: dict[str, Source]
    models: dict[str, ModelSettings]
    kafka: dict[str, str | int | float | bool] = {}
    http: str = "127.0.0.1:6066"
    partitions: int = 4
    state_dir: str = "shoal-data"
    erase_within: Duration = Duration(7 * 86_400_000)

    @property
    def inputs(self) -> dict[str, Source]:
        """The sources, and each entity model's topic of operators' decisions."""
        return self.sources | {
            f"{name}.decisions": Source(topic=f"{self.name}.{name}.decisions", to=name)
            for name, model in self.models.items()
            if isinstance(model, EntitySettings)
        }
