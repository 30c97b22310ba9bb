"""JSON Schemas of the topics' values and of the pipeline file, made from the code's own types."""

import json
from inspect import getdoc
from typing import Any

import msgspec

from shoal.schemas.loading import pipeline_schema
from shoal.schemas.loading.file_schema import Schema
from shoal.schemas.outputs.contracts import CONTRACTS, Contract

VERSION = 1  # goes up when a field is removed or changes its meaning, but not when one is added
NAMES = ("pipeline", *CONTRACTS)


def identifier(name: str) -> str:
    return f"urn:shoal:{name}:v{VERSION}"


def json_schema(name: str) -> Schema:
    heading = {"$schema": "https://json-schema.org/draft/2020-12/schema", "$id": identifier(name)}
    if name == "pipeline":
        return heading | pipeline_schema()
    parts = definitions([CONTRACTS[name]], "#/$defs/")
    return heading | parts.pop(CONTRACTS[name].value.__name__) | ({"$defs": parts} if parts else {})


def schema_files() -> dict[str, str]:
    return {f"{name}.v{VERSION}.json": as_json(json_schema(name)) for name in NAMES}


def as_json(document: Schema) -> str:
    return json.dumps(document, indent=2) + "\n"


def definitions(contracts: list[Contract], prefix: str) -> dict[str, Schema]:
    """The schemas of these values and of their parts, by type, referred to under `prefix`."""
    types = [contract.value for contract in contracts]
    _, found = msgspec.json.schema_components(types, ref_template=prefix + "{name}")
    for contract in set(contracts):
        schema = found[contract.value.__name__]
        schema["description"] = getdoc(contract.value)
        if contract.is_metrics:
            origin = {"model": {"type": "string"}, "partition": {"type": "integer"}}
            schema["properties"] = origin | schema["properties"]
            schema["required"] = [*origin, *schema["required"]]
    return {name: _without_tuples(schema) for name, schema in found.items()}


def _without_tuples(schema: Any) -> Any:
    """AsyncAPI reads draft 7, to which a tuple of draft 2020-12 is an array that must be empty."""
    if isinstance(schema, list):
        return list(map(_without_tuples, schema))
    if not isinstance(schema, dict):
        return schema
    plain = {key: _without_tuples(value) for key, value in schema.items()}
    if items := plain.pop("prefixItems", None):
        plain["items"] = items[0] if items.count(items[0]) == len(items) else {"anyOf": items}
    return plain
