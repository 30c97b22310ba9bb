"""The records of a JSON file that is one large value, read an item at a time."""

import codecs
import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import jiter
import msgspec

from shoal.schemas.errors import UsageError
from shoal.schemas.formats import Refused
from shoal.schemas.formats.decoder import steps_of
from shoal.schemas.limits import MAX_MESSAGE_BYTES
from shoal.workers.files.opening import HEAD_BYTES, Input

_SPACE = re.compile(r"\s*")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_scan = json.JSONDecoder().raw_decode


def is_json_lines(head: str, suffix: str) -> bool:
    lines = [line.strip() for line in re.split(r"[\r\n]+", head.strip(), maxsplit=3)[:3]]
    if len(lines) > 1 and parse_head(lines[0], whole=True) is not None:
        return True
    # The first line opens a larger value, or else it is one bad record among good ones.
    first = parse_head(head)
    if lines[0] == "{" or (isinstance(first, list) and any(isinstance(i, dict) for i in first)):
        return False
    if suffix in (".jsonl", ".ndjson"):
        return lines[0] not in ("[", "[]")
    opens_list = lines[0].startswith("[") or lines[0].endswith("[")
    second = parse_head("".join(lines[1:2]), whole=True)
    return first is None and not opens_list and isinstance(second, dict)


def parse_head(head: str, whole: bool = False) -> object:
    """The first value, as far as it goes if the text stops short. Else None."""
    # Half of a surrogate pair spoils only its record, and must not hide the file's shape.
    try:
        return jiter.from_json(_SURROGATE.sub(r"\\u00", head).encode(), partial_mode=not whole)
    except ValueError:
        return None


class JsonItems:
    """Yields each item of a top-level array, or each record at a path, as one message.

    A `wrapped` record keeps its path around it, so that a source's `records` applies as in a topic.
    """

    def __init__(self, file: Input, records: str | None, wrapped: bool) -> None:
        self._blocks, self._wrapped = codecs.iterdecode(file.utf8_blocks(), "utf-8"), wrapped
        self._steps = steps_of(records)
        self._buffer, self._at, self._lines_before = "", 0, 0
        self._has_surrogates = False

    def __iter__(self) -> Iterator[object]:
        while self._peek():
            if self._peek() not in "[{":
                raise self._fault("Expecting '[' or '{'", self._at)
            yield from self._walk(0)

    def _walk(self, depth: int) -> Iterator[object]:
        for _ in self._members("]") if self._peek() == "[" else [None]:
            if depth == len(self._steps):
                yield self._item()
            else:
                yield from self._descend(depth)

    def _descend(self, depth: int) -> Iterator[object]:
        found = False
        if self._peek() != "{":
            found = self._value() is None
        else:
            for _ in self._members("}"):
                name = self._value()
                self._expect(":")
                if name == self._steps[depth]:
                    found = True
                    yield from self._walk(depth + 1)
                else:
                    self._value()
        if not found:
            yield Refused(f"the file has no records at {'.'.join(self._steps)}", "field")

    def _item(self) -> object:
        item = self._value()
        if type(item) is list and not any(isinstance(cell, dict | list) for cell in item):
            item = {f"column_{position}": cell for position, cell in enumerate(item, 1)}
        if self._has_surrogates:
            try:
                msgspec.json.encode(item)
            except ValueError:
                return Refused("the record holds half of a Unicode surrogate pair")
        for step in reversed(self._steps) if self._wrapped else ():
            item = {step: item}
        return item

    def _members(self, closer: str) -> Iterator[None]:
        self._at += 1
        while self._peek() != closer:
            yield
            if self._peek() != closer:
                self._expect(",")
        self._at += 1

    def _expect(self, mark: str) -> None:
        if self._peek() != mark:
            raise self._fault(f"Expecting '{mark}'", self._at)
        self._at += 1

    def _peek(self) -> str:
        """The next character that is no space; empty at the end of the file."""
        while not (mark := self._buffer[self._at : self._at + 1]) or mark.isspace():
            self._at = _SPACE.match(self._buffer, self._at).end()  # type: ignore[union-attr]
            if self._at == len(self._buffer) and not self._read_more():
                return ""
        return mark

    def _value(self) -> Any:
        self._peek()
        while True:
            try:
                value, end = _scan(self._buffer, self._at)
            except json.JSONDecodeError as error:
                # A value that the buffer cuts off fails at its end, or in an open string.
                cut_off = error.pos > len(self._buffer) - 16 or "Unterminated" in error.msg
                if not cut_off or not self._read_more():
                    raise self._fault(error.msg, error.pos) from None
            except RecursionError, ValueError:
                raise self._fault("Too deep a nesting, or too long a number", self._at) from None
            else:
                # A number may go on in the next block.
                if end < len(self._buffer) - 2 or not self._read_more():
                    self._at = end
                    return value

    def _read_more(self) -> bool:
        pending = len(self._buffer) - self._at
        if pending > MAX_MESSAGE_BYTES:
            raise UsageError(
                f"a JSON value is over {MAX_MESSAGE_BYTES} characters; "
                "if it holds many records, give their path as `records`"
            )
        if more := "".join(islice(self._blocks, 1 + pending // HEAD_BYTES)):
            self._lines_before += self._buffer.count("\n", 0, self._at)
            self._buffer, self._at = self._buffer[self._at :] + more, 0
            self._has_surrogates = bool(_SURROGATE.search(self._buffer))
        return bool(more)

    def _fault(self, problem: str, position: int) -> UsageError:
        line = self._lines_before + self._buffer.count("\n", 0, position) + 1
        return UsageError(f"line {line} is not JSON: {problem}")
