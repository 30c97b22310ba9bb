"""What the release was given. The stored fixtures hold its work on this, so none of it may change.

The first part was processed to its end. The second was mapped, and waits in the shuffle topic.
"""

import random

NAME = "pinned"
FOREVER = "36500d"  # so that nothing expires, however old the fixtures get
START_S = 1_699_999_200  # of a time bucket
CITIES = ("oslo", "lisbon")
BUCKET = 100
SOURCES = {
    "rides": {"to": ["counted", "timed", "whole"]},
    "store": {"unique": True, "to": "songs"},
    "radio": {"to": "songs"},
}
_COUNTED = {"points": 4 * BUCKET, "buckets": 4, "idle": FOREVER}
_TIMED = {"duration": "4h", "buckets": 4, "time": "at"}
MODELS = {
    "counted": {"type": "clusters", "fields": ["x", "y"], "key": "city", "window": _COUNTED},
    "timed": {"type": "clusters", "fields": ["x", "y"], "key": "city", "window": _TIMED},
    "whole": {"type": "clusters", "fields": ["x", "y"], "window": _COUNTED},
    "songs": {"type": "entities", "window": {"records": 64}},
}


def rides(start, end):
    """Two spots in each city, with a ride every 15 s."""
    found = []
    for n in range(start, end):
        rng, spot = random.Random(n), 20 * (n // 2 % 2)
        x, y = (round(spot + rng.random() + rng.random(), 3) for _ in "xy")
        found.append({"city": CITIES[n % 2], "x": x, "y": y, "at": START_S + 15 * n})
    return found


def listing(source, n):
    """Each source spells song `n`, and names its title, in its own way."""
    rng = random.Random(n)
    words = ["".join(chr(97 + int(26 * rng.random())) for _ in range(6)) for _ in range(5)]
    title, artist = " ".join(words[:3]), " ".join(words[3:])
    if source == "store":
        return {"title": title.title(), "artist": artist.title()}
    return {"track": title.upper(), "artist": artist}


def _listed(numbers):
    return [
        (source, str(n), listing(source, n))
        for n in numbers
        for source in ("store", "radio")
        if source == "store" or n % 3
    ]


RIDES = (0, 1130), (1130, 1250)  # both parts end inside a bucket
# A source, an id, and the fields or None for a delete.
CHANGES = (
    [*_listed(range(150)), ("store", "1", None), ("store", "3", None), ("radio", "149", None)],
    [*_listed(range(150, 153)), ("radio", "4", None)],
)
DECISIONS = (
    [
        ("must-link", ("store", "6"), ("radio", "500")),  # names a record that has yet to arrive
        ("must-link", ("store", "9"), ("store", "12")),
        ("cannot-link", ("store", "5"), ("radio", "5")),
        ("cannot-link", ("store", "7"), ("radio", "7")),
        ("forget", ("store", "7"), ("radio", "7")),
    ],
    [("cannot-link", ("store", "148"), ("radio", "148"))],
)
_LATEST = {(source, id): fields for part in CHANGES for source, id, fields in part}
LIVE = {name: fields for name, fields in _LATEST.items() if fields}
DELETED = [name for name in _LATEST if name not in LIVE]
