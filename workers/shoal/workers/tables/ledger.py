"""The ledger topic: the settings that shaped the state, and how far each source has been read.

Kafka forgets an empty group's offsets after a week. The ledger does not, so a source is never
read again into state that has counted it.
"""

import logging
from typing import Any

import msgspec
from confluent_kafka import OFFSET_BEGINNING

from shoal.schemas.errors import UsageError
from shoal.schemas.outputs.topics import Partition, TopicNames
from shoal.schemas.settings.model import ModelSettings
from shoal.schemas.settings.pipeline import Pipeline
from shoal.workers.kafka.topics import Topics
from shoal.workers.kafka.transactions import Transactions
from shoal.workers.steps.outgoing import Outgoing
from shoal.workers.steps.parcels import FORMAT, check_format

log = logging.getLogger("shoal")
_MANIFEST = b"\0manifest"
_FREE_TO_CHANGE = {"aliases", "labels", "priority"}


class Manifest(msgspec.Struct):
    format: int = FORMAT
    fingerprints: dict[str, dict[str, Any]] = {}  # of each model that has state, removed or not
    routes: dict[str, list[str]] = {}  # each current model's topics

    def without(self, model: str) -> "Manifest":
        fingerprints = {name: found for name, found in self.fingerprints.items() if name != model}
        routes = {name: topics for name, topics in self.routes.items() if name != model}
        return Manifest(self.format, fingerprints, routes)


def _fingerprint(settings: ModelSettings) -> dict[str, Any]:
    plain = msgspec.json.decode(msgspec.json.encode(settings, enc_hook=int))
    return {key: value for key, value in plain.items() if key not in _FREE_TO_CHANGE}


def position_entry(
    pipeline: Pipeline, partition: Partition, topic_id: str, offset: int
) -> Outgoing:
    key, value = "{}/{}".format(*partition), f"{offset} {topic_id}"
    return Outgoing(TopicNames(pipeline).ledger, key.encode(), value.encode(), 0)


class Ledger:
    """The ledger as it stood when this was made."""

    def __init__(self, pipeline: Pipeline, topics: Topics) -> None:
        self._pipeline, self._topic = pipeline, TopicNames(pipeline).ledger
        self._entries: dict[bytes, bytes] = {}
        for batch in topics.read_to_end(self._topic, {0: OFFSET_BEGINNING}):
            self._entries |= {message.key(): message.value() for message in batch.messages}
        self.manifest = msgspec.json.decode(self._entries.pop(_MANIFEST, b"{}"), type=Manifest)

    def position(self, partition: Partition, topic_id: str) -> int:
        """Where to go on reading. A topic that was deleted and made again is a new one."""
        offset, *found = self._entries.get("{}/{}".format(*partition).encode(), b"0").split()
        if found == [topic_id.encode()]:
            return int(offset)
        if found:
            log.warning("%s[%d] was made anew, so it is read from its start", *partition)
        return OFFSET_BEGINNING

    def check(self) -> None:
        """Refuses a pipeline whose settings do not fit the stored state."""
        check_format(self.manifest.format, self._topic)
        for name, settings in self._pipeline.models.items():
            now = _fingerprint(settings)
            for key, before in self.manifest.fingerprints.get(name, {}).items():
                if now.get(key) != before:
                    raise UsageError(
                        f"models.{name}.{key}: differs from what the stored state was built with "
                        f"({msgspec.json.encode(before).decode()}). Set it back, give the model a "
                        "new name, or start over with `shoal reset`."
                    )

    def adopt(self, transactions: Transactions) -> None:
        """Checks this pipeline, and records it as the current one."""
        self.check()
        models, sources = self._pipeline.models, self._pipeline.sources.values()
        routes = {name: sorted({s.topic for s in sources if name in s.models}) for name in models}
        read = {key.decode().partition("/")[0] for key in self._entries}
        for name, topics in routes.items():
            for topic in sorted(read.intersection(topics) - {*self.manifest.routes.get(name, ())}):
                log.warning(
                    "Model %s takes %s from here on: its start is already read", name, topic
                )
        for name in self.manifest.fingerprints.keys() - models.keys():
            log.warning("Removed model %s still has state. `shoal reset --model` deletes it", name)
        fingerprints = {name: _fingerprint(settings) for name, settings in models.items()}
        self.write(
            transactions, Manifest(FORMAT, self.manifest.fingerprints | fingerprints, routes)
        )

    def write(self, transactions: Transactions, manifest: Manifest) -> None:
        if manifest != self.manifest:
            transactions.commit(
                [Outgoing(self._topic, _MANIFEST, msgspec.json.encode(manifest), 0)]
            )
