"""An AsyncAPI 3 document of the topics that one pipeline reads and writes."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from shoal.schemas.settings.clusters import ClusterSettings
from shoal.schemas.settings.pipeline import Pipeline
from shoal.workers.contracts.json_schemas import TYPES, VERSION, Schema, definitions, identifier
from shoal.workers.kafka.topics import own_topics
from shoal.workers.steps.names import Names
from shoal.workers.steps.outgoing import CONNECT, SHOAL

_SCHEMAS = "#/components/schemas/"
_KEYS = {
    "clusters": "The value of the model's `key`, or empty.",
    "cluster-events": "KEY/ID, without the part that the event lacks.",
    "labels": "The key of the point's message.",
    "cluster-metrics": "The model's name.",
    "entities": "The entity's id. A null value says that the entity has ended.",
    "links": "SOURCE/ID. A null value says that the record was deleted.",
    "entity-events": "The entity's id, where the event has one.",
    "entity-metrics": "The model's name.",
    "decisions": "Not read.",
}
DEAD_LETTER_HEADERS = {
    CONNECT + "topic": "The message's topic.",
    CONNECT + "partition": "Its partition.",
    CONNECT + "offset": "Its offset.",
    CONNECT + "connector.name": "The pipeline's name.",
    CONNECT + "stage": "`VALUE_CONVERTER`, `TRANSFORMATION` or `TASK_PUT`.",
    CONNECT + "exception.class.name": "The reason: `decode`, `field`, `limit`, `future` or `late`.",
    CONNECT + "exception.message": "The cause, in words that quote no value.",
    SHOAL + "source": "The source that read it.",
    SHOAL + "model": "The model that did not get it. Absent if none did.",
    SHOAL + "field": "The field at fault, if one is.",
    SHOAL + "timestamp": "The message's timestamp. Absent if the value is a mapped row.",
    SHOAL + "truncated": "Its size in bytes, if it was too large to keep whole.",
}


class _Channel(NamedTuple):
    topic: str
    action: str  # the worker's
    messages: dict[str, Schema]


def asyncapi(pipeline: Pipeline) -> Schema:
    channels, operations, settings = {}, {}, own_topics(pipeline)
    used: set[str] = set()
    for topic, action, messages in _channels(pipeline):
        name = _component_name(topic)
        channels[name] = {"address": topic, "messages": messages}
        if policy := settings.get(topic, {}).get("cleanup.policy"):
            configuration = {"topicConfiguration": {"cleanup.policy": [policy]}}
            channels[name]["bindings"] = {"kafka": configuration}
        operations[f"{action}.{name}"] = {
            "action": action,
            "channel": {"$ref": f"#/channels/{name}"},
        }
        used |= messages.keys()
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
        "components": {"schemas": definitions([name for name in TYPES if name in used], _SCHEMAS)},
    }


def _channels(pipeline: Pipeline) -> Iterator[_Channel]:
    names = Names(pipeline)
    read: dict[str, dict[str, Schema]] = {}
    for name, source in pipeline.sources.items():
        summary = f"Read as {source.format}, for {', '.join(source.models)}."
        message = {"title": name, "summary": summary}
        read.setdefault(source.topic, {})[f"source.{_component_name(name)}"] = message
    yield from (_Channel(topic, "receive", messages) for topic, messages in read.items())

    metrics: dict[str, Schema] = {}
    for name, model in pipeline.models.items():
        if isinstance(model, ClusterSettings):
            kinds = ["clusters", "cluster-events", *(["labels"] if model.labels else [])]
            metrics |= _message("cluster-metrics")
        else:
            kinds = ["entities", "links", "entity-events"]
            metrics |= _message("entity-metrics")
            yield _Channel(names.output(name, "decisions"), "receive", _message("decisions"))
        for kind in kinds:
            yield _Channel(names.output(name, kind.rpartition("-")[2]), "send", _message(kind))
    yield _Channel(names.metrics, "send", metrics)

    headers = {
        name: {"type": "string", "description": text} for name, text in DEAD_LETTER_HEADERS.items()
    }
    letter = {
        "summary": "The key, value and headers as received, or else a refused row as JSON.",
        "contentType": "application/octet-stream",
        "headers": {"type": "object", "properties": headers},
    }
    yield _Channel(names.dead_letters, "send", {"dead-letters": letter})


def _message(kind: str) -> dict[str, Schema]:
    payload: Schema = {"$ref": _SCHEMAS + TYPES[kind].__name__}
    if kind in ("entities", "links"):
        payload = {"anyOf": [payload, {"type": "null"}]}
    message = {
        "name": identifier(kind),
        "contentType": "application/json",
        "payload": payload,
        "bindings": {"kafka": {"key": {"type": "string", "description": _KEYS[kind]}}},
    }
    return {kind: message}


def _component_name(name: str) -> str:
    return re.sub(r"[^\w.-]", lambda found: f"_{ord(found[0]):x}_", name, flags=re.ASCII)
