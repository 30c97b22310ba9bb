"""A pipeline's partitions without a broker, which take parcels and commit in a random order."""

import json
import random
from collections import deque

from shoal.engine.kinds import kind_of
from shoal.engine.stores import MemoryStore
from shoal.schemas.loading import parse_pipeline
from shoal.schemas.mapping import Mapper
from shoal.schemas.messages import PlainMessage
from shoal.workers.steps.map_step import MapStep
from shoal.workers.steps.model_step import ModelStep
from shoal.workers.steps.openings import Openings
from shoal.workers.steps.parcels import addressee, unpack
from tests.schemas.support import as_bytes


class Spread:
    def __init__(self, model, sources=None, partitions=4, seed=0):
        self.rng, self.now_ms, self._offset = random.Random(seed), 0, 0
        self._sources = sources or {"s": {}}
        self._stores = [MemoryStore() for _ in range(partitions)]
        self._queues = [deque() for _ in range(partitions)]
        self.steps = [None] * partitions
        self.entities, self.links, self.events, self.letters = {}, {}, [], []
        self.ended, self.unlinked = set(), []
        self.change(model)

    def change(self, model, partitions=None):
        """Restarts these partitions, and the map agent, with other settings."""
        sources = {n: {"topic": n, "to": "m", **source} for n, source in self._sources.items()}
        written = {"name": "p", "sources": sources, "models": {"m": {"type": "entities", **model}}}
        self._pipeline = pipeline = parse_pipeline(written | {"partitions": len(self.steps)})
        self._mappers = {name: Mapper(pipeline, name) for name in pipeline.inputs}
        self._map_step = MapStep(pipeline, {"m": kind_of(pipeline, "m").preparation()})
        for index in range(len(self.steps)) if partitions is None else partitions:
            self.restart(index)

    def restart(self, index):
        pipeline = self._pipeline
        self.steps[index] = ModelStep(
            Openings(pipeline, self._stores[index], index, pipeline.models)
        )

    def send(self, source, *messages, partition=0, redriven_from=None):
        """Each is a key, a value and perhaps headers."""
        first = self._offset if redriven_from is None else redriven_from
        self._offset += len(messages)
        plain = [
            PlainMessage(as_bytes(value), as_bytes(key), headers, 0, offset)
            for offset, (key, value, *headers) in enumerate(messages, first)
        ]
        mapped = self._mappers[source].map(plain, partition, self.now_ms)
        assert not mapped.refusals
        for rows in mapped.rows.values():
            rows.redriven = redriven_from is not None
        self._map_step.take(mapped, 1, self.now_ms)
        self._publish(self._map_step.messages()[0])

    def decide(self, type, left, right):
        sides = (dict(zip(("source", "id"), n.split("/"), strict=True)) for n in (left, right))
        self.send("m.decisions", (None, {"type": type, "left": next(sides), "right": next(sides)}))

    def commit(self, index=None, most=None):
        """One partition takes some parcels. Returns whether it did or published anything."""
        index = self.rng.randrange(len(self.steps)) if index is None else index
        step, queue = self.steps[index], self._queues[index]
        had_any = bool(queue)
        for _ in range(min(len(queue), most or self.rng.randint(1, 3))):
            if addressee(queue[0]) not in step.names_by_home:
                assert step.open_for_memos(addressee(queue[0]))
            if step.models["m"].takes_rows:
                step.take(unpack(queue.popleft()), self.now_ms)
        self._publish(messages := step.flush(self.now_ms))
        return had_any or bool(messages or step.busy)

    def settle(self, idly=True):
        """Until nothing is left to do. Only `idly` does time pass, and do the models learn."""
        for _ in range(5000):
            self.now_ms += 1000 * idly
            order = self.rng.sample(range(len(self.steps)), len(self.steps))
            is_busy = any([self.commit(index) for index in order])  # noqa: C419
            if not is_busy and not (idly and self.total("undecided")):
                return self.check()
        raise AssertionError("it never settles")

    def _publish(self, messages):
        for message in messages:
            topic, key = message.topic.rpartition(".")[2], message.key and message.key.decode()
            if topic == "shuffle":
                assert len(message.value) < 950_000
                self._queues[message.partition].append(message.value)
            elif topic == "dead-letters":
                self.letters.append(dict(message.headers))
            elif topic == "events":
                self.events.append(json.loads(message.value))
            elif message.value is None:
                getattr(self, topic).pop(key, None)
                (self.ended.add if topic == "entities" else self.unlinked.append)(key)
            elif topic == "links":
                self.links[key] = json.loads(message.value)["entity"]
            else:
                entity = json.loads(message.value)
                assert key not in self.ended, "an id was used again"
                assert entity["version"] > self.entities.get(key, {}).get("version", 0)
                self.entities[key] = entity

    @property
    def models(self):
        return [step.models["m"] for step in self.steps if step.models]

    def total(self, figure):
        return sum(self.counts(figure))

    def counts(self, figure):
        return [getattr(model.metrics(), figure) for model in self.models]

    @property
    def records(self):
        names = (name.split("/", 1) for name in self.links)
        held = ((name, [m.record(*name) for m in self.models]) for name in names)
        return {"/".join(name): next(filter(None, found)).fields for name, found in held}

    @property
    def groups(self):
        return sorted(sorted(members_of(entity)) for entity in self.entities.values())

    def check(self):
        """The topics, the events and the partitions agree."""
        listed = [(name, id) for id, entity in self.entities.items() for name in members_of(entity)]
        assert sorted(listed) == sorted(self.links.items())
        assert (self.total("records"), self.total("entities")) == (len(listed), len(self.entities))
        begun, ended = [], []
        for event in self.events:
            ids = [event["entity"]] if event["type"] in ("born", "ended") else event.get("others")
            {"born": begun, "split": begun, "ended": ended, "merged": ended}.get(
                event["type"], []
            ).extend(ids or ())
        assert sorted(begun) == sorted([*ended, *self.entities])
        return self


def members_of(entity):
    return [f"{member['source']}/{member['id']}" for member in entity["members"]]
