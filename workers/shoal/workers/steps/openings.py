"""The models of one partition, before and after they open: their stores, and what they derive."""

from collections.abc import Mapping

from shoal.engine.kinds import kind_of
from shoal.engine.model import Opening, Place
from shoal.engine.stores import Changes, Local, Section, Store, within
from shoal.schemas.settings.model import ModelSettings
from shoal.schemas.settings.pipeline import Pipeline
from shoal.workers.steps.routing import home_of, partition_of, partitions_of


def state_prefix(home: str) -> bytes:
    return f"{home}/".encode()


class Openings:
    def __init__(
        self,
        pipeline: Pipeline,
        store: Store,
        partition: int = 0,
        first: Mapping[str, ModelSettings] | None = None,
        local: Local | None = None,
    ) -> None:
        """`first` has the settings that each model's state began with, if the store lasts."""
        self.pipeline, self.store, self.partition = pipeline, store, partition
        self._first, self._local = first, local
        self.by_name: dict[str, Opening] = {}
        self.written_bytes = 0  # by the models
        self.find_models()
        if local:  # these would miss the changes from now on
            local.keep_only({home_of(pipeline, name) for name in self.by_name})

    def find_models(self) -> None:
        """Also those that have left state here, under settings that spread them."""
        for name in self.pipeline.models.keys() - self.by_name.keys():
            stored = self.store.scan(state_prefix(home_of(self.pipeline, name)))
            is_routed = self.partition in partitions_of(self.pipeline, name)
            if is_routed or (kind_of(self.pipeline, name).sends_memos and any(stored)):
                self.add(name)

    def add(self, name: str) -> Opening:
        pipeline, home = self.pipeline, home_of(self.pipeline, name)
        kind = kind_of(pipeline, name, self._first[name] if self._first else None)
        self.by_name[name] = kind.opening(
            Section(self.store, self._prefix(name), self._count),
            self._local and self._local.within(home),
            Place(self.partition, pipeline.partitions, partition_of(pipeline, name)),
        )
        return self.by_name[name]

    def _prefix(self, name: str) -> bytes:
        return state_prefix(home_of(self.pipeline, name)) + b"m"

    def _count(self, size: int) -> None:
        self.written_bytes += size

    def follow(self, changes: Changes) -> None:
        for name, opening in self.by_name.items():
            opening.follow(within(changes, self._prefix(name)))

    def catch_up(self) -> bool:
        return any(opening.catch_up() for opening in self.by_name.values())

    def save(self, urgently: bool = False) -> None:
        for opening in self.by_name.values():
            opening.save(urgently)
