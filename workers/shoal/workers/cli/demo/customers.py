"""Invented customers, as a shop, its billing and its helpdesk list them."""

import csv
import io
import json
import random
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple
from xml.sax.saxutils import escape

_GIVEN = """Ada Alan Alice Amir Anna Ben Carla Carlos Chen Clara Daniel David Elena Emil Emma Eva
    Farah Felix Grace Hana Henry Hugo Ines Ivan Jack Jonas Julia Karim Kate Laura Leo Lucy Maria
    Martin Maya Nadia Noah Nora Olga Omar Oscar Paul Priya Rosa Ruth Sam Sofia Tom Vera Yuki Zoe"""
_FAMILY = """Abbott Ahmed Almeida Baker Becker Berg Brooks Carter Castro Clarke Costa Dalton Dubois
    Ellis Evans Fischer Fletcher Foster Garcia Gupta Hansen Harper Hughes Ibrahim Jensen Keller Khan
    Kowalski Lambert Larsen Marsh Meyer Moreau Murphy Nakamura Novak Okafor Olsen Palmer Patel Quinn
    Reyes Romano Rossi Santos Schmidt Silva Tanaka Turner Vargas Walsh Weber Wright Young Zhang"""
_STREETS = """Abbey Acacia Bridge Canal Castle Cedar Chapel Cherry Church Cliff Elm Ferry Garden
    Granary Harbour Hazel Heron Highfield Lark Maple Market Meadow Mill Oak Orchard Park Quarry
    River School Station Tanner Victoria Willow Windmill"""
_WAYS = {"Street": "St", "Road": "Rd", "Lane": "Ln", "Avenue": "Ave"}
_TOWNS = "Ashford Brookmere Coldharbour Eastwick Fairhaven Kingsmead Oakhurst Redcliffe Westbury"
_TOGETHER = 20  # households whose listings are shuffled


class _Person(NamedTuple):
    given: str
    family: str
    street: str
    town: str
    email: str
    phone: str


def listings(rng: random.Random) -> Iterator[tuple[str, bytes, str]]:
    """Endless topics, values and keys. Most people are listed several times, with slips."""
    numbers = count(10_001)
    while True:
        made = []
        for person in (one for _ in range(_TOGETHER) for one in _household(rng)):
            for topic, shape in _SHAPES.items():
                if rng.random() < 0.8:
                    id = f"{topic[0].upper()}{next(numbers)}"
                    made.append((topic, shape(id, _as_told(rng, person)).encode(), id))
        rng.shuffle(made)
        yield from made


def _household(rng: random.Random) -> Iterator[_Person]:
    """Relatives share so much that some pairs are worth a review."""
    family, name, town = (rng.choice(words.split()) for words in (_FAMILY, _STREETS, _TOWNS))
    street, phone = f"{rng.randint(1, 140)} {name} {rng.choice([*_WAYS])}", _phone(rng)
    for given in rng.sample(_GIVEN.split(), rng.choice((1, 1, 1, 2))):
        mailbox = rng.choice((f"{given}.{family}", f"{given[0]}{family}")).lower()
        email = f"{mailbox}{rng.randint(1, 99)}@example.{rng.choice(('com', 'org', 'net'))}"
        yield _Person(given, family, street, town, email, rng.choice((phone, _phone(rng))))


def _phone(rng: random.Random) -> str:
    return f"{rng.randint(201, 989)} 555 01{rng.randrange(100):02}"  # a range kept for fiction


def _as_told(rng: random.Random, person: _Person) -> _Person:
    at = rng.randrange(1, len(person.family))
    street, _, way = person.street.rpartition(" ")
    slips = {
        "given": f"{person.given[0]}.",
        "family": person.family[:at] + person.family[at + 1 :],
        "street": f"{street} {_WAYS[way]}",
        "email": "",
        "phone": _phone(rng),
    }
    return person._replace(**{name: slip for name, slip in slips.items() if rng.random() < 0.15})


def _shop(id: str, person: _Person) -> str:
    contact = {"name": f"{person.given} {person.family}", "email": person.email}
    return json.dumps(
        {"id": id, **contact, "street": person.street, "town": person.town, "phone": person.phone}
    )


def _billing(id: str, person: _Person) -> str:
    line, words = io.StringIO(), (f"{person.family}, {person.given}", person.street, person.town)
    csv.writer(line).writerow([id, *map(str.upper, words), person.phone.replace(" ", "-")])
    return line.getvalue()


def _helpdesk(id: str, person: _Person) -> str:
    return (
        f'<caller id="{id}"><name>{escape(f"{person.given} {person.family}")}</name>'
        f"<reply_to>{escape(person.email)}</reply_to><town>{escape(person.town)}</town>"
        f"<tel>{person.phone}</tel></caller>"
    )


_SHAPES = {"shop": _shop, "billing": _billing, "helpdesk": _helpdesk}
