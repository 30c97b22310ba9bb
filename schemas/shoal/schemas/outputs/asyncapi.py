"""An AsyncAPI 3 document of the topics that one pipeline reads and writes."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from shoal.schemas.loading.file_schema import Schema
from shoal.schemas.outputs.contracts import Contract
from shoal.schemas.outputs.dead_letters import DEAD_LETTER_HEADERS
from shoal.schemas.outputs.encoding import avro_schema, connect_schema
from shoal.schemas.outputs.json_schemas import VERSION, definitions, identifier
from shoal.schemas.outputs.shapes import Shape
from shoal.schemas.outputs.topics import Keeping, Topic, TopicNames
from shoal.schemas.settings.pipeline import Pipeline

_SCHEMAS = "#/components/schemas/"


class _Channel(NamedTuple):
    topic: str
    action: str  # the worker's
    messages: dict[str, Schema]
    keeping: Keeping = "as the broker does"


def asyncapi(
    pipeline: Pipeline,
    topics: Mapping[str, Topic],
    metrics: list[Contract],
    shapes: Mapping[str, Shape],
) -> Schema:
    """`topics` and `metrics` are those of the pipeline's models, and `shapes` are by topic."""
    channels, operations = {}, {}
    for topic, action, messages, keeping in _channels(pipeline, topics, metrics):
        name = _component_name(topic)
        if pipeline.output.format != "json" and topic in shapes:
            typed = _with_schema(shapes[topic], pipeline.output.format)
            messages = {own: message | typed for own, message in messages.items()}
        channels[name] = {"address": topic, "messages": messages}
        if keeping != "as the broker does":
            policy = "compact" if keeping == "compacted" else "delete"
            configuration = {"topicConfiguration": {"cleanup.policy": [policy]}}
            channels[name]["bindings"] = {"kafka": configuration}
        operations[f"{action}.{name}"] = {
            "action": action,
            "channel": {"$ref": f"#/channels/{name}"},
        }
    contracts = [*(topic.contract for topic in topics.values()), *metrics]
    secure = "ssl" in str(pipeline.kafka.get("security.protocol", "")).lower()
    hosts = str(pipeline.kafka.get("bootstrap.servers", "localhost:9092")).split(",")
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": pipeline.name,
            "version": str(VERSION),
            "description": "A Shoal pipeline. Read its topics with isolation.level=read_committed.",
        },
        "servers": {
            f"broker-{number}": {"host": host.strip(), "protocol": "kafka" + "-secure" * secure}
            for number, host in enumerate(hosts, 1)
        },
        "channels": channels,
        "operations": operations,
        "components": {"schemas": definitions(contracts, _SCHEMAS)},
    }


def _channels(
    pipeline: Pipeline, topics: Mapping[str, Topic], metrics: list[Contract]
) -> Iterator[_Channel]:
    names = TopicNames(pipeline)
    read: dict[str, dict[str, Schema]] = {}
    for name, source in pipeline.sources.items():
        summary = f"Read as {source.format}, for {', '.join(source.models)}."
        message = {"title": name, "summary": summary}
        read.setdefault(source.topic, {})[f"source.{_component_name(name)}"] = message
    yield from (_Channel(topic, "receive", messages) for topic, messages in read.items())

    for name, (contract, keeping, is_input, _) in topics.items():
        messages = _messages([contract], has_tombstones=keeping == "compacted")
        yield _Channel(name, "receive" if is_input else "send", messages, keeping)
    yield _Channel(names.metrics, "send", _messages(metrics, has_tombstones=False))

    headers = {
        name: {"type": "string", "description": text} for name, text in DEAD_LETTER_HEADERS.items()
    }
    letter = {
        "summary": "The key, value and headers as received, or else a refused row as JSON.",
        "contentType": "application/octet-stream",
        "headers": {"type": "object", "properties": headers},
    }
    yield _Channel(names.dead_letters, "send", {"dead-letters": letter}, "expiring")


def _messages(contracts: Iterable[Contract], has_tombstones: bool) -> dict[str, Schema]:
    messages = {}
    for contract in contracts:
        payload: Schema = {"$ref": _SCHEMAS + contract.value.__name__}
        messages[contract.name] = {
            "name": identifier(contract.name),
            "contentType": "application/json",
            "payload": {"anyOf": [payload, {"type": "null"}]} if has_tombstones else payload,
            "bindings": {"kafka": {"key": {"type": "string", "description": contract.key}}},
        }
    return messages


def _with_schema(shape: Shape, format: str) -> Schema:
    if format == "avro":
        payload = {
            "schemaFormat": "application/vnd.apache.avro;version=1.9.0",
            "schema": avro_schema(shape),
        }
        return {"contentType": "application/octet-stream", "payload": payload}
    wrapper = {"schema": {"const": connect_schema(shape)}, "payload": {"type": "object"}}
    return {"payload": {"type": ["object", "null"], "properties": wrapper}}


def _component_name(name: str) -> str:
    return re.sub(r"[^\w.-]", lambda found: f"_{ord(found[0]):x}_", name, flags=re.ASCII)
