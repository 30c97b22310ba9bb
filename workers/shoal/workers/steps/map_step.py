"""The end of the map step: routes mapped rows, and each partition's progress, to their models."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterator, Mapping

import numpy as np

from shoal.engine.model import Preparation
from shoal.schemas.outputs.topics import TopicNames
from shoal.schemas.rows import Mapped, Points, Rows
from shoal.schemas.settings.pipeline import Pipeline
from shoal.workers.steps.clock import timed_models
from shoal.workers.steps.outgoing import Outgoing
from shoal.workers.steps.parcels import Mark, Marks, Parcel, pack
from shoal.workers.steps.routing import home_of, partition_of, partitions_of


class MapStep:
    def __init__(self, pipeline: Pipeline, preparations: Mapping[str, Preparation] = {}) -> None:
        """Models that have no preparation here work everything out themselves."""
        self._pipeline, self._preparations = pipeline, preparations
        self._timed = timed_models(pipeline)
        self._parcels: list[tuple[int, Parcel]] = []
        self._marks: dict[str, list[Mark]] = defaultdict(list)

    def take(self, mapped: Mapped, source_partitions: int, now_ms: int, sent_ms: int = 0) -> None:
        for model, rows in mapped.rows.items():
            home = home_of(self._pipeline, model)
            if model in self._preparations:
                self._preparations[model].prepare(rows)
            for partition, part in self._route(model, rows):
                self._parcels.append((partition, Parcel(home, part, sent_ms)))
            if isinstance(rows, Points) and rows.times_ms is not None and not rows.redriven:
                # One sender's fast clock must not make the others' points late.
                latest_ms = min(int(rows.times_ms.max()), now_ms)
                self._marks[model].append(
                    Mark(rows.source, rows.partition, source_partitions, latest_ms)
                )

    def mark(self, mark: Mark, without: Container[str] = ()) -> None:
        """Tells the time windows that a source feeds of a quiet or ended partition."""
        for model, sources in self._timed.items():
            if mark.source in sources and model not in without:
                self._marks[model].append(mark)

    def recount(self, partitions_of_source: Callable[[str], int]) -> None:
        """Corrects the marks that wait, for sources that have grown."""
        marks = [mark for of_model in self._marks.values() for mark in of_model]
        counts = {source: partitions_of_source(source) for source in {m.source for m in marks}}
        for mark in marks:
            mark.partitions = max(mark.partitions, counts[mark.source])

    def parcels(self) -> list[tuple[int, Parcel]]:
        """Hands over each parcel with its shuffle partition. Marks follow the rows they cover."""
        parcels, self._parcels = self._parcels, []
        for model, marks in self._marks.items():
            parcel = Parcel(home_of(self._pipeline, model), Marks(marks))
            parcels += [(partition, parcel) for partition in partitions_of(self._pipeline, model)]
        self._marks.clear()
        return parcels

    def messages(self) -> tuple[list[Outgoing], Counter[str]]:
        """Hands over the parcels, packed for the shuffle topic, and their bytes by model."""
        topic, messages, sizes = TopicNames(self._pipeline).shuffle, [], Counter[str]()
        for index, parcel in self.parcels():
            for packed in pack(parcel):
                messages.append(Outgoing(topic, None, packed, index))
                sizes[parcel.model] += len(packed)
        return messages, sizes

    def _route(self, model: str, rows: Rows) -> Iterator[tuple[int, Rows]]:
        if not isinstance(rows, Points) or rows.keys is None:
            yield partition_of(self._pipeline, model), rows
            return
        homes = {key: partition_of(self._pipeline, model, key) for key in set(rows.keys)}
        targets = np.fromiter(map(homes.__getitem__, rows.keys), np.int32, len(rows.keys))
        for partition in set(homes.values()):
            yield partition, rows.select(np.flatnonzero(targets == partition))
