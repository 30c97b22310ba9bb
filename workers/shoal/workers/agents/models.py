"""The model agent's side: the shuffle partitions that this worker holds, with their state."""

import gc
import logging
import time
from collections.abc import Callable, MutableMapping
from functools import partial

import msgspec
from confluent_kafka import TopicPartition

from shoal.schemas.outputs.topics import Partition, TopicNames
from shoal.schemas.rows import Refusal
from shoal.workers import metrics
from shoal.workers.agents.probe import Sighting
from shoal.workers.agents.work import Note, Work, now_ms
from shoal.workers.home import Home
from shoal.workers.kafka.broker import Broker
from shoal.workers.kafka.reading import Fetched, fetch, lost, stable_offsets
from shoal.workers.kafka.state import State
from shoal.workers.kafka.topics import Topics, erase_period_ms
from shoal.workers.steps.model_step import ModelStep
from shoal.workers.steps.parcels import Marks, Parcel, unpack
from shoal.workers.steps.parking import park, predates_reset, unpark

log = logging.getLogger("shoal")
_MOST_A_FETCH = 8
_REPORT_EVERY_S = 1.0


class Held(msgspec.Struct):
    """One shuffle partition: the value of the Faust Table under that partition's number."""

    state: State
    step: ModelStep
    position: int
    reports: dict[str, msgspec.Struct] = {}  # each model's last published metrics


class Models:
    def __init__(
        self,
        broker: Broker,
        topics: Topics,
        home: Home,
        table: MutableMapping[int, Held],
        count_refused: Callable[[str, int, list[Refusal]], None],
    ) -> None:
        self._broker, self._topics = broker, topics
        self._pipeline, self._names = broker.pipeline, TopicNames(broker.pipeline)
        self._home, self.table, self._count_refused = home, table, count_refused
        self._consumer = broker.consumer()
        self._counts: list[Callable[[], None]] = []
        self._reported_at = 0.0

    def release(self) -> None:
        """Forgets every partition, and all work not yet committed."""
        self._consumer.unassign()
        self._counts = []
        while self.table:
            self.table.popitem()[1].state.close()
        metrics.PARTITIONS.set(0)

    def own(self, assigned: set[Partition]) -> None:
        """Keeps the state that nobody else has committed to since, and restores the rest."""
        shuffle = self._names.shuffle
        mine = [partition for partition in assigned if partition[0] == shuffle]
        offsets = stable_offsets(self._broker, self._consumer, mine)
        commits = {index: Note.of(offsets.get((shuffle, index))).commit for _, index in mine}
        for index, held in list(self.table.items()):
            if commits.get(index) != held.state.head.commit:
                self.table.pop(index).state.close()
        if new := {index: commit for index, commit in commits.items() if index not in self.table}:
            with metrics.RECOVERY.time():
                self._restore(new)
        self._consumer.unassign()
        self._consumer.assign(
            [TopicPartition(shuffle, i, h.position) for i, h in self.table.items()]
        )
        metrics.PARTITIONS.set(len(self.table))

    def fetch(self) -> list[Fetched]:
        return fetch(self._broker, self._consumer, _MOST_A_FETCH, 0)

    def take(self, batch: Fetched) -> None:
        held = self.table[batch.partition[1]]
        if batch.gone:
            raise lost(*batch.partition)
        for message in batch.messages:
            parcel = unpack(message.value())
            if predates_reset(held.state, parcel.model, message.offset()):
                continue
            if parcel.model in held.step.models:
                self._apply(held, parcel)
            else:
                self._broker.complain(f"Keeping rows for {parcel.model}, which this pipeline lacks")
                park(held.state, parcel.model, message.offset(), message.value())
        held.position = max(held.position, batch.next_offset)

    def see(self, sighting: Sighting) -> None:
        ends = ((sighting.ends.get((self._names.shuffle, i), 0), h) for i, h in self.table.items())
        metrics.SHUFFLE_LAG.set(sum(max(0, end - held.position) for end, held in ends))

    def add_to(self, work: Work) -> None:
        report = time.monotonic() >= self._reported_at + _REPORT_EVERY_S
        if report:
            self._reported_at = time.monotonic()
        for index, held in self.table.items():
            messages = held.step.flush(now_ms())
            for name, model in held.step.models.items() if report else ():
                if (current := model.metrics()) != held.reports.get(name):
                    held.reports[name] = current
                    messages.append(held.step.metrics_message(name, current))
            if messages or held.state.changed or held.position != held.state.head.position:
                *entries, head = held.state.changelog(self._names.changelog, index, held.position)
                work.messages += messages + entries
                work.heads.append(head)
                note = msgspec.json.encode(Note(held.state.head.commit, held.step.watermarks()))
                work.offsets[self._names.shuffle, index] = TopicPartition(
                    self._names.shuffle, index, held.position, note.decode()
                )
        work.when_committed += self._counts
        self._counts = []

    def committed(self, head_offsets: dict[Partition, int]) -> None:
        for (_, index), offset in head_offsets.items():
            self.table[index].state.committed(offset, now_ms())

    def close(self) -> None:
        self.release()
        self._consumer.close()

    def _restore(self, commits: dict[int, int]) -> None:
        started, changelog = time.monotonic(), self._names.changelog
        identity, max_age_ms = self._topics.identity(changelog), erase_period_ms(self._pipeline)
        states = {i: State(self._home.store(i), identity, now_ms(), max_age_ms) for i in commits}
        try:
            starts = {index: state.changelog_offset for index, state in states.items()}
            for batch in self._topics.read_to_end(changelog, starts):
                states[batch.partition[1]].restore(batch)
            for index, commit in commits.items():
                state = states[index]
                state.restored(now_ms())
                if state.head.commit < commit:
                    raise lost(changelog, index)
                step = ModelStep(self._pipeline, state, index)
                held = self.table[index] = Held(states.pop(index), step, state.head.position)
                for model in step.models:
                    for parcel in unpark(state, model):
                        self._apply(held, parcel)
                self._broker.on_work()
        finally:
            for state in states.values():
                state.close()
        gc.collect()
        metrics.RECOVERED.inc(len(commits))
        log.info("Restored partitions %s in %.1f s", sorted(commits), time.monotonic() - started)

    def _apply(self, held: Held, parcel: Parcel) -> None:
        refusals, rows = held.step.take(parcel, now_ms()), parcel.content
        if refusals and not isinstance(rows, Marks):
            self._counts.append(partial(self._count_refused, rows.source, rows.partition, refusals))
        if parcel.sent_ms > 0:
            self._counts.append(partial(_time_end_to_end, parcel.model, parcel.sent_ms))


def _time_end_to_end(model: str, sent_ms: int) -> None:
    metrics.END_TO_END.labels(model).observe(max(0, now_ms() - sent_ms) / 1000)
