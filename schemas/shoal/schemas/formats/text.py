"""Lines of text, read by a pattern with named parts, or else as `key=value` pairs."""

import re
from collections.abc import Sequence
from contextlib import suppress

from shoal.schemas import limits
from shoal.schemas.errors import UsageError
from shoal.schemas.formats.decoder import (
    Columns,
    Decoder,
    Document,
    Refused,
    bounded_values,
    from_pairs,
    text_columns,
    too_many_records,
)
from shoal.schemas.rows import Message
from shoal.schemas.settings.pipeline import SchemaRegistry
from shoal.schemas.settings.source import Source

NAMED_PATTERNS = {
    "access-log": (  # Apache's and nginx's common and combined formats
        r'(?P<client>\S++) \S++ (?P<user>\S++) \[(?P<time>[^]]++)\] "(?:(?P<method>[A-Z][\w-]*+) )?'
        r'(?P<path>(?:[^"\\ ]|\\.| (?!HTTP/))*+)(?: (?P<protocol>HTTP/[^"]*+))?"'
        r" (?P<status>\d++) (?P<bytes>\S++)"
        r'(?: "(?P<referrer>(?:[^"\\]|\\.)*+)" "(?P<agent>(?:[^"\\]|\\.)*+)")?.*'
    ),
    "syslog": (  # RFC 5424
        r"<(?P<priority>\d++)>1 (?P<time>\S++) (?P<host>\S++) (?P<app>\S++) (?P<process>\S++)"
        r" (?P<type>\S++) (?P<data>-|(?:\[(?:[^]\\]|\\.)*+\])++) ?(?P<message>.*)"
    ),
}
_PLACEHOLDER = re.compile(r"\{([^\W\d]\w*)\}")
_GAP = r"\ \t\r,;|"  # between pairs; spelled out, since `\s` is slower
_KEY, _WORD = rf'[^{_GAP}="]++', rf"[^{_GAP}]"
_PAIR = re.compile(
    rf"""(?<!{_WORD}) ({_KEY}) = (
        "(?:[^"\\]++|\\.)*+" | '[^']*+'(?!{_WORD})
        | {_WORD}*+ (?: [{_GAP}]++ (?!{_KEY}=) {_WORD}++ )*+  # up to the next key
    )""",
    re.VERBOSE,
)
_ESCAPE = re.compile(r'\\(["\\])')


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """A pattern's name, a template such as `{sku}: {title}`, or a regex with named groups."""
    pattern = NAMED_PATTERNS.get(pattern, pattern)
    if "(?P<" not in pattern and "(?<" not in pattern:
        first, *parts = _PLACEHOLDER.split(pattern)
        pattern = re.escape(first)
        for number, (name, after) in enumerate(zip(parts[::2], parts[1::2], strict=True), 1):
            part = f"(?P<{name}>.*?){re.escape(after)}"
            # Atomic groups never go back, so a line is read in linear time.
            pattern += part if number == len(parts) // 2 else f"(?>{part})"
    try:
        compiled = re.compile(re.sub(r"\(\?<(?=\w)", "(?P<", pattern))
    except re.error as error:
        raise UsageError(f"is not a valid regular expression at character {error.pos}") from None
    if not compiled.groupindex:
        raise UsageError(
            "names no field; write {name} or (?P<name>...), or one of " + ", ".join(NAMED_PATTERNS)
        )
    return compiled


class TextDecoder(Decoder):
    def __init__(self, source: Source, registry: SchemaRegistry | None) -> None:
        super().__init__(source, registry)
        self._pattern = compile_pattern(source.pattern) if source.pattern else None

    def columns(self, messages: Sequence[Message]) -> Columns | None:
        values = bounded_values(messages) if self._pattern else None
        with suppress(Refused):
            lines = [self.text(value).strip("\r\n") for value in values or ()]
            if self._pattern and lines and all(lines) and "\n" not in "".join(lines):
                return self._match_all(self._pattern, lines)
        return None

    def _match_all(self, pattern: re.Pattern[str], lines: list[str]) -> Columns | None:
        if max(map(len, lines)) > limits.MAX_LINE_CHARS:
            return None
        rows = [found.groups() for found in map(pattern.fullmatch, lines) if found]
        indexes = {name: number - 1 for name, number in pattern.groupindex.items()}
        return text_columns(indexes, rows) if len(rows) == len(lines) else None

    def parse(self, value: bytes, message: Message) -> object:
        text = self.text(value).strip("\r\n")
        if "\n" not in text:
            return self._read_line(text)
        lines = text.split("\n", limits.MAX_RECORDS_PER_MESSAGE)
        if len(lines) > limits.MAX_RECORDS_PER_MESSAGE:
            raise too_many_records()
        return [self._read_line(line.rstrip("\r")) for line in lines if line.strip()]

    def _read_line(self, line: str) -> Document:
        if len(line) > limits.MAX_LINE_CHARS:
            raise Refused(f"a line is over {limits.MAX_LINE_CHARS} characters", "limit")
        if self._pattern:
            if found := self._pattern.fullmatch(line):
                return found.groupdict()
            raise Refused("a line does not match `pattern`")
        pairs = _PAIR.findall(line)
        if not pairs:
            raise Refused("a line has no key=value pairs; for other text, give a `pattern`")
        if '"' in line or "'" in line:
            pairs = [(name, _unquote(text)) for name, text in pairs]
        return from_pairs(pairs)


def _unquote(text: str) -> str:
    if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'":
        return _ESCAPE.sub(r"\1", text[1:-1]) if "\\" in text else text[1:-1]
    return text
