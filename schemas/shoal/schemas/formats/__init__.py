"""Bytes to documents, one decoder a format. A format's library is imported when it is used."""

from importlib import import_module

from shoal.schemas.formats.decoder import Decoder, Deletion, Document, Refused
from shoal.schemas.settings.pipeline import SchemaRegistry
from shoal.schemas.settings.source import Source

__all__ = ["Decoder", "Deletion", "Document", "Refused", "make_decoder"]

_CLASSES = {
    "json": ("json", "JsonDecoder"),
    "csv": ("delimited", "DelimitedDecoder"),
    "tsv": ("delimited", "DelimitedDecoder"),
    "xml": ("xml", "XmlDecoder"),
    "text": ("text", "TextDecoder"),
    "form": ("form", "FormDecoder"),
    "avro": ("avro", "AvroDecoder"),
    "protobuf": ("protobuf", "ProtobufDecoder"),
    "debezium": ("debezium", "DebeziumDecoder"),
}


def make_decoder(source: Source, registry: SchemaRegistry | None = None) -> Decoder:
    """Raises `UsageError` if the source's local schema file cannot be used."""
    module, name = _CLASSES[source.format]
    decoder: Decoder = getattr(import_module(f"{__name__}.{module}"), name)(source, registry)
    return decoder
