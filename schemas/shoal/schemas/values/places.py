"""Places on the globe."""

import re

_PLACE = re.compile(r"(-?\d\d?(?:\.\d+)?) *[,; ] *(-?\d{1,3}(?:\.\d+)?)")
_PLAINLY = re.compile(r"-?\d\d?\.\d+ *[, ] *-?\d{1,3}\.\d+")


def parse_place(text: str) -> tuple[float, float] | None:
    """Latitude and longitude."""
    found = _PLACE.fullmatch(text.strip())
    return (float(found[1]), float(found[2])) if found else None


def is_place(text: str) -> bool:
    """Whether it can be nothing else. `12 40` can."""
    return bool(_PLAINLY.fullmatch(text))
