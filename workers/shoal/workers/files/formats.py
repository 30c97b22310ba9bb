"""Tells the format of a file or a message, and where an envelope keeps its records."""

import re
from collections.abc import Iterator

from shoal.schemas.errors import UsageError
from shoal.schemas.formats.connect import split_wrapper
from shoal.schemas.formats.debezium import is_envelope
from shoal.schemas.settings.source import Format
from shoal.schemas.values import hints

BY_SUFFIX: dict[str, Format] = {
    ".csv": "csv",
    ".tsv": "csv",  # the separator is found in the same way
    ".json": "json",
    ".jsonl": "json",
    ".ndjson": "json",
    ".geojson": "json",
    ".xml": "xml",
    ".form": "form",
    ".pb": "protobuf",
    ".binpb": "protobuf",
}
_FORM = re.compile(r"[^\s=&,]+=[^\s&]*(&[^\s=&]+=[^\s&]*)+")
_PAIRS = re.compile(r"(^|\s)[\w.-]+=\S")


def format_of(head: str) -> Format:
    """From the first characters alone."""
    head = re.sub(r"\A(\s*(```|//).*)*\s*", "", head[:10_000])  # as pasted, or commented
    lines = head.splitlines()[:5]
    if re.match(r"\{|\[\s*([\[\]{]|$)", head):
        return "json"
    if re.match(r"<[^\d\s]", head):
        return "xml"
    if lines and all(_FORM.fullmatch(line.strip()) for line in lines if line.strip()):
        return "form"
    if lines and not lines[0].lower().startswith("sep=") and _PAIRS.search(lines[0]):
        pairs = [len(_PAIRS.findall(line)) for line in lines if line.strip()]
        return "text" if min(pairs) > 0 else "csv"
    return "csv"


def is_debezium(parsed: object) -> bool:
    event = split_wrapper(parsed)[1]
    return isinstance(event, dict) and (is_envelope(event) or "__deleted" in event)


def envelope_path(document: object, alone: bool, is_export: bool = False) -> str | None:
    """The path of the records, if the document is an envelope rather than a record.

    A document that is `alone` is taken for an envelope if it lists objects. Among many, an order
    with its `lines` looks just the same, so there what stands beside the list must be about the
    reply, or the list must have a name that only envelopes use. An export may have any usual name.
    """
    first = split_wrapper(document)[1]
    if not isinstance(first, dict) or not (lists := dict(_lists(first, "", 4))):
        return None

    def usualness(path: str) -> int:
        name = path.rpartition(".")[2].lower()
        return 2 if hints.ENVELOPE_LIST.fits(name) else hints.ANY_LIST.fits(name)

    path = max(lists, key=lambda path: (usualness(path), lists[path]))
    has_id = any(map(hints.RECORD_ID.fits, first))
    if not alone:
        beside = {name: cell for name, cell in first.items() if not isinstance(cell, dict | list)}
        is_reply = all(map(hints.ABOUT_THE_REPLY.fits, beside))
        is_reply &= bool(usualness(path)) or str not in map(type, beside.values())
        is_named_so = usualness(path) >= (1 if is_export else 2)
        return path if (is_reply or is_named_so) and not has_id else None
    if usualness(path):
        return path
    if has_id and lists[path] == 1:
        return None
    if len(lists) > 1:
        raise UsageError(f"it has several lists ({', '.join(lists)}); choose one with --records")
    return path


def _lists(document: dict[str, object], prefix: str, depth: int) -> Iterator[tuple[str, int]]:
    for name, value in document.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            yield prefix + name, len(value)
        elif isinstance(value, dict) and depth:
            yield from _lists(value, f"{prefix}{name}.", depth - 1)
