"""Writes flat records as a file in each format, with each format's own library."""

import csv
import gzip
import json
from urllib.parse import urlencode
from xml.sax.saxutils import escape


def _kinds(rows):
    return {name: type(value) for row in rows for name, value in row.items()}


def _lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")


def _table(path, rows, delimiter=",", opener=open):
    with opener(path, "wt", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(_kinds(rows)), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)


def _element(row):
    fields = "".join(f"<{name}>{escape(str(value))}</{name}>" for name, value in row.items())
    return f"<row>{fields}</row>"


def _pairs(row):
    return " ".join(f"{name}={json.dumps(v, ensure_ascii=False)}" for name, v in row.items())


def _parquet(path, rows):
    import pyarrow as pa
    import pyarrow.parquet as pq

    pq.write_table(pa.table({name: [row.get(name) for row in rows] for name in _kinds(rows)}), path)


def _avro(path, rows):
    import fastavro

    types = {str: "string", int: "long", float: "double"}
    fields = [{"name": name, "type": ["null", types[kind]]} for name, kind in _kinds(rows).items()]
    with path.open("wb") as file:
        fastavro.writer(file, {"type": "record", "name": "Row", "fields": fields}, rows, "deflate")


def _protobuf(path, rows):
    """Its schema goes beside it, in a .proto file."""
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, proto

    types = {str: ("string", 9), int: ("int64", 3), float: ("double", 1)}
    schema, text = descriptor_pb2.FileDescriptorProto(name="row.proto"), ""
    declared = schema.message_type.add(name="Row")
    for number, (name, kind) in enumerate(_kinds(rows).items(), 1):
        declared.field.add(name=name, number=number, type=types[kind][1], label=1)
        text += f"optional {types[kind][0]} {name} = {number}; "
    path.with_suffix(".proto").write_text(f'syntax = "proto2"; message Row {{ {text}}}')
    pool = descriptor_pool.DescriptorPool()
    pool.Add(schema)
    message = message_factory.GetMessageClass(pool.FindMessageTypeByName("Row"))
    with path.open("wb") as file:
        for row in rows:
            proto.serialize_length_prefixed(message(**row), file)


def _json(path, value):
    path.write_text(json.dumps(value, indent=1), "utf-8")


WRITERS = {
    "CSV": ("csv", _table),
    "TSV": ("tsv", lambda path, rows: _table(path, rows, "\t")),
    "CSV, gzip": ("csv.gz", lambda path, rows: _table(path, rows, opener=gzip.open)),
    "JSON Lines": ("jsonl", lambda path, rows: _lines(path, map(json.dumps, rows))),
    "JSON array": ("json", _json),
    "JSON envelope": ("json", lambda path, rows: _json(path, {"page": 1, "reply": {"data": rows}})),
    "XML": ("xml", lambda path, rows: _lines(path, ["<rows>", *map(_element, rows), "</rows>"])),
    "XML lines": ("xml", lambda path, rows: _lines(path, map(_element, rows))),
    "text": ("log", lambda path, rows: _lines(path, map(_pairs, rows))),
    "form": ("txt", lambda path, rows: _lines(path, map(urlencode, rows))),
    "Debezium": (
        "jsonl",
        lambda path, rows: _lines(path, (json.dumps({"op": "c", "after": row}) for row in rows)),
    ),
    "Parquet": ("parquet", _parquet),
    "Avro": ("avro", _avro),
    "Protobuf": ("pb", _protobuf),
}


def export(folder, name, rows, format="CSV"):
    """The file, and the options that the commands need for it."""
    suffix, write = WRITERS[format]
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}.{suffix}"
    write(path, rows)
    return path, ["--schema", str(path.with_suffix(".proto"))] * (format == "Protobuf")
