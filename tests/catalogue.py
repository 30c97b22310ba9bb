"""One generated music catalogue, as three shops list it."""

import csv
import io
import json
import random
from typing import NamedTuple
from xml.sax.saxutils import escape

_ONSETS = "b br c ch d f fl g gr h j k l m n p r s sh st t th v w z".split()  # noqa: SIM905
_VOWELS = "a a e e i o o u ai ea ou".split()  # noqa: SIM905
_CODAS = ["", "", "", "n", "r", "l", "s", "t", "m"]


class Listing(NamedTuple):
    source: str
    id: str
    value: bytes
    fields: dict[str, object]  # what `value` was written from


def catalogue(seed: int = 0):
    """An endless catalogue. Most songs are in several shops, each with its own shape and slips."""
    rng = random.Random(seed)
    while True:
        listings = []
        for _ in range(10):
            artist, album, year = _words(rng, 2), _words(rng, 2), rng.randint(1960, 2025)
            for _ in range(rng.randint(1, 6)):
                facts = _Song(
                    _words(rng, rng.randint(2, 4)), artist, album, year, rng.randint(95, 420)
                )
                for source, shape in _SHOPS.items():
                    if rng.random() < 0.8:
                        key = f"{source[0]}{rng.getrandbits(48):012x}"
                        slipped = facts._replace(
                            title=_slip(rng, facts.title), artist=_slip(rng, artist)
                        )
                        listings.append(
                            Listing(source, key, shape(key, slipped).encode(), slipped._asdict())
                        )
        rng.shuffle(listings)
        yield from listings


class _Song(NamedTuple):
    title: str
    artist: str
    album: str
    year: int
    seconds: int


def _words(rng: random.Random, count: int) -> str:
    def word() -> str:
        syllables = (rng.choice(_ONSETS) + rng.choice(_VOWELS) for _ in range(rng.randint(1, 3)))
        return "".join(syllables) + rng.choice(_CODAS)

    return " ".join(word() for _ in range(count)).title()


def _slip(rng: random.Random, text: str) -> str:
    at = rng.randrange(len(text))
    return text[:at] + text[at + 1 :] if rng.random() < 0.2 else text


def _store(key: str, song: _Song) -> str:
    track = {"name": song.title, "by": song.artist, "ms": song.seconds * 1000}
    return json.dumps({"sku": key, "track": track, "album": song.album, "year": song.year})


def _radio(key: str, song: _Song) -> str:
    line, length = io.StringIO(), f"{song.seconds // 60}:{song.seconds % 60:02}"
    csv.writer(line).writerow([key, song.title.upper(), song.artist.upper(), length])
    return line.getvalue()


def _archive(key: str, song: _Song) -> str:
    first, _, last = song.artist.partition(" ")
    return (
        f'<recording ref="{key}"><Title>{escape(song.title)}</Title>'
        f"<performer>{escape(last)}, {escape(first)}</performer>"
        f"<Album>{escape(song.album)}</Album><Year>{song.year}</Year></recording>"
    )


_SHOPS = {"store": _store, "radio": _radio, "archive": _archive}
