"""The model agent: gives the shuffle partitions that this worker holds to their models."""

import time
from collections.abc import Callable
from functools import partial

import msgspec
from confluent_kafka import TopicPartition
from faust.types import TP

from shoal.schemas.outputs.topics import Partition, TopicNames
from shoal.schemas.rows import Refusal
from shoal.schemas.settings.model import ModelSettings
from shoal.workers import metrics
from shoal.workers.kafka.broker import Broker
from shoal.workers.kafka.probe import Sighting
from shoal.workers.kafka.reading import Fetched, fetch, lost
from shoal.workers.kafka.topics import Topics
from shoal.workers.kafka.transactions import CommitFailed, Work
from shoal.workers.steps.clock import wall_ms
from shoal.workers.steps.model_step import ModelStep
from shoal.workers.steps.parcels import Mark, Marks, Parcel, unpack
from shoal.workers.tables.notes import Note, read_notes
from shoal.workers.tables.parking import park, predates_reset, unpark
from shoal.workers.tables.table import Shard, StateTable

_MOST_A_FETCH = 8
_REPORT_EVERY_S = 1.0


class Held(msgspec.Struct):
    """One shuffle partition, with the models that are open on its part of the Table."""

    shard: Shard
    step: ModelStep
    position: int
    reports: dict[str, msgspec.Struct] = {}  # each model's last published metrics


class ModelAgent:
    def __init__(
        self,
        broker: Broker,
        topics: Topics,
        table: StateTable,
        count_refused: Callable[[str, int, list[Refusal]], None],
    ) -> None:
        self._broker, self._table, self._count_refused = broker, table, count_refused
        self._pipeline, self._names = broker.pipeline, TopicNames(broker.pipeline)
        self._topics = topics
        self.consumer = broker.consumer()
        self.held: dict[int, Held] = {}
        self.first_settings: dict[str, ModelSettings] = {}  # from the ledger
        self._counts: list[Callable[[], None]] = []
        self._reported_at = 0.0

    def open(self, index: int) -> None:
        """Opens the models of a partition that the Table has recovered."""
        shard, head = Shard(self._table, index), self._table.data.replicas[index].head
        step = ModelStep(self._pipeline, shard, index, self.first_settings, self._topics.room)
        held = Held(shard, step, head.position)
        self.held[index] = held
        for home in step.names_by_home:
            for parcel in unpark(shard, home):
                self._apply(held, parcel)

    def forget(self, index: int) -> None:
        del self.held[index]

    def resume(self) -> None:
        """Reads on from where each held partition stands."""
        shuffle = self._names.shuffle
        self.consumer.unassign()
        self.consumer.assign([TopicPartition(shuffle, i, h.position) for i, h in self.held.items()])
        metrics.PARTITIONS.set(len(self.held))

    def release(self) -> None:
        """Forgets every partition, and all work not yet committed."""
        self.consumer.unassign()
        self._counts = []
        self.held.clear()
        self._table.reset_state()
        metrics.PARTITIONS.set(0)

    def fetch(self) -> list[Fetched]:
        return fetch(self._broker, self.consumer, _MOST_A_FETCH, 0)

    def take(self, batch: Fetched) -> None:
        held = self.held[batch.partition[1]]
        if batch.gone:
            raise self._why_gone(batch.partition, held.position)
        for message in batch.messages:
            parcel = unpack(message.value())
            if predates_reset(held.shard, parcel.model, message.offset()):
                continue
            if parcel.model in held.step.names_by_home:
                self._apply(held, parcel)
            else:
                self._broker.complain(f"Keeping rows for {parcel.model}, which this pipeline lacks")
                park(held.shard, parcel.model, message.offset(), message.value())
        held.position = max(held.position, batch.next_offset)

    def see(self, sighting: Sighting) -> None:
        ends = ((sighting.ends.get((self._names.shuffle, i), 0), h) for i, h in self.held.items())
        metrics.SHUFFLE_LAG.set(sum(max(0, end - held.position) for end, held in ends))
        # A missing topic is as quiet as an empty one, and has no map agent to say so.
        if marks := [
            Mark(name, 0, 1, quiet_ms=sighting.since_last_ms)
            for name, source in self._pipeline.sources.items()
            if source.topic in sighting.missing
        ]:
            for held in self.held.values():
                for home in held.step.names_by_home:
                    self._apply(held, Parcel(home, Marks(marks)))

    def add_to(self, work: Work) -> None:
        report = time.monotonic() >= self._reported_at + _REPORT_EVERY_S
        if report:
            self._reported_at = time.monotonic()
        for index, held in self.held.items():
            messages, replica = held.step.flush(wall_ms()), self._table.data.replicas[index]
            for name, model in held.step.models.items() if report else ():
                if (current := model.metrics()) != held.reports.get(name):
                    held.reports[name] = current
                    messages.append(held.step.metrics_message(name, current))
            if messages or replica.changed or held.position != replica.head.position:
                *entries, head = replica.changelog(self._names.changelog, index, held.position)
                work.messages += messages + entries
                work.heads.append(head)
                note = msgspec.json.encode(Note(replica.head.commit, held.step.watermarks()))
                work.offsets[self._names.shuffle, index] = TopicPartition(
                    self._names.shuffle, index, held.position, note.decode()
                )
        work.when_committed += self._counts
        self._counts = []

    def committed(self, head_offsets: dict[Partition, int]) -> None:
        for partition, offset in head_offsets.items():
            self._table.data.set_persisted_offset(TP(*partition), offset)

    def close(self) -> None:
        self.release()
        self.consumer.close()

    def _why_gone(self, partition: Partition, position: int) -> Exception:
        """A worker that wakes from a freeze asks for rows that its successor has purged. The
        client may report that only after the worker has recovered, and moved on."""
        first, end = self._topics.spans(self._names.shuffle)[partition]
        index = partition[1]
        commit = read_notes(self._broker, self.consumer, [index])[index].commit
        if first <= position <= end or commit > self._table.data.replicas[index].head.commit:
            return CommitFailed("another worker had taken over, and purged the rows that it used")
        return lost(*partition)

    def _apply(self, held: Held, parcel: Parcel) -> None:
        refusals, rows = held.step.take(parcel, wall_ms()), parcel.content
        if refusals and not isinstance(rows, Marks):
            self._counts.append(partial(self._count_refused, rows.source, rows.partition, refusals))
        if parcel.sent_ms > 0:
            name = held.step.names_by_home[parcel.model]
            self._counts.append(partial(_time_end_to_end, name, parcel.sent_ms))


def _time_end_to_end(model: str, sent_ms: int) -> None:
    metrics.END_TO_END.labels(model).observe(max(0, wall_ms() - sent_ms) / 1000)
