"""The map agent: the source partitions that this worker reads, and where it is in each."""

import logging
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Container, Iterator
from functools import partial

from confluent_kafka import TopicPartition

from shoal.engine.kinds import kind_of
from shoal.engine.model import Preparation
from shoal.schemas.errors import Unavailable
from shoal.schemas.mapping import Mapper
from shoal.schemas.outputs.topics import Partition
from shoal.schemas.rows import Mapped, Points, Refusal
from shoal.workers import metrics
from shoal.workers.kafka.broker import Broker
from shoal.workers.kafka.lanes import Lanes
from shoal.workers.kafka.probe import Sighting
from shoal.workers.kafka.reading import Fetched, stable_offsets
from shoal.workers.kafka.topics import Topics, is_same
from shoal.workers.kafka.transactions import CommitFailed, Work
from shoal.workers.steps.budget import Budget
from shoal.workers.steps.clock import timed_models, wall_ms
from shoal.workers.steps.holds import Backlog, Lead, Tally
from shoal.workers.steps.map_step import MapStep
from shoal.workers.steps.outgoing import Outgoing, dead_letters, is_whole, size_of
from shoal.workers.steps.parcels import Mark
from shoal.workers.steps.recent_letters import RECENT_LETTERS, DeadLetter, recent_letters
from shoal.workers.tables.ledger import Ledger, position_entry
from shoal.workers.tables.notes import read_notes

log = logging.getLogger("shoal")
_RETRY_S = {"unavailable": 2.0, "failing": 30.0, "offsets_gone": 300.0}
_SHARE = 0.5  # of a cycle's bytes, counted as they were read. The models get the rest
_CAUSES = (*_RETRY_S, "missing", "hidden")


class MapAgent:
    most_a_fetch = 10_000

    def __init__(self, broker: Broker, topics: Topics, budget: Budget) -> None:
        self.budget = budget
        self._broker, self._topics, self._pipeline = broker, topics, broker.pipeline
        self._lanes = Lanes(broker)
        self._inputs = self._pipeline.inputs
        self.mappers = {name: Mapper(self._pipeline, name) for name in self._inputs}
        self._readers: dict[str, list[str]] = defaultdict(list)
        for name, source in self._inputs.items():
            self._readers[source.topic].append(name)
        self._timed = timed_models(self._pipeline)
        self.preparations: dict[str, Preparation] = {}  # by model; see `get_ready`
        self._tallies: dict[str, Tally] = defaultdict(Tally)
        self.refused = {name: deque[DeadLetter](maxlen=RECENT_LETTERS) for name in self._inputs}
        self.paused: dict[str, str] = {}  # why, by source
        self._forget()

    def get_ready(self) -> None:
        """Loads what it needs to prepare rows, which can take a while."""
        found = {
            name: kind_of(self._pipeline, name).preparation() for name in self._pipeline.models
        }
        self.preparations |= {name: one for name, one in found.items() if one}

    def release(self) -> None:
        """Forgets every partition, and all work not yet committed."""
        self._lanes.read(set(), {})
        self._forget()
        self.paused.clear()
        metrics.SOURCE_PAUSED.clear()
        metrics.SOURCE_LAG.clear()

    def _forget(self) -> None:
        self.behind: dict[Partition, set[str]] = defaultdict(set)  # models that are being filled
        self.positions: dict[Partition, int] = {}
        self._committed: dict[Partition, int] = {}
        self._held: dict[Partition, tuple[str, float]] = {}  # the cause, and until when
        self._ends: dict[Partition, tuple[int, int]] = {}  # an end to reach, and the quiet then
        self._absent: set[str] = set()  # topics
        self._lead, self._backlog = Lead(self._pipeline), Backlog(self._pipeline)
        self._unmapped: deque[Fetched] = deque()  # which the last cycle had no room for
        self.has_more = self._was_full = False
        self._step = MapStep(self._pipeline, self.preparations)
        self._letters: list[Outgoing] = []
        self.acted: set[Partition] = set()
        self._counts: list[Callable[[], None]] = []

    def own(self, assigned: set[Partition]) -> None:
        self.release()
        self._lanes.close()  # a consumer keeps faults from earlier assignments, and topics' ids
        self._lanes = Lanes(self._broker)
        mine = [partition for partition in assigned if partition[0] in self._readers]
        self._describe(mine)
        offsets = stable_offsets(self._broker, self._lanes.consumers[0], mine)
        # A commit can come just after its topic was made anew. An operator's has no id.
        offsets = {
            p: one for p, one in offsets.items() if is_same(one.metadata, self._topic_ids[p[0]])
        }
        positions = {partition: offset.offset for partition, offset in offsets.items()}
        self._committed |= positions
        if missing := [partition for partition in mine if partition not in offsets]:
            ledger = Ledger(self._pipeline, self._topics)
            positions |= {p: ledger.position(p, self._topic_ids[p[0]]) for p in missing}
        self.positions = positions

    def _describe(self, partitions: list[Partition]) -> None:
        # At least so many. The broker has the last word before marks are sent.
        self._partition_counts = {topic: index + 1 for topic, index in sorted(partitions)}
        self._topic_ids = {topic: self._topics.identity(topic) for topic in self._partition_counts}

    def _check_identities(self) -> None:
        """The group notices no topic that is quickly deleted and made again."""
        for topic, now in self._topics.identities(self._topic_ids).items():
            if not is_same(self._topic_ids[topic], now):
                raise CommitFailed(f"{topic} was deleted and made again")

    def _count_partitions(self, source: str) -> int:
        topic, counts = self._inputs[source].topic, self._partition_counts
        counts[topic] = max(counts[topic], self._topics.partition_count(topic))
        return counts[topic]

    def fetch(self) -> list[Fetched]:
        now = time.monotonic()
        held = {partition for partition, (_, until) in self._held.items() if until > now}
        wanted = self.positions.keys() - held - self._lead.too_far()
        full = self._backlog.topics_to_hold()
        if full and all(topic in full for topic, _ in wanted):  # what was fetched ahead can stay
            self.has_more = False
            return []
        self._read({partition for partition in wanted if partition[0] not in full})
        if not self._unmapped:
            self._unmapped += self._lanes.fetch(self.most_a_fetch)
            self._was_full = sum(len(one.messages) for one in self._unmapped) >= self.most_a_fetch
        batches = list(self._within_budget())
        self.has_more = self._was_full or bool(self._unmapped)
        return batches

    @property
    def has_room(self) -> bool:
        return bool(self.budget.room(_SHARE))

    def _within_budget(self) -> Iterator[Fetched]:
        while self._unmapped and (room := self.budget.room(_SHARE)):
            batch = self._unmapped[0]
            models = [m for s in self._readers[batch.partition[0]] for m in self._inputs[s].models]
            most = [self.preparations[m].most_rows for m in models if m in self.preparations]
            size, count = len(models) * batch.size, len(batch.messages)
            fitting = min([max(count * room // max(size, 1), 1), *most])
            self.budget.spent += min(size * min(fitting, count) // max(count, 1), room)
            yield batch.cut(fitting) if fitting < count else self._unmapped.popleft()
            if fitting < count:
                return

    def take(self, batch: Fetched) -> None:
        """Maps a batch for every source on its topic, or for none."""
        if batch.partition not in self._lanes.reading:
            return
        topic, index = batch.partition
        if batch.gone:
            self._check_identities()
            why = (
                f"offset {self.positions[batch.partition]} of {topic}[{index}] no longer exists. "
                "To accept the loss, stop the workers and reset the group's offset for it"
            )
            self._hold(batch.partition, "offsets_gone", why)
            return
        if batch.messages:
            results = self._map(batch)
            if results is None:
                return
            for source, mapped in results.items():
                self._accept(source, batch, self._share_of(mapped, source, batch.partition))
            self._resume(batch.partition)
        self.positions[batch.partition] = max(batch.next_offset, self.positions[batch.partition])
        if self.positions[batch.partition] != self._committed.get(batch.partition):
            self.acted.add(batch.partition)

    def _follow_models(self) -> None:
        if self._lead.needs_news or self._backlog.needs_news:
            # Not through the admin client, whose group calls can abort the process in an outage.
            notes = read_notes(
                self._broker, self._lanes.consumers[0], range(self._pipeline.partitions)
            )
            self._lead.catch_up(note.watermarks_ms for note in notes.values())
            self._backlog.catch_up(note.waiting_bytes for note in notes.values())

    def see(self, sighting: Sighting) -> None:
        self._report_absent(sighting)
        self._check_identities()  # a consumer may never hear from a topic that was made anew
        lag: Counter[str] = Counter()
        for partition in sighting.ends.keys() & self.positions.keys():
            end = sighting.ends[partition]
            self._ends[partition] = (end, sighting.since_last_ms)
            lag[partition[0]] += max(0, end - max(0, self.positions[partition]))
        for name, source in self._pipeline.sources.items():
            metrics.SOURCE_LAG.labels(name).set(lag[source.topic])

    def add_to(self, work: Work) -> None:
        self._mark_quiet()
        if any(self.positions[p] != self._committed.get(p) for p in self.acted):
            self._check_identities()
        self._hand_over(work)
        for partition in self.acted:
            position, topic_id = self.positions[partition], self._topic_ids[partition[0]]
            work.offsets[partition] = TopicPartition(*partition, position, topic_id)
            if position != self._committed.get(partition):
                work.messages.append(position_entry(self._pipeline, partition, topic_id, position))
                self._committed[partition] = position
        self.acted = set()

    def _hand_over(self, work: Work) -> None:
        # Counted after the fetch, so that time never passes a partition added meanwhile.
        self._step.recount(self._count_partitions)
        parcels, sizes = self._step.messages()
        self._follow_models()
        self._backlog.add(sizes)
        work.messages += parcels + self._letters
        work.size += sizes.total() + size_of(self._letters)
        work.when_committed += self._counts
        self._letters, self._counts = [], []

    def close(self) -> None:
        self._lanes.close()

    def _map(self, batch: Fetched) -> dict[str, Mapped] | None:
        topic, index = batch.partition
        results, tallies = {}, {}
        for name in self._readers[topic]:
            try:
                mapped = results[name] = self.mappers[name].map(batch.messages, index, wall_ms())
            except Unavailable as error:
                self._hold(batch.partition, "unavailable", str(error))
                return None
            for notice in mapped.notices:
                log.info("Source %s: %s", name, notice)
                metrics.FIELD_CHANGES.labels(name).inc()
            failed = len({refusal.offset for refusal in mapped.refusals})
            tallies[name] = self._tallies[name].plus(len(batch.messages), failed)
            if failed and tallies[name].exceeds(self._inputs[name].pause_above):
                cause = Counter(refusal.cause for refusal in mapped.refusals).most_common(1)[0][0]
                why = (
                    f"most messages of {name} fail ({cause}). Mend the pipeline, or set "
                    f"sources.{name}.pause_above to 1 to make them dead letters"
                )
                self._hold(batch.partition, "failing", why)
                return None
        self._tallies |= tallies
        return results

    def _share_of(self, mapped: Mapped, source: str, partition: Partition) -> Mapped:
        """Without what a model that is behind will get from its own reader."""
        if not (behind := self.behind.get(partition)):
            return mapped
        rows = {model: rows for model, rows in mapped.rows.items() if model not in behind}
        is_mine = len(models := self._inputs[source].models) > 1 or models[0] not in behind
        return Mapped(rows, [r for r in mapped.refusals if is_mine and r.model not in behind])

    def _accept(self, source: str, batch: Fetched, mapped: Mapped) -> None:
        topic, index = batch.partition
        sent_ms = batch.messages[0].timestamp()[1]
        self._step.take(mapped, self._partition_counts[topic], wall_ms(), sent_ms)
        for model, rows in mapped.rows.items():
            if isinstance(rows, Points):
                self._lead.add(batch.partition, model, rows, wall_ms())
        letters = dead_letters(
            self._pipeline, source, index, mapped.refusals, batch.messages, self._topics.room
        )
        self._letters += letters
        whole = {r.offset for r, one in zip(mapped.refusals, letters, strict=True) if is_whole(one)}
        self._counts += [
            partial(metrics.MESSAGES.labels(source).inc, len(batch.messages)),
            partial(self.count_refused, source, index, mapped.refusals, whole),
        ]

    def count_refused(
        self, source: str, partition: int, refusals: list[Refusal], whole: Container[int] = ()
    ) -> None:
        for reason, count in Counter(refusal.reason for refusal in refusals).items():
            metrics.DEAD_LETTERS.labels(source, reason).inc(count)
        if source in self.refused:
            self.refused[source] += recent_letters(partition, refusals, whole)

    def _mark_quiet(self) -> None:
        timed_sources = {source for sources in self._timed.values() for source in sources}
        for partition, (end, quiet_ms) in list(self._ends.items()):
            if self.positions[partition] >= end:
                del self._ends[partition]
                topic, index = partition
                for source in timed_sources.intersection(self._readers[topic]):
                    count = self._partition_counts[topic]
                    self._step.mark(
                        Mark(source, index, count, quiet_ms=quiet_ms), self.behind[partition]
                    )
                    self.acted.add(partition)

    def _read(self, wanted: set[Partition]) -> None:
        self._lanes.read(wanted, self.positions)
        self._unmapped = deque(batch for batch in self._unmapped if batch.partition in wanted)

    def _hold(self, partition: Partition, cause: str, why: str) -> None:
        self._held[partition] = (cause, time.monotonic() + _RETRY_S[cause])
        self._read(self._lanes.reading - {partition})
        self._report_paused(partition[0], cause, why)

    def _resume(self, partition: Partition) -> None:
        if self._held.pop(partition, None) and all(p[0] != partition[0] for p in self._held):
            self._report_resumed(partition[0])

    def _report_absent(self, sighting: Sighting) -> None:
        """Such a topic has no partitions to hold. The group assigns them once it has."""
        absent = (sighting.missing | sighting.hidden) & self._readers.keys()
        for topic in self._absent - absent:
            self._report_resumed(topic)
        for topic in absent:
            if topic in sighting.missing:
                self._report_paused(
                    topic, "missing", f"there is no topic {topic}. Create it, or mend its spelling"
                )
            else:
                self._report_paused(
                    topic, "hidden", f"ACLs hide the topic {topic}. Allow Describe and Read"
                )
        self._absent = absent

    def _report_paused(self, topic: str, cause: str, why: str) -> None:
        for source in self._readers[topic]:
            waiting = ", ".join(model for model, fed in self._timed.items() if source in fed)
            self.paused[source] = why + (
                f". Time windows wait for it: {waiting}" if waiting and cause != "missing" else ""
            )
            self._broker.complain(f"Source {source} is paused: {self.paused[source]}", source)
            for one in _CAUSES:
                metrics.SOURCE_PAUSED.labels(source, one).set(one == cause)

    def _report_resumed(self, topic: str) -> None:
        for source in self._readers[topic]:
            if self.paused.pop(source, None):
                log.info("Source %s goes on", source)
            for cause in _CAUSES:
                metrics.SOURCE_PAUSED.labels(source, cause).set(0)
