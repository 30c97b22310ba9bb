"""The records of an XML file, read an element at a time. Nothing is fetched or expanded."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import Any

from lxml import etree

from shoal.schemas.errors import UsageError
from shoal.schemas.formats import Refused
from shoal.schemas.formats.decoder import steps_of
from shoal.schemas.formats.xml import SAFE_PARSING, read_element
from shoal.schemas.limits import MAX_MESSAGE_BYTES
from shoal.workers.files.opening import Input


def is_xml_lines(head: bytes) -> bool:
    """Whether each line is a document of its own."""
    lines = [line for line in head.splitlines()[:10] if line.strip()]
    root = _outline(lines[0]) if len(lines) > 1 else None
    if root is None:
        return False
    ending = rf"(</([^<>]*:)?{re.escape(_name(root))}>|^<[^<]*/>)\s*$".encode()
    return bool(re.search(ending, lines[0])) and not lines[1].lstrip().startswith(b"<!--")


def find_records(head: bytes) -> str | None:
    """The path of the outermost repeated records, if the root holds other things beside them."""
    root = _outline(head)
    level = [] if root is None or (len(root) > 1 and _is_list(root)) else [("", root)]
    while level:
        children = [(f"{path}.{_name(c)}", c) for path, e in level for c in e if _has_fields(c)]
        for path, count in Counter(path for path, _ in children).most_common(1):
            if count > 1:
                return path[1:]
        level = children
    return None


def xml_items(file: Input, records: str | None) -> Iterator[object]:
    """Each element at `records`; or else each child of a root that only lists records.

    A record keeps its path around it, so that the source's `records` applies as it does in a topic.
    """
    outline = _outline(file.head)
    if outline is None:
        if file.head.strip():
            raise UsageError("it is not XML")
        return
    steps = steps_of(records)
    inside = steps[steps[:1] == [_name(outline)] :]
    path = "/".join(f"{{*}}{step}" for step in inside) or ("." if steps else "*")
    if not steps and not _is_list(outline):
        path = "."
    parser = etree.XMLPullParser(("start",), tag=f"{{*}}{_name(outline)}", **SAFE_PARSING)
    root: Any = None
    pending = count = 0
    blocks = file.blocks()
    try:
        for block in chain([next(blocks).lstrip()], blocks, [b""]):
            parser.feed(block) if block else parser.close()
            started = [element for _, element in parser.read_events()]
            root = started[0] if root is None and started else root
            found: list[Any] = [] if root is None else root.findall(path)
            complete = found[:-1] if block else found
            pending = 0 if complete else pending + len(block)
            if pending > MAX_MESSAGE_BYTES:
                raise UsageError(f"no record ends within {MAX_MESSAGE_BYTES} bytes; set `records`")
            for element in complete:
                count += 1
                yield _item(element, steps)
                if element is not root:
                    element.getparent().remove(element)
    except etree.XMLSyntaxError as error:
        raise UsageError(f"line {error.lineno} is not well-formed XML") from None
    if records and not count and len(outline):
        yield Refused(f"the file has no records at {records}", "field")


def _item(element: Any, steps: list[str]) -> object:
    try:
        item: object = read_element(element)
    except Refused as refused:
        return refused
    if not isinstance(item, dict):
        item = {_name(element): item}
    for step in reversed(steps):
        item = {step: item}
    return item


def _outline(head: bytes) -> Any:
    """The root of a document that may stop short, or None."""
    try:
        return etree.fromstring(head.lstrip(), etree.XMLParser(recover=True, **SAFE_PARSING))
    except etree.XMLSyntaxError:
        return None


def _is_list(root: Any) -> bool:
    holders = Counter(_name(child) for child in root if _has_fields(child))
    if len(holders) > 1 and sum(count > 1 for count in holders.values()) < 2:
        # One record, or a list beside a heading; unless the elements differ only in name.
        fields = ({*child.keys(), *map(_name, child)} for child in root if _has_fields(child))
        return max(holders.values()) > 1 and bool(set.intersection(*fields))
    return all(_name(child) in holders for child in root[:-1]) and (
        bool(holders) or not _has_fields(root)
    )


def _has_fields(element: Any) -> bool:
    return isinstance(element.tag, str) and bool(len(element) or element.keys())


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]
