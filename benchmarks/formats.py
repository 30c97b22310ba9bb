"""Times each message format through the mapping stage, beside its bare parsing library."""

import argparse
import csv
import io
import json
import random
import re
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode

import fastavro
import msgspec
from confluent_kafka import Message
from google.protobuf import json_format, message_factory
from lxml import etree

from shoal.schemas.formats import proto_schema
from shoal.schemas.loading import parse_pipeline
from shoal.schemas.mapping import Mapper
from shoal.schemas.values.dates import format_time

BATCH = 5000
ROUNDS = 15
NOW_MS = 1_800_000_000_000
CITIES = ("berlin", "lisbon", "oslo", "vienna")
TYPES = {"id": "string", "city": "string", "x": "double", "y": "double", "fare": "double"}
TYPES |= {"status": "string", "at": "string", "sent": "double"}
POINTS = {"type": "clusters", "fields": ["x", "y"]}
RECORDS = {
    "type": "entities",
    "fields": {"city": "name", "status": "category", "fare": "number", "x": "number"},
}
Ride = dict[str, Any]


class Format(NamedTuple):
    name: str
    source: dict[str, Any]
    write: Callable[[Ride], bytes]
    library: str
    parse: Callable[[bytes], object]


def make_rides() -> list[Ride]:
    draw = random.Random(1)
    return [
        {
            "id": f"r{number:06}",
            "city": draw.choice(CITIES),
            "x": round(draw.uniform(0, 100), 4),
            "y": round(draw.uniform(0, 100), 4),
            "fare": round(draw.uniform(3, 60), 2),
            "status": draw.choice(("done", "open")),
            "at": format_time(time_ms := NOW_MS - 10**7 + number * 7),
            "sent": time_ms / 1000,
        }
        for number in range(BATCH)
    ]


def text_formats() -> list[Format]:
    def joined(mark: str) -> Callable[[Ride], bytes]:
        return lambda ride: mark.join(map(str, ride.values())).encode()

    def cells(mark: str) -> Callable[[bytes], object]:
        return lambda value: next(csv.reader([value.decode()], delimiter=mark))

    def xml(ride: Ride) -> bytes:
        return f"<r>{''.join(f'<{k}>{v}</{k}>' for k, v in ride.items())}</r>".encode()

    def pairs(ride: Ride) -> bytes:
        return " ".join(f"{name}={value}" for name, value in ride.items()).encode()

    def event(ride: Ride) -> bytes:
        origin = {"version": "3.0.0", "connector": "postgresql", "db": "app", "table": "rides"}
        return msgspec.json.encode({"before": None, "after": ride, "source": origin, "op": "c"})

    decode = msgspec.json.Decoder().decode
    line = re.compile(" ".join(rf"(?P<{name}>\S+)" for name in TYPES))
    pair = re.compile(r'(\w+)=("[^"]*"|\S*)')
    columns = {"columns": list(TYPES)}
    return [
        Format("JSON", {}, msgspec.json.encode, "msgspec", decode),
        Format("Debezium, JSON", {"format": "debezium"}, event, "msgspec", decode),
        Format("CSV", {"format": "csv", **columns}, joined(","), "csv", cells(",")),
        Format("TSV", {"format": "tsv", **columns}, joined("\t"), "csv", cells("\t")),
        Format(
            "XML",
            {"format": "xml"},
            xml,
            "lxml",
            lambda value: {child.tag: child.text for child in etree.fromstring(value)},
        ),
        Format(
            "Text, pattern",
            {"format": "text", "pattern": line.pattern},
            joined(" "),
            "re",
            lambda value: (found := line.fullmatch(value.decode())) and found.groupdict(),
        ),
        Format(
            "Text, key=value", {"format": "text"}, pairs, "re", lambda v: pair.findall(v.decode())
        ),
        Format(
            "Form",
            {"format": "form"},
            lambda ride: urlencode(ride).encode(),
            "urllib",
            lambda value: parse_qsl(value.decode()),
        ),
    ]


def binary_formats(folder: Path) -> list[Format]:
    fields = [{"name": name, "type": kind} for name, kind in TYPES.items()]
    avro = {"type": "record", "name": "Ride", "fields": fields}
    (folder / "ride.avsc").write_text(json.dumps(avro))
    schema = fastavro.parse_schema(avro)

    def write_avro(ride: Ride) -> bytes:
        fastavro.schemaless_writer(stream := io.BytesIO(), schema, ride)
        return stream.getvalue()

    lines = "".join(f"{kind} {name} = {n};" for n, (name, kind) in enumerate(TYPES.items(), 1))
    (folder / "ride.proto").write_text(f'syntax = "proto3"; message Ride {{{lines}}}')
    descriptor = proto_schema.from_file(folder / "ride.proto").message_types_by_name["Ride"]
    proto = message_factory.GetMessageClass(descriptor)

    def protobuf(library: str, parse: Callable[[bytes], object]) -> Format:
        source = {"format": "protobuf", "schema": str(folder / "ride.proto")}
        return Format("Protobuf", source, lambda r: proto(**r).SerializeToString(), library, parse)

    return [
        Format(
            "Avro",
            {"format": "avro", "schema": str(folder / "ride.avsc")},
            write_avro,
            "fastavro",
            lambda value: fastavro.schemaless_reader(io.BytesIO(value), schema),
        ),
        protobuf("protobuf, to a dict", lambda v: json_format.MessageToDict(proto.FromString(v))),
        protobuf("protobuf, no field read", proto.FromString),
    ]


def measure(form: Format, models: list[dict[str, Any]], rides: list[Ride]) -> list[float]:
    """Microseconds a message: the library's, then Shoal's for each model."""
    messages = [
        Message(value=form.write(ride), offset=offset, timestamp=(1, NOW_MS))
        for offset, ride in enumerate(rides)
    ]

    def mapping(model: dict[str, Any]) -> Callable[[], object]:
        source = {"topic": "rides", "to": "m", "id": "id", **form.source}
        pipeline = parse_pipeline({"name": "b", "sources": {"s": source}, "models": {"m": model}})
        mapper = Mapper(pipeline, "s")
        mapped = mapper.map(messages, 0, NOW_MS)
        if mapped.refusals or not mapped.rows:
            raise SystemExit(f"{form.name}: {mapped.refusals[:1]}")
        return lambda: mapper.map(messages, 0, NOW_MS)

    parse = form.parse
    jobs = [lambda: [parse(message.value() or b"") for message in messages], *map(mapping, models)]
    best = [float("inf")] * len(jobs)
    for _ in range(ROUNDS):
        for index, job in enumerate(jobs):
            start = time.process_time()
            job()
            best[index] = min(best[index], time.process_time() - start)
    return [seconds / len(messages) * 1e6 for seconds in best]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="not used: the messages are generated")
    parser.add_argument("--plots", help="not used")
    parser.parse_args()
    rides = make_rides()
    size = sum(len(msgspec.json.encode(ride)) for ride in rides) // len(rides)
    print(
        "## Formats\n\n"
        f"Generated messages of eight fields ({size} bytes as JSON), {BATCH:,} a call, as "
        "confluent-kafka's own objects. The library only parses each message into Python values. "
        "Shoal also checks limits, watches for new fields, and maps two fields to points or five "
        f"to records. Figures are CPU microseconds a message, the best of {ROUNDS} rounds.\n\n"
        "| Format | Library | Library, µs | To points, µs | Ratio | To records, µs | Ratio |\n"
        "|---|---|--:|--:|--:|--:|--:|"
    )
    with TemporaryDirectory() as folder:
        for form in [*text_formats(), *binary_formats(Path(folder))]:
            bare, *ours = measure(form, [POINTS, RECORDS], rides)
            cells = "".join(f" {micros:.2f} | {micros / bare:.1f}× |" for micros in ours)
            print(f"| {form.name} | {form.library} | {bare:.2f} |{cells}", flush=True)

    windows = {
        "Count window": POINTS,
        "Count window, by key": POINTS | {"key": "city"},
        "Time window, message timestamp": POINTS | {"window": {"duration": "1m"}},
        "Time window, numeric time": POINTS | {"window": {"duration": "1m", "time": "sent"}},
        "Time window, ISO 8601": POINTS | {"window": {"duration": "1m", "time": "at"}},
    }
    bare, *ours = measure(text_formats()[0], list(windows.values()), rides)
    print("\n| JSON to points | µs | Ratio to msgspec | Messages a second |\n|---|--:|--:|--:|")
    for name, micros in zip(windows, ours, strict=True):
        print(f"| {name} | {micros:.2f} | {micros / bare:.1f}× | {round(1e6 / micros, -4):,.0f} |")


if __name__ == "__main__":
    main()
