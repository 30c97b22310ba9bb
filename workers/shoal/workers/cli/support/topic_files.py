"""Writes a pipeline's output topics as files of JSON Lines."""

import base64
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, Self

import msgspec

from shoal.engine.kinds import model_topics
from shoal.schemas.errors import UsageError
from shoal.schemas.outputs.topics import TopicNames
from shoal.schemas.settings.pipeline import Pipeline
from shoal.workers.steps.outgoing import Outgoing

_encode = msgspec.json.Encoder().encode


class TopicFiles:
    """Every topic gets a file. They replace those of an earlier run only if this one succeeds."""

    def __init__(self, pipeline: Pipeline, folder: Path, inputs: Sequence[str]) -> None:
        self.count = 0
        self._names, self._folder = TopicNames(pipeline), folder
        topics = [self._names.metrics, self._names.dead_letters]
        topics += [name for name, topic in model_topics(pipeline).items() if not topic.is_input]
        self._paths = {topic: folder / f"{topic}.jsonl" for topic in topics}
        for path in self._paths.values():
            if path.resolve() in {Path(given).resolve() for given in inputs}:
                raise UsageError(f"--out: {path} is an input, and would be overwritten")
        self._files: dict[str, BinaryIO] = {}
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            for topic, path in self._paths.items():
                partial = path.with_suffix(".partial")
                self._files[topic] = self._stack.enter_context(partial.open("wb"))
        except OSError as error:
            raise UsageError(f"--out: {self._folder}: {error.strerror}") from None
        return self

    def __exit__(self, fault: type[BaseException] | None, *_: object) -> None:
        self._stack.close()
        for path in self._paths.values():
            partial = path.with_suffix(".partial")
            partial.unlink() if fault else partial.replace(path)

    def write(self, messages: Iterable[Outgoing]) -> None:
        for message in messages:
            self.count += 1
            if message.topic == self._names.dead_letters:
                line = _encode(_letter(message)) + b"\n"
            else:
                key = _encode(_text(message.key))
                line = b'{"key":%b,"value":%b}\n' % (key, message.value or b"null")
            self._files[message.topic].write(line)


def _letter(message: Outgoing) -> dict[str, object]:
    """Its value as text, or in base64 if it is not UTF-8."""
    headers = {
        name: (value or b"").decode(errors="replace") for name, value in message.headers or ()
    }
    line = {"key": _text(message.key), "value": None, "headers": headers}
    if message.value is None:
        return dict(line)
    try:
        return line | {"value": message.value.decode()}
    except UnicodeError:
        return line | {"value": base64.b64encode(message.value).decode(), "encoding": "base64"}


def _text(key: bytes | None) -> str | None:
    return None if key is None else key.decode(errors="replace")
