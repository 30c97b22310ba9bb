"""The names and types that a JSON source's messages have had, as a struct to decode into.

The struct is strict: a message with another name or type fails, and widens it. So it changes only
how fast messages are read, never what they give.
"""

from operator import attrgetter
from typing import Any, Union

import msgspec

from shoal.schemas.formats.decoder import Columns

MAX_NAMES = 200
MAX_WIDENINGS = 4  # in one call
_FAULTS = (msgspec.DecodeError, ValueError, RecursionError)


class JsonShape:
    def __init__(self) -> None:
        self._types: dict[str, set[type]] = {}
        self._decode: Any = self._compile()

    def read(self, values: list[Any]) -> Columns | None:
        """None unless every value is one object, outside any wrapper."""
        for _ in range(MAX_WIDENINGS):
            rows: list[object] = []
            try:
                rows.extend(map(self._decode, values))
            except _FAULTS:
                if not self._widen(values[len(rows)]):
                    return None
            else:
                return self._columns(rows)
        return None

    def _columns(self, rows: list[object]) -> Columns:
        getters = {name: attrgetter(f"f{index}") for index, name in enumerate(self._types)}
        types = {name: set(types) for name, types in self._types.items()}
        return Columns(len(rows), types, lambda name: list(map(getters[name], rows)))

    def _widen(self, value: bytes) -> bool:
        try:
            document = msgspec.json.decode(value, type=dict)
        except _FAULTS:
            return False
        names = self._types.keys() | document.keys()
        if names >= {"schema", "payload"} or len(names) > MAX_NAMES:
            return False
        if not all(name.isprintable() and not {'"', "\\"} & set(name) for name in document):
            return False  # msgspec cannot give a struct's field such a name
        for name, cell in document.items():
            types = self._types.setdefault(name, set())
            if cell is not None:  # a lone `float` would turn integers into floats
                types |= {int, float} if type(cell) in (int, float) else {type(cell)}
        self._decode = self._compile()
        return True

    def _compile(self) -> object:
        fields: list[Any] = [
            (f"f{index}", Union[(*types, None)], msgspec.field(default=None, name=name))
            for index, (name, types) in enumerate(self._types.items())
        ]
        row = msgspec.defstruct("Row", fields, gc=False, forbid_unknown_fields=True)
        return msgspec.json.Decoder(row).decode
