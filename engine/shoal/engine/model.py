"""What the worker needs of a model. Data and time go in; changes come out.

A model keeps its state in a `Store`. After `flush`, a new model opened on the same store goes on
exactly as this one would. A model whose last flush was not committed is thrown away.
"""

from typing import Protocol, TypeVar

import msgspec

from shoal.schemas.outputs.output import Output
from shoal.schemas.rows import Refusal

RowsT = TypeVar("RowsT", contravariant=True)


class Model(Protocol[RowsT]):
    def process(self, rows: RowsT, now_ms: int) -> list[Refusal]:
        """Takes rows, and returns those that it refuses."""

    def advance(self, now_ms: int, watermark_ms: int | None) -> None:
        """Lets time pass. Every source partition has passed event time `watermark_ms`."""

    def finish(self) -> None:
        """The files have ended: closes what is open."""

    def flush(self) -> list[Output]:
        """Writes changed state to the store, and returns the outputs since the last flush."""

    def metrics(self) -> msgspec.Struct:
        """Current counts and sizes, for the metrics topic and Prometheus."""
