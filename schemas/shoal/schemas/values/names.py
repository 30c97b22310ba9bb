"""Field names, compared and written without regard to case or separators."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache

_SEPARATORS = re.compile(r"[\s_\-./:@()\[\]\ufeff]+")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


@lru_cache(maxsize=4096)
def fold_name(name: str) -> str:
    """`Unit Price`, `unitPrice` and `unit.price` all give `unitprice`."""
    return _SEPARATORS.sub("", name).casefold() or name


def fold_names(names: list[str]) -> list[str]:
    """Folds many in one pass. One that is all separators comes out empty."""
    return _SEPARATORS.sub("", "\0".join(names)).casefold().split("\0")


@lru_cache(maxsize=4096)
def snake_case(name: str) -> str:
    """`Unit Price`, `unitPrice` and `unit.price` all give `unit_price`."""
    return _SEPARATORS.sub("_", _HUMP.sub("_", name)).strip("_").lower() or name


def suggest(written: str, choices: Iterable[str]) -> str:
    """The end of an error message: the nearest choice, or all of them."""
    choices = list(choices)
    if close := get_close_matches(written.lower(), choices, n=1, cutoff=0.65):
        return f"did you mean {close[0]!r}?"
    return f"choose from {', '.join(map(repr, choices))}"
