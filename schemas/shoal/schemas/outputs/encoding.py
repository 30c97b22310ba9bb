"""An output as a message's bytes, in each `output.format`."""

import json
from collections.abc import Callable
from io import BytesIO
from typing import Any

import msgspec

from shoal.schemas.outputs.shapes import Shape

Encode = Callable[[Any], bytes]
plain_json: Encode = msgspec.json.Encoder().encode


def connect_json(shape: Shape) -> Encode:
    """As Kafka Connect's `JsonConverter` writes it, with `schemas.enable`."""
    start = b'{"schema":%b,"payload":' % plain_json(connect_schema(shape))
    return lambda value: b"%b%b}" % (start, plain_json(shape.fit(value)))


def avro(shape: Shape, register: Callable[[str], int]) -> Encode:
    """With Confluent's prefix. `register` takes the schema's text, and gives its id."""
    import fastavro

    schema = avro_schema(shape)
    prefix, parsed = b"\0" + register(json.dumps(schema)).to_bytes(4), fastavro.parse_schema(schema)

    def encode(value: object) -> bytes:
        fastavro.schemaless_writer(stream := BytesIO(), parsed, shape.fit(value))
        return prefix + stream.getvalue()

    return encode


def connect_schema(shape: Shape) -> dict[str, object]:
    schema: dict[str, object] = {"type": shape.type, "optional": shape.is_optional}
    if shape.item and shape.type == "array":
        schema["items"] = connect_schema(shape.item)
    elif shape.item:
        schema["keys"] = connect_schema(Shape("string"))
        schema["values"] = connect_schema(shape.item)
    elif shape.type == "struct":
        schema["name"] = f"shoal.{shape.name}"
        schema["fields"] = [connect_schema(s) | {"field": n} for n, s in shape.fields.items()]
    return schema


def avro_schema(shape: Shape) -> Any:
    return _avro_schema(shape, set())


def _avro_schema(shape: Shape, defined: set[str]) -> Any:
    if shape.is_optional:
        return ["null", _avro_schema(shape._replace(is_optional=False), defined)]
    if shape.item:
        part = "items" if shape.type == "array" else "values"
        return {"type": shape.type, part: _avro_schema(shape.item, defined)}
    if shape.type != "struct":
        return "long" if shape.type == "int64" else shape.type
    if shape.name in defined:
        return shape.name
    defined.add(shape.name)
    fields = []
    for name, field in shape.fields.items():
        fields.append({"name": name, "type": _avro_schema(field, defined)})
        if field.is_optional:  # with a default, it can be added and the schema stay compatible
            fields[-1]["default"] = None
    return {"type": "record", "name": shape.name, "namespace": "shoal", "fields": fields}
