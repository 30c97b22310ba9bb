"""Generated records with known entities: songs in six sources, people, and product variants."""

import random
from collections.abc import Callable, Hashable, Iterator
from functools import cache, lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

Fields = dict[str, Any]


class Labelled(NamedTuple):
    source: str
    fields: Fields
    truth: Hashable


@cache
def vocabulary(size: int, seed: int) -> tuple[str, ...]:
    """Made-up words, each repeated by Zipf's law, so that a uniform choice is a natural one."""
    rng = random.Random(seed)
    starts = [
        "b",
        "br",
        "c",
        "ch",
        "cl",
        "d",
        "dr",
        "f",
        "fl",
        "g",
        "gr",
        "h",
        "j",
        "k",
        "l",
        "m",
        "n",
        "p",
        "pr",
        "qu",
        "r",
        "s",
        "sh",
        "st",
        "t",
        "th",
        "tr",
        "v",
        "w",
        "y",
        "z",
    ]
    ends = ["", "", "", "", "n", "r", "l", "s", "t", "ck", "nd", "m"]
    vowels = ["a", "e", "i", "o", "u", "a", "e", "o", "ea", "ou", "ai"]
    words: dict[str, None] = {}
    while len(words) < size:
        length = rng.choice((1, 2, 2) if len(words) < 200 else (2, 2, 3))
        parts = (rng.choice(starts) + rng.choice(vowels) for _ in range(length))
        words["".join(parts) + rng.choice(ends)] = None
    shares = list(accumulate(1 / (rank + 8) for rank in range(size)))
    return tuple(rng.choices(list(words), cum_weights=shares, k=8 * size))


def typo(rng: random.Random, text: str) -> str:
    at, letter = (
        rng.randrange(len(text)),
        rng.choice("0123456789" if text[:1].isdigit() else "aeinorst"),
    )
    return rng.choice(
        (
            text[:at] + text[at + 1 :],
            text[:at] + letter + text[at:],
            text[:at] + letter + text[at + 1 :],
            text[:at] + text[at + 1 : at + 2] + text[at] + text[at + 2 :],
        )
    )


def damaged(rng: random.Random, fields: Fields, typos: float, gaps: float) -> Fields:
    """The first field is never left out."""
    return {
        name: typo(rng, value) if isinstance(value, str) and rng.random() < typos else value
        for place, (name, value) in enumerate(fields.items())
        if not place or rng.random() >= gaps
    }


# Each source has its own names, units and ways of packing fields together.
SONG_SOURCES: dict[str, Callable[[str, str, str, int, int, int], Fields]] = {
    "label": lambda title, artist, album, track, seconds, year: {
        "title": title,
        "artist": artist,
        "album": album,
        "track": track,
        "length": seconds,
        "year": year,
    },
    "radio": lambda title, artist, album, track, seconds, year: {
        "title": f"{artist} - {title}",
        "album": album,
        "length": f"{seconds // 60}:{seconds % 60:02}",
    },
    "shop": lambda title, artist, album, track, seconds, year: {
        "name": title.upper(),
        "performer": artist,
        "release": f"{album} ({year})",
        "track": f"{track:02}",
    },
    "wiki": lambda title, artist, album, track, seconds, year: {
        "title": f"{title} ({album})",
        "artist": artist,
        "year": year,
        "length": f"{seconds // 60}m {seconds % 60}sec",
    },
    "stream": lambda title, artist, album, track, seconds, year: {
        "song": title,
        "artist": artist,
        "album": album,
        "length": seconds * 1000,
    },
    "blog": lambda title, artist, album, track, seconds, year: {
        "title": title.lower(),
        "artist": " ".join(reversed(artist.split())),
        "album": album,
        "year": year,
    },
}


def songs(count: int, seed: int = 0) -> Iterator[Labelled]:
    """Songs of albums, each in one to six sources, as a stream.

    A song's later records follow its first after delays spread evenly in their logarithm, from one
    record to the whole stream, so twins come both close together and far apart.
    """
    rng, words, names = random.Random(seed), vocabulary(60_000, 1), vocabulary(30_000, 2)
    waiting: dict[int, tuple[int, ...]] = {}  # by position: song * 6 + source

    def phrase(rng: random.Random, words: tuple[str, ...], lengths: tuple[int, ...]) -> str:
        return " ".join(rng.choices(words, k=rng.choice(lengths))).title()

    @lru_cache(4096)
    def album(number: int) -> list[tuple[str, str, str, int, int, int]]:
        own = random.Random(number * 1000 + seed)
        artist = phrase(random.Random(number // 3), names, (2,))
        name, year = phrase(own, words, (1, 2, 2, 3)), own.randrange(1960, 2025)
        return [
            (
                phrase(own, words, (1, 2, 2, 3, 3, 4)),
                artist,
                name,
                track,
                own.randrange(90, 480),
                year,
            )
            for track in range(1, 9)
        ]

    def firsts() -> Iterator[tuple[int, int, tuple[str, str, str, int, int, int]]]:
        for number in range(count):
            yield from ((number, track, song) for track, song in enumerate(album(number)))

    fresh, sources, due = firsts(), list(SONG_SOURCES), []
    for position in range(count):
        due += waiting.pop(position, ())
        if due:
            code = due.pop()
            source, (number, track) = sources[code % 6], divmod(code // 6, 8)
            song = album(number)[track]
        else:
            number, track, song = next(fresh)
            source, *others = rng.sample(sources, rng.choice((1, 1, 1, 1, 2, 2, 2, 3, 4, 6)))
            for other in others:
                later = position + int(count ** rng.random())
                code = (number * 8 + track) * 6 + sources.index(other)
                waiting[later] = (*waiting.get(later, ()), code)
        fields = damaged(rng, SONG_SOURCES[source](*song), typos=0.08, gaps=0.06)
        yield Labelled(source, fields, number * 8 + track)


def _repeated(
    rng: random.Random, things: list[Fields], share: float, most: int, sources: int
) -> list[Labelled]:
    """In one source, this share of the things have damaged copies. In several, each source has
    this share of the things, once."""
    found = []
    for truth, thing in enumerate(things):
        if sources > 1:
            holders = [f"s{i}" for i in range(sources) if rng.random() < share]
        else:
            holders = ["s"] * (1 + (rng.randint(1, most) if rng.random() < share else 0))
        found += (Labelled(source, damaged(rng, thing, 0.07, 0.05), truth) for source in holders)
    return rng.sample(found, len(found))


def people(
    count: int, share: float, *, household: int = 1, most: int = 2, sources: int = 1, seed: int = 0
) -> list[Labelled]:
    """Up to `household` relatives share a surname, an address and a telephone."""
    rng, given, family = random.Random(seed), vocabulary(600, 3), vocabulary(8000, 4)
    streets, towns = vocabulary(2000, 5), vocabulary(100, 6)
    things: list[Fields] = []
    while len(things) < count:
        home = {
            "last_name": rng.choice(family).title(),
            "street": f"{rng.randint(1, 200)} {rng.choice(streets).title()} "
            + rng.choice(("St", "Road", "Lane")),
            "town": rng.choice(towns).title(),
            "phone": f"0{rng.randrange(100, 999)} {rng.randrange(10**5, 10**6)}",
        }
        for first in dict.fromkeys(rng.choices(given, k=rng.randint(1, household))):
            born = f"{rng.randint(1940, 2015)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"
            things.append({"first_name": first.title(), **home, "born": born})
    return _repeated(rng, things, share, most, sources)


def variants(count: int, share: float, *, sources: int = 1, seed: int = 0) -> list[Labelled]:
    """Products in families whose members differ in one number, or in their colour."""
    rng, words, brands = random.Random(seed), vocabulary(5000, 7), vocabulary(150, 8)
    colours = ("black", "white", "red", "green", "silver", "navy")
    things: list[Fields] = []
    while len(things) < count:
        brand, name = rng.choice(brands).title(), " ".join(rng.choices(words, k=3)).title()
        unit, price = rng.choice(("GB", " cm", "W", " ml", " pack")), rng.uniform(5, 300)
        size, colour, by_size = rng.randint(2, 500), rng.choice(colours), rng.random() < 0.75
        members = rng.randint(1, 5)
        for other in zip(
            rng.sample(range(2, 500), members), rng.sample(colours, members), strict=True
        ):
            size, colour = (other[0], colour) if by_size else (size, other[1])
            cost = round(price * rng.uniform(1, 1.2), 2)
            things.append({"title": f"{name} {size}{unit} {colour}", "brand": brand, "price": cost})
    return _repeated(rng, things, share, 2, sources)


def by_source(records: list[Labelled]) -> list[Labelled]:
    """The same records, with each source arriving after the one before has ended."""
    return sorted(records, key=lambda record: record.source)
