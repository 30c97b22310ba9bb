"""A message that does not come from Kafka, and safe reading of one that does."""

from collections.abc import Sequence

from shoal.schemas.rows import Message

NO_TIMESTAMP, CREATE_TIME = 0, 1  # confluent-kafka's timestamp types


def headers_of(message: Message) -> Sequence[tuple[str, bytes | None]]:
    """Empty if a header's name is not UTF-8, since confluent-kafka then gives none of them."""
    try:
        return message.headers() or ()
    except SystemError, UnicodeDecodeError:
        return ()


class PlainMessage:
    """Implements `rows.Message`."""

    __slots__ = ("_headers", "_key", "_offset", "_timestamp_ms", "_value")

    def __init__(
        self,
        value: bytes | None,
        key: bytes | None = None,
        headers: Sequence[tuple[str, bytes | None]] | None = None,
        timestamp_ms: int | None = None,
        offset: int = 0,
    ) -> None:
        self._value = value
        self._key = key
        self._headers = headers
        self._timestamp_ms = timestamp_ms
        self._offset = offset

    def value(self) -> bytes | None:
        return self._value

    def key(self) -> bytes | None:
        return self._key

    def headers(self) -> Sequence[tuple[str, bytes | None]] | None:
        return self._headers

    def timestamp(self) -> tuple[int, int]:
        if self._timestamp_ms is None:
            return NO_TIMESTAMP, -1
        return CREATE_TIME, self._timestamp_ms

    def offset(self) -> int:
        return self._offset
