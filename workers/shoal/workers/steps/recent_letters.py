"""The latest dead letters, as the live page lists them."""

from collections.abc import Container, Iterator

import msgspec

from shoal.schemas.rows import Refusal
from shoal.workers.steps.clock import wall_ms

RECENT_LETTERS = 20  # of each source


class DeadLetter(msgspec.Struct):
    time: int
    partition: int
    offset: int
    reason: str
    cause: str
    key: str | None = None
    id: str | None = None
    record: int | None = None
    can_be_redriven: bool = False


def recent_letters(
    partition: int, refusals: list[Refusal], whole: Container[int]
) -> Iterator[DeadLetter]:
    """The messages at the `whole` offsets were kept as they were received."""
    for why in refusals[-RECENT_LETTERS:]:
        names = why.key, why.id, why.record
        yield DeadLetter(
            wall_ms(), partition, why.offset, why.reason, why.cause, *names, why.offset in whole
        )
