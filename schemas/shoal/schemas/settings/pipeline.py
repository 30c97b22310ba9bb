"""The whole pipeline file."""

from typing import Literal

from shoal.schemas.settings.base import Deadline, Settings
from shoal.schemas.settings.clusters import ClusterSettings
from shoal.schemas.settings.entities import EntitySettings
from shoal.schemas.settings.model import ModelSettings
from shoal.schemas.settings.source import Source

MODEL_TYPES: list[type[ModelSettings]] = [ClusterSettings, EntitySettings]
_A_WEEK = Deadline.parse("7d")


class SchemaRegistry(Settings, frozen=True, kw_only=True):
    """Where the schemas of framed messages are, and how to sign in."""

    url: str  # one or several, separated by commas
    username: str | None = None
    password: str | None = None
    token: str | None = None
    logical_cluster: str = ""  # with a token, for Confluent Cloud
    identity_pool: str = ""
    ca_file: str | None = None
    certificate_file: str | None = None
    key_file: str | None = None


class OutputSettings(Settings, frozen=True, kw_only=True):
    """How the values of the output topics are written."""

    format: Literal["json", "connect-json", "avro"] = "json"


class Pipeline(Settings, frozen=True, kw_only=True):
    """Sources, the models that they feed, and where the worker runs."""

    name: str
    sources: dict[str, Source]
    models: dict[str, ModelSettings]
    kafka: dict[str, str | int | float | bool] = {}
    http: str = "127.0.0.1:6066"
    http_token: str | None = None
    advertise: str | None = None  # the URL at which other workers reach this one
    schema_registry: SchemaRegistry | None = None
    output: OutputSettings = OutputSettings()
    partitions: int = 4
    standbys: int = 0  # further workers that keep each partition's state ready
    replication: int | None = None  # of Shoal's own topics; by default the broker's
    state_dir: str = "shoal-data"
    erase_within: Deadline = _A_WEEK

    @property
    def erase_after_ms(self) -> int:
        """What Shoal aims at. Without a deadline it still erases, as far as the broker lets it."""
        return self.erase_within if self.erase_within.is_set else _A_WEEK

    @property
    def inputs(self) -> dict[str, Source]:
        """The sources, and the topics of operators' decisions."""
        return self.sources | {
            f"{name}.decisions": Source(
                topic=f"{self.name}.{name}.decisions", to=name, pause_above=1
            )
            for name, model in self.models.items()
            if model.takes_decisions
        }
