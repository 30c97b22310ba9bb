"""Made-up words, and the ways in which people get text wrong."""

import math
from bisect import bisect
from collections.abc import Callable, Sequence
from functools import cache
from itertools import accumulate
from random import Random

Draw = Callable[[], str]

_ONSETS = "b br c ch d d dr f g gr h j k l l m m n n p pr r r s s sh st t t tr v w z"
_RHYMES = "a a e e i i o u an en er ou in el ar on is or al et y"
_FIRST_IDEOGRAPH = 0x4E00


def spread(rng: Random, least: float, most: float) -> float:
    """Evenly in its logarithm."""
    return math.exp(rng.uniform(math.log(least), math.log(most)))


def rate(rng: Random, never: float, least: float, most: float) -> float:
    """How often something happens in one problem. In this share of problems, it never does."""
    return 0.0 if rng.random() < never else spread(rng, least, most)


@cache
def _words() -> list[str]:
    rng, onsets, rhymes = Random(0), _ONSETS.split(), _RHYMES.split()
    lengths = rng.choices((1, 2, 3, 4), (1, 8, 6, 1), k=200_000)
    return ["".join(rng.choice(onsets) + rng.choice(rhymes) for _ in range(n)) for n in lengths]


def word(rng: Random) -> str:
    return rng.choice(_words())


def ideograph(rng: Random) -> str:
    return chr(_FIRST_IDEOGRAPH + rng.randrange(6000))


@cache
def _shares(size: int, slope: float) -> list[float]:
    return list(accumulate((rank + 3) ** -slope for rank in range(size)))


def zipf(rng: Random, size: float, slope: float, make: Callable[[Random], str] = word) -> Draw:
    """Draws from a vocabulary of about this size, by Zipf's law."""
    shares = _shares(max(2, round(1.5 ** round(math.log(size, 1.5)))), round(slope, 1))
    total, made = shares[-1], {}

    def draw() -> str:
        rank = bisect(shares, rng.random() * total)
        return made.get(rank) or made.setdefault(rank, make(rng))

    return draw


def prose(rng: Random) -> Draw:
    """The words of titles and descriptions."""
    rare, small = zipf(rng, spread(rng, 1500, 60_000), rng.uniform(0.8, 1.1)), rng.uniform(0, 0.25)
    fillers = ("the", "of", "and", "for", "a", "in", "with", "on", "to")
    return lambda: rng.choice(fillers) if rng.random() < small else rare()


def phrase(rng: Random, draw: Draw, length: float) -> str:
    return " ".join([draw() for _ in range(max(1, round(length * rng.uniform(0.4, 1.6))))])


def digits(rng: Random, count: int) -> str:
    return str(rng.randrange(10 ** (count - 1), 10**count))


def letters(rng: Random, count: int) -> str:
    return "".join(rng.choices("ABCDEFGHKLMNPRSTVWXZ", k=count))


def typo(rng: Random, text: str) -> str:
    at = rng.randrange(len(text))
    before, here, after = text[:at], text[at], text[at + 1 :]
    other = rng.choice("0123456789" if here.isdigit() else "aeioulnrstmdkh")
    slips = [before + other + after, before + after[:1] + here + after[1:]]
    if not here.isdigit() or rng.random() < 0.25:
        slips += before + after, before + other + here + after
    return rng.choice(slips) or text


def shorten(rng: Random, text: str) -> str:
    """`tech` for `technology`, or `srvcs` for `services`."""
    if len(text) < 6:
        return text
    consonants = text[0] + "".join(letter for letter in text[1:] if letter not in "aeiou")
    return consonants if rng.random() < 0.3 else text[: rng.randint(3, 4)] + rng.choice(("", "."))


def reword(rng: Random, words: Sequence[str], share: float, other: Draw) -> str:
    """Another's wording of the same title: words left out, added, cut short, joined or moved."""
    kept: list[str] = []
    for one in words:
        chance = rng.random() / (share + 1e-9) * (1 if one.isalpha() else 2.5)
        if chance >= 1.3:
            kept.append(one)
        elif chance >= 1.2:
            kept.append(shorten(rng, one) if one.isalpha() else one)
        elif chance >= 1.15 and kept:
            kept[-1] += one
        elif chance >= 1.05:
            kept.insert(rng.randint(0, len(kept)), one)
        elif chance >= 0.6:
            kept += one, other()
    return " ".join(kept or words)


def day(rng: Random, first_year: int, last_year: int) -> tuple[int, int, int]:
    return rng.randint(first_year, last_year), rng.randint(1, 12), rng.randint(1, 28)


def date_format(rng: Random) -> Callable[[tuple[int, int, int]], str]:
    forms = (
        "{0}-{1:02}-{2:02}",
        "{0}{1:02}{2:02}",
        "{1}/{2}/{0}",
        "{2:02}/{1:02}/{0}",
        "{1}/{2}/{3:02}",
    )
    form = rng.choices(forms, (6, 1, 1, 1, 0.5))[0]
    return lambda date: form.format(*date, date[0] % 100)


def some(rng: Random, **chances: float) -> set[str]:
    """The fields that a problem has."""
    return {name for name, chance in chances.items() if rng.random() < chance}
