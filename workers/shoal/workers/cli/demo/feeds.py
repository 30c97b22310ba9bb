"""Generated feeds: rides in clusters that move, pick-ups with hot-spots, and customers."""

import json
import math
import random
from collections.abc import Iterator
from itertools import islice

from shoal.workers.cli.demo.customers import listings

CITIES = ("lisbon", "oslo")
TICK_S = 0.1
_RIDES, _PICKUPS, _LISTINGS = 150, 30, 1  # in a tick
_FIRST_TICKS = 70  # fill the windows
FIRST_LISTINGS = 900  # for the entities to learn from
_FAIR_S = 15  # for so long a fair is open, and then for as long there is none
_FAIRS = ((3, 7), (0.5, 3.6), (9.5, 3.6), (6, 9.6))
_TOWN = 38.73, -9.15  # degrees
_CROWDS = ((0.008, -0.012), (-0.010, 0.004), (0.002, 0.018), (0.016, 0.006))  # from its middle

Messages = Iterator[tuple[str, bytes, str | None]]  # topic, value and key


class Feeds:
    def __init__(self) -> None:
        self._rng, self._listings = random.Random(0), listings(random.Random(0))

    def past(self, time_s: float) -> Messages:
        yield from islice(self._listings, FIRST_LISTINGS)
        for ticks_ago in range(_FIRST_TICKS, 0, -1):
            yield from self.tick(time_s - ticks_ago * TICK_S)

    def tick(self, time_s: float) -> Messages:
        yield from (("rides", ride(self._rng, time_s), None) for _ in range(_RIDES))
        yield from (("pickups", _pickup(self._rng, time_s), None) for _ in range(_PICKUPS))
        yield from islice(self._listings, _LISTINGS)


def _open_fair(time_s: float) -> tuple[float, float] | None:
    turn, into_s = divmod(time_s, 2 * _FAIR_S)
    return _FAIRS[int(turn) % len(_FAIRS)] if into_s > _FAIR_S else None


def ride(rng: random.Random, time_s: float) -> bytes:
    """On a ring road, in a crowd that circles, in one of two that meet, at a fair, or anywhere."""
    city = rng.choice(CITIES)
    phase = time_s / 15 + 2 * CITIES.index(city)
    kind, angle, spread = rng.random(), rng.uniform(0, math.tau), 0.25
    if kind < 0.1 and (fair := _open_fair(time_s)):
        x, y = fair
    elif kind < 0.4:
        x, y, spread = 3 + 2 * math.cos(angle), 7 + 2 * math.sin(angle), 0.1
    elif kind < 0.58:
        x, y = 8 + 0.8 * math.cos(phase), 7 + 1.5 * math.sin(phase)
    elif kind < 0.96:
        x, y = 5 + rng.choice((-1.6, 1.6)) * (1 + math.sin(phase)), 2
    else:
        x, y = rng.uniform(0, 10), rng.uniform(0, 10)
    point = {"x": round(rng.gauss(x, spread), 4), "y": round(rng.gauss(y, spread), 4)}
    return json.dumps({"city": city, **point, "at": round(time_s * 1000)}).encode()


def _pickup(rng: random.Random, time_s: float) -> bytes:
    """Anywhere in town, or in a crowd. The last crowd gathers only while a fair is open."""
    (north, east), spread = (0.0, 0.0), 0.012
    if rng.random() < 0.25:
        (north, east), spread = rng.choice(_CROWDS if _open_fair(time_s) else _CROWDS[:-1]), 0.0009
    east = rng.gauss(east, spread) / math.cos(math.radians(_TOWN[0]))
    place = {"lat": _TOWN[0] + rng.gauss(north, spread), "lon": _TOWN[1] + east}
    return json.dumps({name: round(degrees, 6) for name, degrees in place.items()}).encode()
