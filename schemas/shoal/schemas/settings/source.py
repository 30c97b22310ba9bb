"""A source: one topic, its format and its mapping."""

from typing import Literal

from shoal.schemas.settings.base import Settings

Format = Literal["json", "csv", "tsv", "xml", "text", "form", "avro", "protobuf", "debezium"]


class Source(Settings, frozen=True, kw_only=True):
    topic: str
    to: str | list[str]
    format: Format = "json"
    id: str | None = None
    unique: bool = False
    fields: dict[str, str] = {}
    columns: list[str] | None = None

    @property
    def models(self) -> list[str]:
        return [self.to] if isinstance(self.to, str) else self.to
