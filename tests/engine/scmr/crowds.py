"""Ordinary records of several sorts, with no hard neighbours. The prior is not fitted on them."""

import random

from training.generated_records import damaged, vocabulary

GIVEN = """James Mary Robert Patricia John Jennifer Michael Linda David Elizabeth William Barbara
Richard Susan Joseph Jessica Thomas Sarah Oliver Amelia Noah Freya Arjun Priya Mateo Sofia Yusuf
Aisha Kenji Ingrid Tomasz Olga Liam Niamh Hugo Chloe Ethan Grace Samuel Hannah Daniel Laura Peter
Alice"""
TRADES = "Engineering Logistics Trading Foods Media Energy Consulting Textiles Marine Software"
GOODS = "Kettle Lamp Drill Monitor Backpack Speaker Router Blender Tripod Keyboard"


def _word(rng, size=8000, seed=4):
    return rng.choice(vocabulary(size, seed)).title()


def _street(rng):
    return (
        f"{rng.randint(1, 4999)} {_word(rng, 2000, 5)} {rng.choice(('Street', 'Road', 'Avenue'))}"
    )


def person(rng):
    given, family = rng.choice(GIVEN.split()), _word(rng)
    return {
        "name": f"{given} {family}",
        "born": f"{rng.randint(1940, 2005)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}",
        "address": f"{_street(rng)}, {_word(rng, 100, 6)}",
        "phone": f"({rng.randint(201, 989)}) {rng.randint(200, 999)}-{rng.randint(1000, 9999)}",
        "email": f"{given}.{family}{rng.randint(1, 99)}@example.com".lower(),
    }


def firm(rng):
    form = rng.choice(("Ltd", "Limited", "Inc", "GmbH"))
    return {
        "name": f"{_word(rng, 30_000, 2)}{_word(rng)[1:3]} {rng.choice(TRADES.split())} {form}",
        "vat": f"GB{rng.randrange(10**8, 10**9)}",
        "street": _street(rng),
        "town": _word(rng, 100, 6),
    }


def product(rng):
    line = f"{_word(rng)} {_word(rng, 5000, 7)}"
    return {
        "title": f"{line} {rng.choice(GOODS.split())} {rng.randint(2, 900)}",
        "brand": _word(rng, 150, 8),
        "price": round(rng.uniform(5, 900), 2),
    }


def home(rng):
    flat = f" Apt {rng.randint(1, 20)}" * (rng.random() < 0.3)
    return {"address": _street(rng) + flat, "town": _word(rng, 100, 6)}


def crowd(sort, share, size=3000):
    """This share of the things have a damaged copy."""
    rng, records = random.Random(f"{sort.__name__} {share}"), []
    while len(records) < size:
        records.append(thing := sort(rng))
        if rng.random() < share:
            records.append(damaged(rng, thing, 0.1, 0.1))
    return rng.sample(records, len(records))
