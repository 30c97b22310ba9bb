"""One message that a model asks to publish."""

import msgspec

MAX_VALUE_BYTES = 900_000  # of an output's JSON or a store's entry: under Kafka's 1 MiB default


class Output(msgspec.Struct, gc=False):
    topic: str  # after NAME.MODEL.
    key: str | bytes | None
    value: msgspec.Struct | None  # None is a tombstone
