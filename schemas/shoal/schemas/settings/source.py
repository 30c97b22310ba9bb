"""A source: one topic, its format and its mapping."""

from typing import Literal, get_args

import msgspec

from shoal.schemas.settings.base import Duration, Settings

Format = Literal["json", "csv", "tsv", "xml", "text", "form", "avro", "protobuf", "debezium"]
Scalar = str | int | float | bool
# The keys that say how messages are read, each with the formats that take it.
FORMATS_BY_KEY: dict[str, tuple[Format, ...]] = {
    "records": ("json", "xml", "avro", "protobuf"),
    "columns": ("csv", "tsv"),
    "delimiter": ("csv", "tsv"),
    "decimal": get_args(Format),
    "encoding": ("csv", "tsv", "text", "form"),
    "pattern": ("text",),
    "schema": ("json", "avro", "protobuf", "debezium"),
    "message": ("protobuf",),
}


class FieldRule(Settings, frozen=True, kw_only=True):
    """Where a model's field comes from, and how to read it."""

    path: str | list[str] | None = None  # several are joined by spaces
    default: Scalar | None = None
    unit: str | None = None
    to_unit: str | None = None
    multiply: float | None = None
    format: str | None = None  # strptime's codes
    timezone: str | None = None  # of times that name none
    split: str | None = None  # what separates the items of a list that is written as text
    scale: int | None = None  # of a Debezium decimal that comes without its schema

    @property
    def paths(self) -> list[str]:
        return [self.path] if isinstance(self.path, str) else self.path or []


class Condition(Settings, frozen=True, kw_only=True):
    """What a value must be for its row to be kept. Every given test must hold."""

    one_of: list[Scalar] | None = msgspec.field(default=None, name="in")
    none_of: Scalar | list[Scalar] | None = msgspec.field(default=None, name="not")
    min: float | None = None
    max: float | None = None
    exists: bool | None = None


class Source(Settings, frozen=True, kw_only=True):
    """One topic, its format and its mapping."""

    topic: str
    to: str | list[str]
    format: Format = "json"
    id: str | list[str] | None = None
    unique: bool = False
    fields: dict[str, str | list[str] | FieldRule] = {}
    where: dict[str, Scalar | list[Scalar] | Condition] = {}
    records: str | None = None  # the path of the records in an envelope
    columns: list[str] | None = None
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    pattern: str | None = None
    schema: str | None = None  # a local file, for messages that name no schema
    message: str | None = None  # which message of a Protobuf `schema`
    validate: bool = False  # check JSON against the registered JSON Schema that it names
    pause_above: float = 0.5  # the share of failing messages that pauses the source
    max_ahead: Duration = Duration(3_600_000)  # how far an event time may lead the clock

    @property
    def models(self) -> list[str]:
        return [self.to] if isinstance(self.to, str) else self.to

    @property
    def id_paths(self) -> list[str]:
        return [self.id] if isinstance(self.id, str) else self.id or []

    @property
    def rules(self) -> dict[str, FieldRule]:
        """`fields`, with each bare path written out as a rule."""
        return {
            name: rule if isinstance(rule, FieldRule) else FieldRule(path=rule)
            for name, rule in self.fields.items()
        }
