"""The model step: gives parcels to the models of one partition, and collects what they say."""

from collections.abc import Mapping
from functools import cache

import msgspec

from shoal.engine.kinds import kind_of
from shoal.schemas.outputs.encoding import Encode, plain_json
from shoal.schemas.outputs.topics import TopicNames
from shoal.schemas.rows import Memo, Refusal
from shoal.workers.steps.clock import Clock, timed_models
from shoal.workers.steps.openings import Openings, state_prefix
from shoal.workers.steps.outgoing import (
    Outgoing,
    Room,
    dead_letters,
    full_room,
    oversized_letter,
    size_of,
)
from shoal.workers.steps.parcels import Marks, Parcel, pack
from shoal.workers.steps.routing import home_of


class ModelStep:
    def __init__(
        self, openings: Openings, room: Room = full_room, encoders: Mapping[str, Encode] = {}
    ) -> None:
        pipeline = self._pipeline = openings.pipeline
        self._openings, self._store, self._partition = openings, openings.store, openings.partition
        self._names, self._room = TopicNames(pipeline), cache(room)
        self._timed, self._encoders = timed_models(pipeline), encoders
        self._made_bytes = 0
        self.busy: set[str] = set()  # the models that `advance` has left work in
        openings.find_models()
        names = [name for name in pipeline.models if name in openings.by_name]
        self.names_by_home = {home_of(pipeline, name): name for name in names}
        self.models = {name: openings.by_name[name].open() for name in names}
        self._clocks = {name: self._load_clock(name) for name in self.models if name in self._timed}
        self._moved_clocks: set[str] = set()
        self._letters: list[Outgoing] = []

    def open_for_memos(self, home: str) -> bool:
        """Opens a model that other workers' settings have spread. Returns whether it has one."""
        for name in self._pipeline.models:
            if home_of(self._pipeline, name) == home and kind_of(self._pipeline, name).sends_memos:
                self.names_by_home[home], self.models[name] = name, self._openings.add(name).open()
        return home in self.names_by_home

    def take_made_bytes(self) -> int:
        """Of all messages and changes since this was last asked."""
        made = self._made_bytes + self._openings.written_bytes
        self._made_bytes = self._openings.written_bytes = 0
        return made

    def take(self, parcel: Parcel, now_ms: int) -> list[Refusal]:
        name = self.names_by_home[parcel.model]
        model, content = self.models[name], parcel.content
        if isinstance(content, Marks):
            if clock := self._clocks.get(name):  # else its window is no longer one of time
                clock.take(content.marks, self._timed[name])
                self._moved_clocks.add(name)
                self.advance(name, now_ms)
            return []
        refusals = model.process(content, now_ms)
        if isinstance(content, Memo):
            return []
        for refusal in refusals:
            refusal.model = name
        self._letters += dead_letters(self._pipeline, content.source, content.partition, refusals)
        return refusals

    def advance(self, name: str, now_ms: int) -> None:
        clock = self._clocks.get(name)
        has_more = self.models[name].advance(now_ms, clock.watermark_ms if clock else None)
        self.busy = self.busy | {name} if has_more else self.busy - {name}

    def finish(self) -> None:
        for model in self.models.values():
            model.finish()

    def flush(self, now_ms: int) -> list[Outgoing]:
        """As `collect`, once each model has seen the time."""
        for name in self.models:
            self.advance(name, now_ms)
        return self.collect()

    def collect(self) -> list[Outgoing]:
        """Writes changed state to the store, and returns the messages to publish with it."""
        messages, self._letters = self._letters, []
        self._made_bytes += size_of(messages)
        for name, model in self.models.items():
            prefix = self._names.of_model(name, "")
            for output in model.flush():
                if isinstance(output, Memo):
                    (packed,) = pack(Parcel(home_of(self._pipeline, name), output))
                    messages.append(Outgoing(self._names.shuffle, None, packed, output.partition))
                    self._made_bytes += len(packed)
                    continue
                key = output.key.encode() if isinstance(output.key, str) else output.key
                encode = self._encoders.get(topic := prefix + output.topic, plain_json)
                value = None if output.value is None else encode(output.value)
                message = Outgoing(topic, key, value)
                self._made_bytes += (size := len(key or b"") + len(value or b""))
                fits = size <= self._room(message.topic)
                messages.append(message if fits else oversized_letter(self._pipeline, message))
        for name in self._moved_clocks:
            self._store.write({self._clock_key(name): msgspec.msgpack.encode(self._clocks[name])})
        self._moved_clocks.clear()
        return messages

    def watermarks(self) -> dict[str, int | None]:
        return {name: clock.watermark_ms for name, clock in self._clocks.items()}

    def metrics_message(self, model: str, metrics: msgspec.Struct) -> Outgoing:
        value = {"model": model, "partition": self._partition} | msgspec.to_builtins(metrics)
        encode = self._encoders.get(self._names.metrics, plain_json)
        return Outgoing(self._names.metrics, model.encode(), encode(value))

    def _load_clock(self, model: str) -> Clock:
        saved = self._store.get(self._clock_key(model))
        return msgspec.msgpack.decode(saved, type=Clock) if saved else Clock()

    def _clock_key(self, model: str) -> bytes:
        return state_prefix(home_of(self._pipeline, model)) + b"clock"
