"""What all formats share.

Whatever the bytes, a message gives documents or is `Refused`; only `Unavailable` asks for another
try. What a message gives never depends on the messages before it. A cause holds no values.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec

from shoal.schemas import limits
from shoal.schemas.errors import UsageError
from shoal.schemas.rows import Message, Reason
from shoal.schemas.settings.pipeline import SchemaRegistry
from shoal.schemas.settings.source import Source

Document = dict[str, Any]


class Event(Document):
    """A table's row, from the change event in `envelope`."""

    envelope: Document = {}


class Deletion(Event):
    """A record is gone. Holds what is still known of it: nothing, for a null value."""


class Truncate(Deletion):
    """All of a table's rows are gone."""


class Columns(NamedTuple):
    """Documents that share their names, with no dictionary made for each."""

    size: int
    types: dict[str, set[type]]  # by name: what its values may be, None aside
    read: Callable[[str], list[Any]]  # a name's value in each document
    envelopes: list[Document] | None = None  # if they are change events


class Refused(Exception):
    """Bad input: the message becomes a dead letter."""

    def __init__(self, cause: str, reason: Reason = "decode", field: str | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.reason = reason
        self.field = field


class Forbidden(Refused):
    """The registry keeps one schema from this user. A key that names it is not plain bytes."""


def too_deep() -> Refused:
    return Refused(f"the message is nested more than {limits.MAX_DEPTH} levels deep", "limit")


def too_many_records() -> Refused:
    return Refused(f"the message has more than {limits.MAX_RECORDS_PER_MESSAGE} records", "limit")


def unusable_schema(error: Exception) -> UsageError:
    return UsageError(f"the `schema` file cannot be used: {getattr(error, 'strerror', error)}")


def _exact(written: str) -> float | str:
    return number if Decimal(repr(number := float(written))) == Decimal(written) else written


_decode_key = msgspec.json.Decoder(float_hook=_exact).decode


class Decoder:
    def __init__(self, source: Source, registry: SchemaRegistry | None) -> None:
        self.source = source
        self._encoding = source.encoding or "utf-8"

    def parse(self, value: bytes, message: Message) -> object:
        """A document, or a list of them, from a value that is neither empty nor too long."""
        raise NotImplementedError

    def parse_empty(self, message: Message) -> object:
        raise Refused("the message is empty")

    def columns(self, messages: Sequence[Message]) -> Columns | None:
        """The same documents by column, if each message is plainly one record like the others."""
        return None

    def parse_all(self, messages: Sequence[Message]) -> list[Any]:
        """For each message, what `parse` gives, a `Deletion` or a `Refused`."""
        return list(map(self.parse_guarded, messages))

    def parse_guarded(self, message: Message) -> object:
        value = message.value()
        if value is None:
            return Deletion()
        if len(value) > limits.MAX_MESSAGE_BYTES:
            return Refused(f"the message is over {limits.MAX_MESSAGE_BYTES} bytes", "limit")
        try:
            return self.parse(value, message) if value else self.parse_empty(message)
        except Refused as refused:
            return Refused(refused.cause, refused.reason, refused.field)  # without its frames
        except RecursionError:
            return too_deep()

    def are_records(self, parsed: Sequence[Any]) -> bool:
        """Whether each message is one record as it stands, with nothing to unwrap."""
        return not self.source.records and set(map(type, parsed)) == {dict}

    def unwrap(self, parsed: object) -> list[Document]:
        """The records in what was parsed. Raises `Refused`."""
        if isinstance(parsed, Refused):
            raise parsed
        if isinstance(parsed, Deletion):
            return [parsed]
        items: list[Any] = parsed if isinstance(parsed, list) else [parsed]
        if path := self.source.records:
            items = _descend(items, path)
        if len(items) > limits.MAX_RECORDS_PER_MESSAGE:
            raise too_many_records()
        if not all(isinstance(item, dict) for item in items):
            raise Refused("the message holds a bare value where a record should be")
        return items

    def key(self, message: Message) -> object:
        """The key as text, or as data if it is JSON or is framed with a schema. Or `Forbidden`."""
        key = message.key()
        if not key:
            return None
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            return _decode_key(key) if key[0] in b'{"' else text_or_hex(key)
        return text_or_hex(key)

    def text(self, value: bytes) -> str:
        try:
            return value.decode(self._encoding).removeprefix("\ufeff")
        except UnicodeError:
            raise Refused(f"the message is not {self._encoding} text; set `encoding`") from None


def bounded_values(messages: Sequence[Message]) -> list[Any] | None:
    """The messages' values, unless one is null or too long."""
    values: list[Any] = [message.value() for message in messages]
    try:
        return values if max(map(len, values)) <= limits.MAX_MESSAGE_BYTES else None
    except TypeError, ValueError:
        return None


def by_column(documents: Sequence[Document]) -> Columns:
    return Columns(
        len(documents),
        {name: {object} for name in set().union(*documents)},
        lambda name: [document.get(name) for document in documents],
    )


def text_columns(indexes: dict[str, int], rows: Sequence[Sequence[str | None]]) -> Columns:
    def read(name: str) -> list[Any]:
        return list(map(itemgetter(indexes[name]), rows))

    return Columns(len(rows), {name: {str} for name in indexes}, read)


def text_or_hex(raw: bytes) -> str:
    """UTF-8 text as it is, and other bytes in hexadecimal."""
    try:
        text = raw.decode()
    except UnicodeError:
        return "0x" + raw.hex()
    return "0x" + raw.hex() if "\0" in text else text


def add_value(document: Document, name: str, value: object) -> None:
    """Makes a list of the values of a name that comes more than once."""
    if name not in document:
        document[name] = value
    elif isinstance(document[name], list):
        document[name].append(value)
    else:
        document[name] = [document[name], value]


def from_pairs(pairs: list[tuple[str, str]]) -> Document:
    document: Document = dict(pairs)
    if len(document) < len(pairs):
        document = {}
        for name, value in pairs:
            add_value(document, name, value)
    return document


def steps_of(records: str | None) -> list[str]:
    """The names along a source's `records`."""
    return records.replace("[*]", "").replace("[]", "").split(".") if records else []


def _descend(items: list[Any], path: str) -> list[Any]:
    for name in steps_of(path):
        found = [item[name] for item in items if isinstance(item, dict) and name in item]
        if len(found) < len(items):
            raise Refused(f"the message has no records at {path}", "field", path)
        items = []
        for value in found:
            if value is not None:
                items.extend(value if isinstance(value, list) else [value])
    return items
