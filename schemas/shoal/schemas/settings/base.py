"""The base of every settings block, and values that are written with a unit."""

import re
from typing import ClassVar, Self

import msgspec


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A block of the pipeline file."""


class Quantity(int):
    """A whole number of base units, written like `10m` or `64MB`."""

    units: ClassVar[dict[str, int]]
    words: ClassVar[dict[str, int]] = {}  # that stand for a value

    @classmethod
    def parse(cls, written: object) -> Self:
        if str(written) in cls.words:
            return cls(cls.words[str(written)])
        found = re.fullmatch(r"(\d+(?:\.\d+)?) *([a-z]+)", str(written).strip().lower())
        if not found or found[2] not in cls.units:
            raise ValueError(f"{written!r} is not a number with a unit ({', '.join(cls.units)})")
        return cls(round(float(found[1]) * cls.units[found[2]]))

    def written(self) -> str:
        """In the largest unit that leaves a whole number."""
        unit = next(unit for unit, size in reversed(self.units.items()) if self % size == 0)
        return f"{self // self.units[unit]}{unit.upper() if unit.endswith('b') else unit}"


class Duration(Quantity):
    """Milliseconds."""

    units: ClassVar = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}


class Deadline(Duration):
    """A duration, or `none`."""

    words: ClassVar = {"none": -1}

    @property
    def is_set(self) -> bool:
        return self != self.words["none"]


class Size(Quantity):
    """Bytes."""

    units: ClassVar = {"b": 1, "kb": 2**10, "mb": 2**20, "gb": 2**30}
