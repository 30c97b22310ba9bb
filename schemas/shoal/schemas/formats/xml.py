"""XML. Paths start inside the root; attributes and child elements are both fields.

Namespaces are dropped from names. Nothing is fetched, and no entity is expanded.
"""

from typing import Any

from lxml import etree

from shoal.schemas import limits
from shoal.schemas.formats.decoder import Decoder, Document, Refused, add_value, steps_of, too_deep
from shoal.schemas.rows import Message
from shoal.schemas.settings.pipeline import SchemaRegistry
from shoal.schemas.settings.source import Source

OWN_TEXT = ""  # the name of an element's text beside its attributes: it takes the element's path
_ENTITY = "the message has an XML entity of its own, and entities are never expanded"
_SCHEMA_INSTANCE = "{http://www.w3.org/2001/XMLSchema-instance}"
SAFE_PARSING: dict[str, Any] = {
    "resolve_entities": False,
    "no_network": True,
    "load_dtd": False,
    "remove_comments": True,
    "remove_pis": True,
}


class XmlDecoder(Decoder):
    def __init__(self, source: Source, registry: SchemaRegistry | None) -> None:
        super().__init__(source, registry)
        self._parser = etree.XMLParser(**SAFE_PARSING)
        self._steps = steps_of(source.records)

    def parse(self, value: bytes, message: Message) -> object:
        try:
            root: Any = etree.fromstring(value.lstrip(), self._parser)
        except etree.XMLSyntaxError as error:
            if "Excessive depth" in str(error):
                raise too_deep() from None
            # The library's own words quote the message.
            raise Refused(f"the message is not well-formed XML (line {error.lineno})") from None
        if b"!" in value and (dtd := root.getroottree().docinfo.internalDTD) and dtd.entities():
            raise Refused(_ENTITY)
        document = read_element(root)
        name = str(root.tag).rpartition("}")[2]
        if not isinstance(document, dict):
            document = {name: document} if document else {}
        if self._steps[:1] == [name] and name not in document:  # `records` may name the root too
            document = {name: document}
        if self._steps:
            _add_empty_list(document, self._steps)
        return document


def read_element(element: Any, depth: int = 0) -> Document | str | None:
    """Its text, or a document if it has attributes or children. Raises `Refused`."""
    if depth > limits.MAX_DEPTH:
        raise too_deep()
    document: Document = {}
    for name, text in element.items():
        if not name.startswith(_SCHEMA_INSTANCE):
            add_value(document, name.rpartition("}")[2], text)
    text = element.text
    mixed = text and not text.isspace()
    for child in element:
        name = child.tag
        if type(name) is not str:
            raise Refused(_ENTITY)
        if name[0] == "{":
            name = name.rpartition("}")[2]
        if len(child) or child.keys():
            value = read_element(child, depth + 1)
        elif value := child.text:
            value = value.strip()
        if name in document:
            add_value(document, name, value)
        else:
            document[name] = value
        if (tail := child.tail) and not tail.isspace():
            mixed = True
    text = _all_text(element) if mixed else None
    if document and text:
        document[OWN_TEXT] = text
    return document or text


def _all_text(element: Any) -> str:
    return etree.tostring(element, method="text", encoding="unicode", with_tail=False).strip()


def _add_empty_list(document: Document, steps: list[str]) -> None:
    """XML writes an empty list as nothing at all, which is no fault in an envelope."""
    for step in steps[:-1]:
        if not isinstance(inner := document.get(step), dict):
            return
        document = inner
    if not document:
        document[steps[-1]] = None
