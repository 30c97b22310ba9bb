"""The JSON Schema of the pipeline file, for editors. It describes the file before substitution."""

from inspect import getdoc
from typing import Any

from msgspec import inspect as types

from shoal.schemas.loading.conversion import choices_of
from shoal.schemas.settings.base import Quantity
from shoal.schemas.settings.pipeline import Pipeline

Schema = dict[str, Any]
_REFERENCE = {"type": "string", "pattern": r"\$\{"}
_NAMES: dict[type, str] = {
    types.IntType: "integer",
    types.FloatType: "number",
    types.BoolType: "boolean",
}


def pipeline_schema() -> Schema:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | _describe(types.type_info(Pipeline))


def _describe(expected: types.Type) -> Schema:
    if len(choices := choices_of(expected)) > 1:
        return {"anyOf": list(map(_describe, choices))}
    match expected:
        case types.StructType():
            return _describe_block(expected)
        case types.DictType(value_type=item):
            return {"type": "object", "additionalProperties": _describe(item)}
        case types.ListType(item_type=item):
            return {"type": "array", "items": _describe(item)}
        case types.StrType():
            return {"type": ["string", "integer"]}
        case types.NoneType():
            return {"type": "null"}
        case types.LiteralType(values=allowed):
            return {"anyOf": [{"enum": list(allowed)}, _REFERENCE]}
        case types.CustomType(cls=cls) if issubclass(cls, Quantity):
            units = ("".join(f"[{c}{c.upper()}]" for c in unit) for unit in cls.units)
            pattern = rf"^\d+(\.\d+)? *({'|'.join(units)})$"
            words = [{"const": word} for word in cls.words]
            return {"anyOf": [{"type": "string", "pattern": pattern}, *words, _REFERENCE]}
    return {"anyOf": [{"type": _NAMES[type(expected)]}, _REFERENCE]}


def _describe_block(block: types.StructType) -> Schema:
    properties = {block.tag_field: {"const": block.tag}} if block.tag_field else {}
    required = list(properties)
    for field in block.fields:
        properties[field.encode_name] = _describe(field.type)
        if field.required:
            required.append(field.encode_name)
        elif type(field.default) in (str, int, float, bool):
            properties[field.encode_name]["default"] = field.default
    return {
        "title": block.cls.__name__,
        "description": getdoc(block.cls),
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": False,
    }
