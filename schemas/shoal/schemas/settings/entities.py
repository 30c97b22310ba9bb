"""A model of `type: entities`."""

from typing import Literal

from shoal.schemas.settings.base import Duration, Settings

Kind = Literal[
    "text", "name", "identifier", "category", "number", "date", "duration", "location", "list"
]


class EntityWindow(Settings, frozen=True, kw_only=True):
    """What stays in memory. Entities untouched for longer solidify to disk."""

    records: int | None = None
    duration: Duration | None = None


class EntitySettings(Settings, frozen=True, kw_only=True, tag_field="type", tag="entities"):
    fields: dict[str, Kind] = {}
    aliases: dict[str, list[str]] = {}
    scope: str | None = None
    window: EntityWindow = EntityWindow(records=300_000)
