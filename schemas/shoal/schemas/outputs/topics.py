"""A pipeline's own topics."""

from typing import Literal, NamedTuple

from shoal.schemas.outputs.contracts import Contract
from shoal.schemas.settings.pipeline import Pipeline

Partition = tuple[str, int]
# `expiring` topics may hold deleted values for no longer than `erase_within`.
Keeping = Literal["as the broker does", "compacted", "expiring", "for ever"]


class Topic(NamedTuple):
    """One of a model's topics."""

    contract: Contract
    keeping: Keeping = "as the broker does"
    is_input: bool = False
    holds_values: bool = True  # of records, which must be erased in time


class TopicNames:
    def __init__(self, pipeline: Pipeline) -> None:
        self._prefix = pipeline.name
        self.shuffle = f"{pipeline.name}.shuffle"
        self.changelog = f"{pipeline.name}.changelog"
        self.ledger = f"{pipeline.name}.ledger"
        self.metrics = f"{pipeline.name}.metrics"
        self.dead_letters = f"{pipeline.name}.dead-letters"

    def of_model(self, model: str, suffix: str) -> str:
        return f"{self._prefix}.{model}.{suffix}"
