"""What the map step, or a model, sends to the model step, and its bytes on the shuffle topic."""

from collections.abc import Iterator

import msgspec
import numpy as np
from msgspec.structs import replace

from shoal.schemas.errors import UsageError
from shoal.schemas.outputs.output import MAX_VALUE_BYTES
from shoal.schemas.rows import Decisions, Memo, Points, Rows, array_from_tuple, array_to_tuple

FORMAT = 1  # of the shuffle topic and the ledger
_MAX_RECORDS = 1000  # a parcel is never split between commits, so its work must be short


class Mark(msgspec.Struct, tag=True):
    """How far one source partition has come in a model's event time."""

    source: str
    partition: int
    partitions: int  # how many the source has, so that the clock knows whom to wait for
    time_ms: int | None = None  # the latest event time in the rows sent since the last mark
    quiet_ms: int = 0  # since the last mark, it was seen to stay at its end for this long
    ended: bool = False  # a file has no more rows


class Marks(msgspec.Struct, tag=True):
    marks: list[Mark]


class Parcel(msgspec.Struct):
    model: str  # its home; see `routing`
    content: Rows | Marks | Memo
    sent_ms: int = 0  # the Kafka timestamp of its first message, to measure end-to-end time


class _Address(msgspec.Struct):
    model: str


def check_format(found: int, where: str, newest: int = FORMAT) -> None:
    if not 1 <= found <= newest:
        raise UsageError(
            f"{where} is in format {found}, and this Shoal reads up to {newest}. Upgrade Shoal."
        )


_encode = msgspec.msgpack.Encoder(enc_hook=array_to_tuple).encode
_decode = msgspec.msgpack.Decoder(Parcel, dec_hook=array_from_tuple).decode
_decode_address = msgspec.msgpack.Decoder(_Address).decode


def pack(parcel: Parcel) -> Iterator[bytes]:
    """The parcel as one or more messages, each small enough for Kafka."""
    content = parcel.content
    if isinstance(content, Memo):  # its model has seen to that
        yield bytes([FORMAT]) + _encode(parcel)
        return
    if isinstance(content, Marks):
        count, pieces = len(content.marks), 1
    elif isinstance(content, Points):
        count, pieces = len(content.values), content.values.nbytes // MAX_VALUE_BYTES + 1
    else:
        count, pieces = len(content.rows), -(-len(content.rows) // _MAX_RECORDS)
    if pieces == 1:
        packed = bytes([FORMAT]) + _encode(parcel)
        if len(packed) <= MAX_VALUE_BYTES or count == 1:
            yield packed
            return
    step = max(1, count // (pieces + 1))
    for start in range(0, count, step):
        yield from pack(replace(parcel, content=_part(content, slice(start, start + step))))


def addressee(packed: bytes) -> str:
    """Its model's home."""
    check_format(packed[0], "The shuffle topic")
    return _decode_address(memoryview(packed)[1:]).model


def unpack(packed: bytes) -> Parcel:
    return _decode(memoryview(packed)[1:])


def _part(content: Rows | Marks, rows: slice) -> Rows | Marks:
    if isinstance(content, Marks):
        return Marks(content.marks[rows])
    if isinstance(content, Points):
        return content.select(np.arange(*rows.indices(len(content.values))))
    if isinstance(content, Decisions):
        return replace(content, rows=content.rows[rows], offsets=content.offsets[rows])
    return replace(content, rows=content.rows[rows])
