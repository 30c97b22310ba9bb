"""What the worker and the commands need of a model, and of its kind.

To add a kind of model:

1. Subclass `ModelSettings`, for its block of the pipeline file and the mapping of its sources.
2. Write the `Model`, which takes data and time, and gives changes.
3. Subclass `ModelKind`, which ties the two to topics and routing, and pass it to `kinds.register`.

A model keeps its state in a `Store`. After `flush`, a new model opened on the same store goes on
exactly as this one would. A model whose last flush was not committed is thrown away.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, cast

import msgspec

from shoal.engine.stores import Changes, Local, Store
from shoal.schemas.outputs.contracts import Contract
from shoal.schemas.outputs.output import Output
from shoal.schemas.outputs.topics import Topic
from shoal.schemas.rows import Memo, Refusal
from shoal.schemas.settings.model import ModelSettings
from shoal.schemas.settings.pipeline import Pipeline


class Model[RowsT](Protocol):
    takes_rows: bool  # False while `advance` has work that must come before any more

    def process(self, rows: RowsT, now_ms: int) -> list[Refusal]:
        """Takes rows, and returns those that it refuses."""

    def advance(self, now_ms: int, watermark_ms: int | None) -> bool:
        """Lets time pass. Every source partition has passed event time `watermark_ms`.

        It does some milliseconds of the work that follows, and returns whether to call it again.
        """

    def finish(self) -> None:
        """The files have ended: closes what is open."""

    def flush(self) -> Sequence[Output | Memo]:
        """Writes changed state to the store, and returns the outputs since the last flush.

        A memo comes to `process` on its partition.
        """

    def metrics(self) -> msgspec.Struct:
        """Current counts and sizes, for the metrics topic and Prometheus."""


class Place(NamedTuple):
    """Where a model is opened."""

    partition: int = 0
    partitions: int = 1
    home: int = 0  # the partition that gets its rows, unless they have keys


class Opening:
    """Gets a model ready to open, while another worker may still be changing its state.

    This one serves a model that derives nothing slow from its store.
    """

    def __init__(self, open: Callable[[], Model[Any]]) -> None:
        self._open = open

    def follow(self, changes: Changes) -> None:
        """Hears of changes just before they are written to the store."""

    def catch_up(self) -> bool:
        """Does some milliseconds of work, and returns whether there was any."""
        return False

    def save(self, urgently: bool) -> None:
        """Keeps what it has derived, if that is due. Called when it has caught up and, once the
        model is open, after commits."""

    def open(self) -> Model[Any]:
        return self._open()


class Preparation(NamedTuple):
    """A model's work on rows that needs no state, which the map agents do."""

    prepare: Callable[[Any], None]
    most_rows: int  # that take a small part of a cycle


class Figure(NamedTuple):
    """One of a model's metrics in Prometheus. A name that ends in `_total` is a counter's."""

    name: str
    meaning: str


class TimeWindow(NamedTuple):
    duration_ms: int
    bucket_ms: int
    grace_ms: int


class ModelKind[SettingsT: ModelSettings](ABC):
    """A type of model. An instance is one model of a pipeline, not yet opened."""

    settings_type: ClassVar[type[ModelSettings]]
    topics: ClassVar[dict[str, Topic]]  # all that it can have, by what follows NAME.MODEL.
    metrics: ClassVar[Contract]
    figures: ClassVar[dict[str, Figure]]  # by the field of its metrics
    takes_rows_twice: ClassVar[bool] = False  # whether a redriven row that it has had does no harm
    sends_memos: ClassVar[bool] = False  # and so may have state on any partition

    def __init__(self, pipeline: Pipeline, name: str, first: ModelSettings | None = None) -> None:
        """`first` are the settings that its state began with, if that outlasts this run."""
        self.pipeline, self.settings = pipeline, cast(SettingsT, pipeline.models[name])
        self.name, self.first = name, cast(SettingsT | None, first)

    def effect_of_change(self, key: str, before: SettingsT) -> str | None:
        """What opening does about a setting that was otherwise. None if the state cannot follow."""
        return None

    def uses(self, suffix: str) -> bool:
        """Whether these settings need one of `topics`."""
        return True

    @property
    def is_spread(self) -> bool:
        """Over all partitions, by its points' keys or its memos. Else it lives on one."""
        return False

    @property
    def time_window(self) -> TimeWindow | None:
        """Set if it runs on event time, and so needs watermarks."""
        return None

    def summary(self) -> dict[str, Any]:
        """What the status shows of its settings."""
        return {"fields": self.settings.fields_read}

    @classmethod  # noqa: B027  (a kind may have nothing to compile)
    def rehearse(cls) -> None:
        """Compiles all that a model of this kind can need. A worker does so before it is ready."""

    def publishes(self, model: Model[Any], key: str) -> bool:
        """Whether a key of its compacted topics of values is this partition's to write."""
        return True

    def preparation(self) -> Preparation | None:
        return None

    def opening(self, store: Store, local: Local | None, place: Place) -> Opening:
        return Opening(lambda: self.open(store))

    @abstractmethod
    def open(self, store: Store) -> Model[Any]:
        """Import the model here, so that a pipeline loads only the kernels that it uses."""
