"""Mapped rows: what mapping gives, the shuffle topic carries and the models take."""

from collections.abc import Sequence
from typing import Any, Literal, Protocol

import msgspec
import numpy as np
from numpy.typing import NDArray


class Message(Protocol):
    """The part of confluent-kafka's message that mapping reads."""

    def value(self) -> bytes | None: ...
    def key(self) -> bytes | None: ...
    def headers(self) -> Sequence[tuple[str, bytes | None]] | None: ...
    def timestamp(self) -> tuple[int, int]: ...
    def offset(self) -> int: ...


class MappedRows(msgspec.Struct, kw_only=True, tag=True):
    """Rows of one source partition for one model, in the order they were read."""

    source: str
    partition: int = 0
    redriven: bool = False


class Points(MappedRows):
    values: NDArray[np.float64]  # (n, d), finite; see `values.points`
    offsets: NDArray[np.int64]
    times_ms: NDArray[np.int64] | None = None  # for time windows
    keys: list[str] | None = None  # one a row, for a model with a `key`
    message_keys: list[bytes | None] | None = None  # one a row, for a model with `labels`
    timestamps_ms: NDArray[np.int64] | None = None  # likewise, if its window is not of time
    names: dict[int, str] = {}  # of the categories' codes

    def select(self, rows: NDArray[np.intp]) -> Points:
        def listed(column: list[Any] | None) -> list[Any] | None:
            return None if column is None else list(map(column.__getitem__, rows.tolist()))

        values = self.values[rows]
        held = set(values.ravel().tolist()) if self.names else ()
        return msgspec.structs.replace(
            self,
            values=values,
            offsets=self.offsets[rows],
            times_ms=None if self.times_ms is None else self.times_ms[rows],
            keys=listed(self.keys),
            message_keys=listed(self.message_keys),
            timestamps_ms=None if self.timestamps_ms is None else self.timestamps_ms[rows],
            names={code: name for code, name in self.names.items() if code in held},
        )


def array_to_tuple(array: NDArray[Any]) -> tuple[str, tuple[int, ...], memoryview]:
    return array.dtype.str, array.shape, np.ascontiguousarray(array).data


def array_from_tuple(_: type, packed: tuple[str, list[int], bytes]) -> NDArray[Any]:
    dtype, shape, data = packed
    return np.frombuffer(data, dtype).reshape(shape).copy()  # kernels take writable arrays


# Where a database logged a change: microseconds since 1970, PostgreSQL's sequence number, and a
# digest of the table's name. Each is 0 if it is not known.
Logged = tuple[int, int, int]
Parts = dict[str, list[str | None]]  # of each joined field; None for one that is left out


class Change(msgspec.Struct, array_like=True, gc=False):
    """What a table's change event says besides its row."""

    logged: Logged = (0, 0, 0)
    parts: Parts | None = None
    # The same in both events of a change of primary key. Empty if `logged` is enough to pair them.
    move: str | None = None
    # If `where` asks about a column that is left out: whether it also asks about others.
    selected: Literal["surely", "as before", "perhaps"] = "surely"
    truncates: bool = False


class Prepared(msgspec.Struct, array_like=True, gc=False):
    """What a map agent has worked out from a record's fields."""

    profile: bytes
    size: int
    agreed: list[int]
    embeddings: dict[str, bytes] | None


class Record(msgspec.Struct, array_like=True, gc=False):
    """An upsert, or a delete if `fields` is None. A Kafka tombstone may have only its `key`."""

    id: str | None
    fields: dict[str, Any] | None  # flat: JSON scalars and lists of them; no nulls
    key: str | None = None  # the message's key, where it differs from the id
    offset: int = 0
    timestamp_ms: int = 0
    unchanged: tuple[
        str, ...
    ] = ()  # fields left out as they still hold; NAME* is all that start so
    change: Change | None = None
    prepared: Prepared | None = None


class Records(MappedRows):
    rows: list[Record]
    prepared_by: int = 0  # a digest of the settings, which may differ from the model's


class Member(msgspec.Struct, frozen=True, order=True, gc=False):
    """Names one record."""

    source: str
    id: str


class Decision(msgspec.Struct, forbid_unknown_fields=True):
    """An operator's ruling on two records. `forget` withdraws an earlier one."""

    type: Literal["must-link", "cannot-link", "forget"]
    left: Member
    right: Member


class Decisions(MappedRows):
    rows: list[Decision]
    offsets: list[int] = []  # of their messages, where they came in any


class Memo(msgspec.Struct, tag=True):
    """From a model on one shuffle partition, to the same model on this one."""

    partition: int
    body: bytes


Rows = Points | Records | Decisions
Reason = Literal["decode", "field", "limit", "future", "late"]


class Refusal(msgspec.Struct):
    """Why a message, or a row of it, becomes a dead letter."""

    offset: int
    reason: Reason
    cause: str  # names the field and the fault; holds no values, so it can be logged
    field: str | None = None
    model: str | None = None  # None if no model got it
    row: bytes | None = None  # the mapped row as JSON, where a model refused it
    key: str | None = None  # the message's
    id: str | None = None  # of the record at fault
    record: int | None = None  # which one that is, from 1, in a message of several


class Mapped(msgspec.Struct):
    """What became of some messages of one source partition."""

    rows: dict[str, Rows]  # by model; models with no rows are left out
    refusals: list[Refusal] = []
    notices: list[str] = []  # each new or retyped field, once
