"""Fills one model from what its topics held before it began.

It reads each of the worker's partitions from the start, and until it has caught up with the map
agent there, that gives the model nothing of it. So the model gets each message once and in order,
and the others go on. Its positions are in the ledger, and are committed with its rows.
"""

import logging

from confluent_kafka import OFFSET_BEGINNING
from msgspec.structs import replace

from shoal.schemas.outputs.topics import Partition
from shoal.schemas.rows import Mapped, Records
from shoal.workers.agents.map_agent import MapAgent
from shoal.workers.kafka.broker import Broker
from shoal.workers.kafka.reading import Fetched
from shoal.workers.kafka.topics import Topics
from shoal.workers.kafka.transactions import Work
from shoal.workers.steps.holds import Lead
from shoal.workers.steps.routing import home_of
from shoal.workers.tables.ledger import Ledger, position_entry

log = logging.getLogger("shoal")
_CAUGHT_UP = 2**62  # a position


def fill_agents(broker: Broker, topics: Topics, leader: MapAgent) -> list[FillAgent]:
    """For the partitions that the map agent has just taken."""
    pipeline, ledger = broker.pipeline, Ledger(broker.pipeline, topics)
    filled = (name for name in pipeline.models if home_of(pipeline, name) in ledger.manifest.fills)
    return [FillAgent(broker, topics, leader, model, ledger) for model in filled]


class FillAgent(MapAgent):
    most_a_fetch = 4000  # fewer than an entity model takes in a cycle or two

    def __init__(
        self, broker: Broker, topics: Topics, leader: MapAgent, model: str, ledger: Ledger
    ) -> None:
        super().__init__(broker, topics, leader.budget)
        self.preparations |= leader.preparations
        self._leader, self._model, self.paused = leader, model, leader.paused
        pipeline, home = self._pipeline, home_of(self._pipeline, model)
        self._lead = Lead(replace(pipeline, models={model: pipeline.models[model]}))
        self._ledger_names = {
            (topic, index): (f"{home}:{begun_ms}:{topic}", index)
            for topic, index in leader.positions
            if (begun_ms := ledger.manifest.fills[home].get(topic))
        }
        self._describe(list(self._ledger_names))
        self._unsaved: dict[Partition, int] = {}
        for partition, name in self._ledger_names.items():
            if (position := ledger.position(name, self._topic_ids[partition[0]])) != _CAUGHT_UP:
                leader.behind[partition].add(model)
                self.positions[partition] = position
                self._finish_if_caught_up(partition)

    @property
    def is_done(self) -> bool:
        return not self.positions and not self._unsaved

    def take(self, batch: Fetched) -> None:
        if (partition := batch.partition) not in self._lanes.reading:
            return
        if batch.gone:
            log.warning("Retention overtook the filling of %s from %s[%d]", self._model, *partition)
            self._read(self._lanes.reading - {partition})
            self.positions[partition] = OFFSET_BEGINNING
            return
        if batch.next_offset > (end := self._leader.positions[partition]):
            batch = Fetched(partition, [m for m in batch.messages if m.offset() < end], end)
        super().take(batch)
        self._unsaved[partition] = self.positions[partition]
        self._finish_if_caught_up(partition)

    def add_to(self, work: Work) -> None:
        """Comes before the map agent's, which sends the offsets that fence these."""
        self._hand_over(work)
        for partition in [p for p in self._unsaved if self._leader.positions[p] >= 0]:
            name, topic_id = self._ledger_names[partition], self._topic_ids[partition[0]]
            position = self._unsaved.pop(partition)
            work.messages.append(position_entry(self._pipeline, name, topic_id, position))
            self._leader.acted.add(partition)

    def _finish_if_caught_up(self, partition: Partition) -> None:
        if max(self.positions[partition], 0) >= self._leader.positions[partition]:
            self._read(self._lanes.reading - {partition})
            del self.positions[partition]
            self._leader.behind[partition].discard(self._model)
            self._unsaved[partition] = _CAUGHT_UP
            if not self.positions:
                log.info("Model %s is filled from this worker's partitions", self._model)

    def _share_of(self, mapped: Mapped, source: str, partition: Partition) -> Mapped:
        """A message that every model refuses has its dead letter from the map agent."""
        model, is_alone = self._model, self._inputs[source].models == [self._model]
        rows = {name: rows for name, rows in mapped.rows.items() if name == model}
        if isinstance(records := rows.get(model), Records):
            records.redriven = True  # so that history never overwrites what the model has
        return Mapped(rows, [r for r in mapped.refusals if is_alone or r.model == model])
