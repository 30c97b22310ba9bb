"""Messages on their way out, dead letters among them."""

from collections.abc import Callable, Iterable, Sequence

import msgspec

from shoal.schemas.messages import headers_of
from shoal.schemas.outputs.dead_letters import CONNECT, SHOAL
from shoal.schemas.outputs.topics import TopicNames
from shoal.schemas.rows import Decision, Message, Refusal
from shoal.schemas.settings.pipeline import Pipeline

Headers = list[tuple[str, bytes | None]]
Room = Callable[[str], int]  # the most bytes that a message may have, by topic
FIRST_FAILED = SHOAL + "first-failed"
MAX_LETTER_BYTES = 2_000_000  # any message that a default broker takes fits whole
MAX_PUBLISHED_BYTES = MAX_LETTER_BYTES + 100_000  # of Shoal's own topics, with room for headers
_OVERHEAD_BYTES = 2**15  # a dead letter's own headers, and the framing of a batch
_KEPT_OF_HUGE = 100_000
_STAGES = {"decode": "VALUE_CONVERTER", "limit": "VALUE_CONVERTER", "late": "TASK_PUT"}


class Outgoing(msgspec.Struct, gc=False):
    topic: str
    key: bytes | None
    value: bytes | None
    partition: int = -1  # by key
    headers: Headers | None = None


def room_under(topic_limit: int) -> int:
    return min(MAX_LETTER_BYTES, topic_limit - _OVERHEAD_BYTES)


def full_room(topic: str) -> int:
    return MAX_LETTER_BYTES


def size_of(messages: Iterable[Outgoing]) -> int:
    return sum(len(message.key or b"") + len(message.value or b"") for message in messages)


def decision_messages(
    pipeline: Pipeline, model: str, decisions: Iterable[Decision]
) -> list[Outgoing]:
    topic = TopicNames(pipeline).of_model(model, "decisions")
    return [Outgoing(topic, None, msgspec.json.encode(decision), 0) for decision in decisions]


def dead_letters(
    pipeline: Pipeline,
    source: str,
    partition: int,
    refusals: Sequence[Refusal],
    messages: Sequence[Message] = (),
    room: Room = full_room,
) -> list[Outgoing]:
    """Each refused message as it was received, or else the row that a model refused."""
    if not refusals:
        return []
    topic = TopicNames(pipeline).dead_letters
    origin = pipeline.inputs.get(source)  # a source can be removed while its rows are in flight
    by_offset = {message.offset(): message for message in messages}
    letters = []
    for refusal in refusals:
        message = by_offset.get(refusal.offset)
        context = {
            CONNECT + "topic": origin and origin.topic,
            CONNECT + "partition": partition,
            CONNECT + "offset": refusal.offset,
            CONNECT + "connector.name": pipeline.name,
            CONNECT + "stage": _STAGES.get(refusal.reason, "TRANSFORMATION"),
            CONNECT + "exception.class.name": refusal.reason,
            CONNECT + "exception.message": refusal.cause[:2000],
            SHOAL + "source": source,
            SHOAL + "model": refusal.model,
            SHOAL + "field": refusal.field and refusal.field[:2000],
            SHOAL + "timestamp": None if message is None else message.timestamp()[1],
        }
        ours: Headers = [(k, str(v).encode()) for k, v in context.items() if v is not None]
        if message is None:
            letters.append(Outgoing(topic, None, refusal.row, headers=ours))
        else:
            letters.append(_as_received(topic, message, ours, room(topic)))
    return letters


def is_whole(letter: Outgoing) -> bool:
    """Whether it holds its message as that was received, so that it can be redriven."""
    return bool(letter.headers and letter.headers[-1][0] == SHOAL + "timestamp")  # ours come last


def _as_received(topic: str, message: Message, ours: Headers, most: int) -> Outgoing:
    key, value, theirs = message.key(), message.value(), list(headers_of(message))
    size = sum(len(part or b"") + 16 for part in (key, value, *(p for h in theirs for p in h)))
    if size <= most:
        return Outgoing(topic, key, value, headers=theirs + ours)
    ours.append((SHOAL + "truncated", str(size).encode()))
    return Outgoing(topic, key and key[:_KEPT_OF_HUGE], value and value[:_KEPT_OF_HUGE], -1, ours)


class Letter:
    """A dead letter, read back as the message that it was."""

    def __init__(self, letter: Message) -> None:
        self._letter = letter
        self._headers = list(headers_of(letter))
        # Ours come last, after any of the same names that the message had.
        names = [name for name, _ in self._headers]
        first = max(
            (at for at, name in enumerate(names) if name == CONNECT + "topic"), default=len(names)
        )
        self._ours = {name: (value or b"").decode() for name, value in self._headers[first:]}
        del self._headers[first:]
        self.source = self._ours.get(SHOAL + "source", "")
        self.first_failed_ms = int(self._ours.get(FIRST_FAILED, letter.timestamp()[1]))
        self.model = self._ours.get(SHOAL + "model")
        self.partition = int(self._ours.get(CONNECT + "partition", 0))
        # Release 0.1.0 wrote other text there for a message with no value.
        has_time = self._ours.get(SHOAL + "timestamp", "").lstrip("-").isdecimal()
        self.as_received = has_time and SHOAL + "truncated" not in self._ours

    def key(self) -> bytes | None:
        return self._letter.key()

    def value(self) -> bytes | None:
        return self._letter.value()

    def headers(self) -> Headers:
        return self._headers

    def offset(self) -> int:
        return int(self._ours[CONNECT + "offset"])

    def timestamp(self) -> tuple[int, int]:
        return 1, int(self._ours[SHOAL + "timestamp"])


def oversized_letter(pipeline: Pipeline, output: Outgoing) -> Outgoing:
    """Stands in for an output that Kafka would refuse, which would abort its commit for ever."""
    value = output.value or b""
    context = {
        CONNECT + "topic": output.topic,
        CONNECT + "exception.class.name": "limit",
        CONNECT + "exception.message": "The output is too large to publish",
        SHOAL + "truncated": str(len(value)),
    }
    headers: Headers = [(name, text.encode()) for name, text in context.items()]
    key = output.key and output.key[:_KEPT_OF_HUGE]
    return Outgoing(TopicNames(pipeline).dead_letters, key, value[:_KEPT_OF_HUGE], headers=headers)
