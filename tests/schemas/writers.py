"""Writes a product in every format. Framed ones are written by Confluent's own serializers."""

import base64
import csv
import io
import json
import subprocess
import sys
from datetime import date
from decimal import Decimal
from urllib.parse import urlencode
from xml.sax.saxutils import escape

import fastavro
from confluent_kafka.schema_registry import header_schema_id_serializer, topic_subject_name_strategy
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from shoal.schemas.messages import PlainMessage

COLUMNS = ["sku", "title", "price", "stock", "made"]
PRODUCTS = [
    {
        "sku": "007",
        "title": 'Tea, "green" & <hot>',
        "price": 19.99,
        "stock": 0,
        "made": "2024-02-29",
    },
    {"sku": "b-2", "title": "Blåbær 月亮 = 100%", "price": -0.5, "stock": 12, "made": "1969-12-31"},
    {"sku": "3", "title": "1984", "price": 20.0, "stock": 2**40, "made": "2001-01-01"},
]
PROTO = """syntax = "proto3";
message Other { bool unused = 1; }
message Product {
  string sku = 1; string title = 2; float price = 3; int64 stock = 4; string made = 5;
}"""
JSON_SCHEMA = json.dumps({"title": "Product", "type": "object", "required": ["sku"]})
DECIMAL = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}


def avro_record(name, **fields):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": field, "type": kind} for field, kind in fields.items()],
    }


def avro_product(price, made):
    return avro_record(
        "Product", sku="string", title="string", price=price, stock="long", made=made
    )


def confluent(serializer, *arguments, header=False, part="value"):
    """A function from data to a message."""
    conf = {"subject.name.strategy": topic_subject_name_strategy}
    if header:
        conf["schema.id.serializer"] = header_schema_id_serializer
    serialize = serializer(*arguments, conf=conf)

    def write(data):
        context = SerializationContext("in", part, [])
        return PlainMessage(serialize(data, context), headers=context.headers)

    return write


def avro_writer(registry, schema, **options):
    schema = json.dumps(schema) if isinstance(schema, dict | str) else schema
    return confluent(AvroSerializer, registry.client(), schema, **options)


def proto_class(folder, name, **files):
    """Compiles NAME=TEXT files, the last of which holds the message."""
    for stem, text in files.items():
        (folder / f"{stem}.proto").write_text(text)
    command = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--include_imports", "-oall.desc"]
    subprocess.run([*command, f"{stem}.proto"], cwd=folder, check=True)
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(
        (folder / "all.desc").read_bytes()
    ).file:
        pool.AddSerializedFile(file.SerializeToString())
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


def bare_avro(schema, data):
    fastavro.schemaless_writer(stream := io.BytesIO(), schema, data)
    return stream.getvalue()


def _delimited(rows, mark):
    csv.writer(text := io.StringIO(), delimiter=mark).writerows(rows)
    return text.getvalue()


def _in_days(product):
    return product | {"made": (date.fromisoformat(product["made"]) - date(1970, 1, 1)).days}


def _as_connect(product):
    cents = round(product["price"] * 100).to_bytes(3, signed=True)
    return _in_days(product) | {"price": base64.b64encode(cents).decode()}


def _connect_schema(date_type):
    decimal = {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}
    fields = [
        {"field": "price", "type": "bytes", **decimal},
        {"field": "made", "type": "int32", "name": date_type},
    ]
    return {"type": "struct", "fields": fields}


def every_format(registry, folder):
    """By name: the source's settings, and a function from a product to a value or a message."""
    typed = avro_product(DECIMAL, {"type": "int", "logicalType": "date"})
    plain = avro_product("float", "string")
    row = avro_product(DECIMAL, {"type": "int", "connect.name": "io.debezium.time.Date"})
    envelope = avro_record("Envelope", before=["null", row], after=["null", "Product"], op="string")
    event_schema = {"fields": [{"field": "after", **_connect_schema("io.debezium.time.Date")}]}
    (folder / "product.avsc").write_text(json.dumps(plain))
    (folder / "product.json").write_text(JSON_SCHEMA)
    proto = proto_class(folder, "Product", product=PROTO)

    def exact(product):
        return product | {"price": Decimal(str(product["price"]))}

    def avro(**options):
        write = avro_writer(registry, typed, **options)
        return lambda p: write(exact(p) | {"made": date.fromisoformat(p["made"])})

    def protobuf(**options):
        write = confluent(ProtobufSerializer, proto, registry.client(), **options)
        return lambda product: write(proto(**product))

    def json_schema(**options):
        return confluent(JSONSerializer, JSON_SCHEMA, registry.client(), **options)

    def xml(product):
        return f"<p>{''.join(f'<{k}>{escape(str(v))}</{k}>' for k, v in product.items())}</p>"

    def local(kind, name, **others):
        return {"format": kind, "schema": str(folder / name), **others}

    debezium_avro = avro_writer(registry, envelope)
    debezium = {"format": "debezium"}
    return {
        "json": ({}, lambda p: p),
        "json in other case": ({}, lambda p: {k.upper(): v for k, v in p.items()}),
        "json envelope": ({"records": "data.items"}, lambda p: {"data": {"items": [p]}}),
        "connect": (
            {},
            lambda p: {
                "schema": _connect_schema("org.apache.kafka.connect.data.Date"),
                "payload": _as_connect(p),
            },
        ),
        "json schema": ({}, json_schema()),
        "json schema checked": ({"validate": True}, json_schema()),
        "json schema by header": ({"validate": True}, json_schema(header=True)),
        "json schema file": (local("json", "product.json"), lambda p: p),
        "csv": ({"format": "csv", "columns": COLUMNS}, lambda p: _delimited([p.values()], ",")),
        "csv with header": ({"format": "csv"}, lambda p: _delimited([p, p.values()], ",")),
        "csv with decimal commas": (
            {"format": "csv", "columns": COLUMNS, "delimiter": ";", "decimal": ","},
            lambda p: _delimited([[str(v).replace(".", ",") for v in p.values()]], ";"),
        ),
        "tsv": ({"format": "tsv", "columns": COLUMNS}, lambda p: _delimited([p.values()], "\t")),
        "xml": ({"format": "xml"}, xml),
        "text pairs": (
            {"format": "text"},
            lambda p: " ".join(f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in p.items()),
        ),
        "text pattern": (
            {"format": "text", "pattern": "{sku} | {title} | {price} | {stock} | {made}"},
            lambda p: " | ".join(map(str, p.values())),
        ),
        "form": ({"format": "form"}, urlencode),
        "avro": ({"format": "avro"}, avro()),
        "avro by header": ({"format": "avro"}, avro(header=True)),
        "avro file": (local("avro", "product.avsc"), lambda p: bare_avro(plain, p)),
        "protobuf": ({"format": "protobuf"}, protobuf()),
        "protobuf by header": ({"format": "protobuf"}, protobuf(header=True)),
        "protobuf file": (
            local("protobuf", "product.proto", message="Product"),
            lambda p: proto(**p).SerializeToString(),
        ),
        "protobuf descriptor set": (
            local("protobuf", "all.desc", message="Product"),
            lambda p: proto(**p).SerializeToString(),
        ),
        "debezium": (
            debezium | {"fields": {"price": {"scale": 2}}},
            lambda p: {"before": None, "after": _as_connect(p), "op": "c"},
        ),
        "debezium wrapped": (
            debezium,
            lambda p: {"schema": event_schema, "payload": {"after": _as_connect(p), "op": "u"}},
        ),
        "debezium flattened": (debezium, lambda p: p | {"__deleted": "false"}),
        "debezium avro": (
            debezium,
            lambda p: debezium_avro({"before": None, "after": _in_days(exact(p)), "op": "r"}),
        ),
    }
