"""The model agent: gives the shuffle partitions that this worker holds to their models.

The models take turns, and the one that has lately had the least time is next.
"""

import time
from collections import deque
from collections.abc import Callable
from functools import partial

import msgspec
from confluent_kafka import TopicPartition
from faust.types import TP

from shoal.schemas.outputs.encoding import Encode
from shoal.schemas.outputs.topics import Partition, TopicNames
from shoal.schemas.rows import Memo, Refusal
from shoal.schemas.settings.model import ModelSettings
from shoal.workers import metrics
from shoal.workers.kafka.broker import Broker
from shoal.workers.kafka.probe import Sighting
from shoal.workers.kafka.reading import Fetched, fetch, lost
from shoal.workers.kafka.topics import Topics
from shoal.workers.kafka.transactions import CommitFailed, Work
from shoal.workers.steps.budget import Budget
from shoal.workers.steps.clock import wall_ms
from shoal.workers.steps.holds import MAX_BACKLOG_BYTES
from shoal.workers.steps.inbox import Inbox
from shoal.workers.steps.model_step import ModelStep
from shoal.workers.steps.openings import Openings
from shoal.workers.steps.outgoing import Outgoing
from shoal.workers.steps.parcels import Mark, Marks, Parcel, addressee, unpack
from shoal.workers.tables.notes import Note, read_notes
from shoal.workers.tables.parking import park, parked, predates_reset, unpark
from shoal.workers.tables.table import Shard, StateTable

_MOST_A_FETCH = 256
_REPORT_EVERY_S = 1.0
_MOST_WAITING_BYTES = 4 * MAX_BACKLOG_BYTES  # past this, mapping has not slowed in time
_MOST_NOTED = 10  # models' backlogs, as Kafka keeps only 4 kB beside an offset
_SWELLING = 8  # times their own bytes, that rows may make in outputs and state


class Held(msgspec.Struct):
    """One shuffle partition, with the models that are open on its part of the Table."""

    shard: Shard
    step: ModelStep
    inbox: Inbox
    parked: dict[str, deque[bytes]]  # by home; these come before the inbox's
    used_s: dict[str, float]  # by home, halved with each cycle
    noted_to: int  # how far it had read, when it last noted what waits
    messages: list[Outgoing] = []
    made_bytes: int = 0  # of those, and of the changes that go with them
    reports: dict[str, msgspec.Struct] = {}  # each model's last published metrics

    def has_rows(self, home: str) -> bool:
        return bool(self.parked[home]) or home in self.inbox.waiting_bytes

    def wanting_turns(self) -> list[str]:
        names = self.step.names_by_home
        return [home for home in names if self.has_rows(home) or names[home] in self.step.busy]


class ModelAgent:
    def __init__(
        self,
        broker: Broker,
        topics: Topics,
        table: StateTable,
        budget: Budget,
        count_refused: Callable[[str, int, list[Refusal]], None],
        owner: str,
    ) -> None:
        """`owner` is the worker's transactional id."""
        self._owner = owner
        self._broker, self._table, self._count_refused = broker, table, count_refused
        self._pipeline, self._names = broker.pipeline, TopicNames(broker.pipeline)
        self._topics, self._budget = topics, budget
        self.consumer = broker.consumer()
        self.held: dict[int, Held] = {}
        self.first_settings: dict[str, ModelSettings] = {}  # from the ledger
        self.encoders: dict[str, Encode] = {}
        self._counts: list[Callable[[], None]] = []
        self._reported_at = 0.0

    def openings(self, index: int) -> Openings:
        local = self._table.data.replicas[index].local
        return Openings(
            self._pipeline, Shard(self._table, index), index, self.first_settings, local
        )

    def open(self, openings: Openings) -> None:
        """Opens the models of a partition that the Table has recovered."""
        index, step = openings.partition, ModelStep(openings, self._topics.room, self.encoders)
        shard, head = Shard(self._table, index), self._table.data.replicas[index].head
        homes = step.names_by_home
        waiting = {home: parked(shard, home) for home in homes}
        inbox = Inbox(head.position, head.ahead)
        self.held[index] = Held(
            shard, step, inbox, waiting, dict.fromkeys(homes, 0.0), head.position
        )
        self.consumer.incremental_assign(
            [TopicPartition(self._names.shuffle, index, head.position)]
        )
        metrics.PARTITIONS.set(len(self.held))

    def forget(self, index: int) -> None:
        del self.held[index]
        self.consumer.incremental_unassign([TopicPartition(self._names.shuffle, index)])
        metrics.PARTITIONS.set(len(self.held))

    def release(self) -> None:
        """Forgets all work not yet committed, once its partitions have been."""
        self._counts = []

    @property
    def is_behind(self) -> bool:
        return any(held.wanting_turns() for held in self.held.values())

    def fetch(self) -> list[Fetched]:
        if sum(h.inbox.waiting_bytes.total() for h in self.held.values()) > _MOST_WAITING_BYTES:
            return []
        return fetch(self._broker, self.consumer, _MOST_A_FETCH, 0)

    def take(self, batch: Fetched) -> None:
        if not (held := self.held.get(batch.partition[1])):
            return
        if batch.gone:
            raise self._why_gone(batch.partition, held.inbox.read_to)
        for message in batch.messages:
            home = addressee(packed := message.value())
            if not predates_reset(held.shard, home, message.offset()):
                if home not in held.parked and held.step.open_for_memos(home):
                    held.parked[home], held.used_s[home] = parked(held.shard, home), 0.0
                held.inbox.add(home, message.offset(), packed)
        held.inbox.read_to = max(held.inbox.read_to, batch.next_offset)

    def work(self, until: float) -> None:
        """Gives turns, until the cycle's time or its bytes are spent."""
        unweighed_bytes = 0
        for held in self.held.values():
            held.used_s = {home: used_s / 2 for home, used_s in held.used_s.items()}
        while turns := [(held, h) for held in self.held.values() for h in held.wanting_turns()]:
            held, home = min(turns, key=lambda turn: turn[0].used_s[turn[1]])
            started = time.monotonic()
            unweighed_bytes += self._turn(held, home)
            if held.step.busy or unweighed_bytes * _SWELLING >= self._budget.room():
                self._collect()
                unweighed_bytes = 0
            held.used_s[home] += time.monotonic() - started
            if time.monotonic() >= until or not self._budget.room():
                break
        self._park_for_others()

    def _turn(self, held: Held, home: str) -> int:
        """Returns the size of the parcel that it took, if any."""
        name = held.step.names_by_home[home]
        if not (held.step.models[name].takes_rows and held.has_rows(home)):
            held.step.advance(name, wall_ms())
            return 0
        keys = held.parked[home]
        packed = unpark(held.shard, keys.popleft()) if keys else held.inbox.pop(home)[1]
        self._apply(held, unpack(packed))
        return len(packed)

    def _collect(self) -> None:
        for held in self.held.values():
            held.messages += held.step.collect()
            held.made_bytes += (made := held.step.take_made_bytes())
            self._budget.spent += made

    def _park_for_others(self) -> None:
        for held in self.held.values():
            for home in held.inbox.waiting_bytes.keys() - held.step.names_by_home.keys():
                self._broker.complain(f"Keeping rows for {home}, which this pipeline lacks")
                while home in held.inbox.waiting_bytes and self._budget.room():
                    offset, packed = held.inbox.pop(home)
                    park(held.shard, home, offset, packed)
                    self._budget.spent += len(packed)

    def see(self, sighting: Sighting) -> None:
        ends = ((sighting.ends.get((self._names.shuffle, i), 0), h) for i, h in self.held.items())
        metrics.SHUFFLE_LAG.set(
            sum(max(0, end - h.inbox.read_to) + len(h.inbox) for end, h in ends)
        )
        # A missing topic is as quiet as an empty one, and has no map agent to say so.
        if marks := [
            Mark(name, 0, 1, quiet_ms=sighting.since_last_ms)
            for name, source in self._pipeline.sources.items()
            if source.topic in sighting.missing
        ]:
            for held in self.held.values():
                for home in held.step.names_by_home:
                    if not held.has_rows(home):  # which may be of that topic
                        self._apply(held, Parcel(home, Marks(marks)))

    def add_to(self, work: Work) -> None:
        report = time.monotonic() >= self._reported_at + _REPORT_EVERY_S
        if report:
            self._reported_at = time.monotonic()
        for index, held in self.held.items():
            step, inbox, replica = held.step, held.inbox, self._table.data.replicas[index]
            messages, held.messages = held.messages + step.flush(wall_ms()), []
            work.size, held.made_bytes = work.size + held.made_bytes + step.take_made_bytes(), 0
            for name, model in step.models.items() if report else ():
                if (current := model.metrics()) != held.reports.get(name):
                    held.reports[name] = current
                    messages.append(step.metrics_message(name, current))
            place = inbox.position, inbox.ahead
            has_moved = place != (replica.head.position, replica.head.ahead)
            if messages or replica.changed or has_moved or held.noted_to != inbox.read_to:
                held.noted_to = inbox.read_to
                *entries, head = replica.changelog(self._names.changelog, index, *place)
                work.messages += messages + entries
                work.heads.append(head)
                waiting = dict(inbox.waiting_bytes.most_common(_MOST_NOTED))
                note = Note(replica.head.commit, step.watermarks(), waiting, self._owner)
                work.offsets[self._names.shuffle, index] = TopicPartition(
                    self._names.shuffle, index, place[0], msgspec.json.encode(note).decode()
                )
        work.when_committed += self._counts
        self._counts = []

    def committed(self, head_offsets: dict[Partition, int]) -> None:
        for partition, offset in head_offsets.items():
            self._table.data.set_persisted_offset(TP(*partition), offset)

    def close(self) -> None:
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
        if refusals and not isinstance(rows, Marks | Memo):
            self._counts.append(partial(self._count_refused, rows.source, rows.partition, refusals))
        if parcel.sent_ms > 0:
            name = held.step.names_by_home[parcel.model]
            self._counts.append(partial(_time_end_to_end, name, parcel.sent_ms))


def _time_end_to_end(model: str, sent_ms: int) -> None:
    metrics.END_TO_END.labels(model).observe(max(0, wall_ms() - sent_ms) / 1000)
