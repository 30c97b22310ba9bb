"""What Debezium sends in place of a large value that an update has not changed."""

import base64
import hashlib
from uuid import UUID

UNAVAILABLE = "__debezium_unavailable_value"
_BYTES = UNAVAILABLE.encode()
# From a column of text, of bytes in each of their modes, of `hstore`, or from an array of UUIDs.
SCALAR_FORMS = frozenset(
    {
        UNAVAILABLE,
        _BYTES,
        _BYTES.hex(),
        base64.b64encode(_BYTES).decode(),
        f'{{"{UNAVAILABLE}":"{UNAVAILABLE}"}}',
        str(UUID(bytes=hashlib.md5(_BYTES, usedforsecurity=False).digest(), version=3)),
    }
)
_NUMBERS = list(_BYTES)  # an array of numbers has one for each byte


def is_unavailable(cell: object) -> bool:
    if type(cell) is list:
        if len(cell) != 1:
            return cell == _NUMBERS
        cell = cell[0]
    return isinstance(cell, str | bytes) and cell in SCALAR_FORMS
