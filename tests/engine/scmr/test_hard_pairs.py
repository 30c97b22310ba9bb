"""Pairs that only the meaning of their fields decides: alone, and in crowds of ordinary records."""

import random
from functools import cache

import pytest

from shoal.engine import EntityResolver
from tests.engine.scmr.crowds import crowd, firm, home, person, product

ONE, TWO = True, False
STOCK = {"email": "noemail@noemail.com", "phone": "000-000-0000", "born": "1900-01-01"}
BLANK = dict.fromkeys(("born", "address", "phone", "email"))


def named(sort, field, verdict, *pairs):
    return {" / ".join(p): (sort, {field: p[0]}, {field: p[1]}, verdict) for p in pairs}


# What the two records do not say is the same in both.
PAIRS = {
    "twins": (
        person,
        {"name": "Isla Fenwright", "email": None},
        {"name": "Maeve Fenwright", "email": None},
        TWO,
    ),
    "father and son": (
        person,
        {"name": "Gordon Ulverby", "born": "1951-03-22", "email": None},
        {"name": "Gordon Ulverby", "born": "1983-11-14", "email": None},
        TWO,
    ),
    "Jr and Sr": (
        person,
        {"name": "Martin Oakhollow Jr", "born": None, "email": None},
        {"name": "Martin Oakhollow Sr", "born": None, "email": None},
        TWO,
    ),
    "spouses": (
        person,
        {"name": "Edith Pomfrey", "born": None},
        {"name": "Walter Pomfrey", "born": None},
        TWO,
    ),
    "a surname alone": (
        person,
        BLANK | {"name": "Paul Vexley"},
        BLANK | {"name": "Nina Vexley"},
        TWO,
    ),
    "like e-mails": (
        person,
        BLANK | {"name": "John Anderson", "email": "janderson65@example.com"},
        BLANK | {"name": "James Anderson", "email": "janderson32@example.com"},
        TWO,
    ),
    "stock values": (
        person,
        STOCK | {"name": "Ruth Calloway", "address": None},
        STOCK | {"name": "Omar Teague", "address": None},
        TWO,
    ),
    **named(person, "address", ONE, ("12 Quill Lane, Marlow", "907 Ashdown Road, Perth")),
    **named(person, "name", ONE, ("Robert Hallam", "Bob Hallam"), ("Clara Voss", "Clara Merriden")),
    **named(person, "name", ONE, ("Kenneth Wells", "Wells, K.")),
    **named(person, "phone", ONE, ("+17085550153", "(708) 555-0153")),
    **named(person, "email", ONE, ("K.Wells+shop@example.com", "k.wells@example.com")),
    "a balance in words": (person, {"balance": "1250.50"}, {"balance": "about 1250.50"}, ONE),
    **named(
        firm,
        "name",
        ONE,
        ("Vorskal Oil Ltd", "Vorskal Oil Limited"),
        ("Harn & Pell Ltd", "Harn and Pell Ltd"),
        ("The Umbrel Press", "Umbrel Press"),
        ("X.T.W. Ltd", "XTW Ltd"),
        ("BRANDOLE TOOL COMP", "Brandole Tool Company"),
        ("ZENTARO ENERGY TECH & SRVCS LTD", "Zentaro Energy Technology and Services Limited"),
    ),
    "one VAT id at two addresses": (
        firm,
        {"vat": "GB732290831", "street": "4 Mill Street", "town": "Leeds"},
        {"vat": "GB 732 2908 31", "street": "88 Canal Road", "town": "Bath"},
        ONE,
    ),
    "one trade": (
        firm,
        {"name": "Totil Engineering Ltd", "vat": "GB104857392"},
        {"name": "DEKUNAX ENGINEERING Limited", "vat": "GB558201946"}
        | {"street": "3 Kiln Road", "town": "Ely"},
        TWO,
    ),
    "funds": (
        firm,
        {"name": "Arlow Growth Fund II", "vat": None},
        {"name": "Arlow Growth Fund III", "vat": None},
        TWO,
    ),
    **named(
        product,
        "title",
        TWO,
        ("Tales of the Marsh Volume I", "Tales of the Marsh Volume II"),
        ("Night Ferry Suite Pt. 1", "Night Ferry Suite Pt. 3"),
        ("Learning C++ by Example", "Learning C# by Example"),
        ("Norvo Phone S9", "Norvo Phone S9+"),
        ("Clearday Contact Lenses -2.50", "Clearday Contact Lenses +2.50"),
        ("Zephra Memory Card 64GB", "Zephra Memory Card 128GB"),
        ("Braided Audio Cable 1.5 m", "Braided Audio Cable 15 m"),
    ),
    "a camera and its case": (
        product,
        {"title": "Lumora ZX200 Digital Camera", "price": 899.99},
        {"title": "Lumora ZX200 Digital Camera Case", "price": 24.99},
        TWO,
    ),
    **named(
        home,
        "address",
        TWO,
        ("4127 Larkspur Avenue", "4128 Larkspur Avenue"),
        ("55 Corvid Road Apt 2", "55 Corvid Road Apt 7"),
        ("310 N Bramble Street", "310 S Bramble Street"),
    ),
    **named(home, "address", ONE, ("71 North Tansy Street, Flat 4", "71 N Tansy St Apt 4")),
}


def rows_of(name):
    sort, left, right, _ = PAIRS[name]
    usual = sort(random.Random(name))
    return [("s", f"{name} {side}", usual | own) for side, own in enumerate((left, right))]


@cache
def resolved_in_a_crowd(sort, share):
    rows = [("s", str(i), record) for i, record in enumerate(crowd(sort, share))]
    rng, resolver = random.Random(0), EntityResolver()
    for name in PAIRS:
        for row in rows_of(name) if PAIRS[name][0] is sort else ():
            rows.insert(rng.randrange(len(rows)), row)
    resolver.upsert_many(rows)
    return resolver


@pytest.mark.xdist_group("crowds")
@pytest.mark.parametrize("share", [None, 0, 0.03, 0.5], ids=["alone", "none", "rare", "common"])
@pytest.mark.parametrize("name", PAIRS)
def test_a_hard_pair(name, share):
    (sort, *_, verdict), rows = PAIRS[name], rows_of(name)
    if share is None:
        resolver = EntityResolver()
        resolver.upsert_many(rows)
    else:
        resolver = resolved_in_a_crowd(sort, share)
    assert resolver.explain(rows[0][:2], rows[1][:2]).matched == verdict
