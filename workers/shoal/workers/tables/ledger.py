"""The ledger topic: the settings that shaped the state, and how far each source has been read.

Kafka forgets an empty group's offsets after a week. The ledger does not, so a source is never
read again into state that has counted it.
"""

import logging
from collections.abc import Iterator, Sequence

import msgspec
from confluent_kafka import OFFSET_BEGINNING

from shoal.schemas.mapping import Mapper
from shoal.schemas.outputs.topics import Partition, TopicNames
from shoal.schemas.rows import Decision, Decisions
from shoal.schemas.settings.pipeline import Pipeline
from shoal.workers.kafka.topics import NO_ID, Topics
from shoal.workers.kafka.transactions import Transactions
from shoal.workers.steps.clock import wall_ms
from shoal.workers.steps.outgoing import Outgoing, decision_messages
from shoal.workers.steps.parcels import check_format
from shoal.workers.tables.manifest import Manifest, Plan

log = logging.getLogger("shoal")
_MANIFEST = b"\0manifest"


def position_entry(
    pipeline: Pipeline, partition: Partition, topic_id: str, offset: int
) -> Outgoing:
    key, value = "{}/{}".format(*partition), f"{offset} {topic_id}"
    return Outgoing(TopicNames(pipeline).ledger, key.encode(), value.encode(), 0)


class Ledger:
    """The ledger as it stood when this was made."""

    def __init__(self, pipeline: Pipeline, topics: Topics) -> None:
        self._pipeline, self._topic = pipeline, TopicNames(pipeline).ledger
        self._topics, self._entries = topics, dict[bytes, bytes]()
        for batch in topics.read_to_end(self._topic, {0: OFFSET_BEGINNING}):
            self._entries |= {message.key(): message.value() for message in batch.messages}
        self.manifest = msgspec.json.decode(self._entries.pop(_MANIFEST, b"{}"), type=Manifest)

    def position(self, partition: Partition, topic_id: str) -> int:
        """Where to go on reading. A topic that was deleted and made again is a new one."""
        offset, *found = self._entries.get("{}/{}".format(*partition).encode(), b"0").split()
        if not found:
            return OFFSET_BEGINNING
        (topic, index), known_id = partition, found[0].decode()
        if NO_ID in (known_id, topic_id):  # then only one that is too short shows itself as new
            is_the_same = int(offset) <= self._topics.ends(topic, [index])[index]
        else:
            is_the_same = known_id == topic_id
        if is_the_same:
            return int(offset)
        log.warning("%s[%d] was made anew, so it is read from its start", *partition)
        return OFFSET_BEGINNING

    def plan(self) -> Plan:
        """Refuses a pipeline that the stored state cannot follow. Else it also gives a renamed
        model its `was`, by which rows are routed."""
        check_format(self.manifest.format, self._topic)
        read, models = (
            {key.decode().partition("/")[0] for key in self._entries},
            self._pipeline.models,
        )
        plan = Plan(self._pipeline, self.manifest, read, wall_ms())
        for name, home in plan.homes.items():
            if home != (models[name].was or name):
                models[name] = msgspec.structs.replace(models[name], was=home)
        return plan

    def adopt(self, transactions: Transactions) -> Plan:
        """Records this pipeline as the current one."""
        plan = self.plan()
        for note in plan.notes:
            log.warning("%s", note)
        renamed = plan.former_names.items()
        self.write(
            transactions, plan.manifest, [m for pair in renamed for m in self._rulings(*pair)]
        )
        return plan

    def _rulings(self, name: str, former: str) -> Iterator[Outgoing]:
        """Each pair's last one, for the new name's topic, from which a reset would read them."""
        pipeline, latest = self._pipeline, dict[frozenset[object], Decision]()
        topic = TopicNames(pipeline).of_model(former, "decisions")
        count = self._topics.partition_counts().get(topic, 0)
        for batch in (
            self._topics.read_to_end(topic, dict.fromkeys(range(count), OFFSET_BEGINNING))
            if count
            else ()
        ):
            rows = Mapper(pipeline, f"{name}.decisions").map(batch.messages, 0, 0).rows.get(name)
            for decision in rows.rows if isinstance(rows, Decisions) else ():
                latest.pop(pair := frozenset((decision.left, decision.right)), None)
                latest[pair] = decision
        yield from decision_messages(pipeline, name, latest.values())

    def write(
        self, transactions: Transactions, manifest: Manifest, others: Sequence[Outgoing] = ()
    ) -> None:
        if manifest != self.manifest:
            entry = Outgoing(self._topic, _MANIFEST, msgspec.json.encode(manifest), 0)
            transactions.commit([*others, entry])
