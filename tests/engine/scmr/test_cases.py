"""Small inputs with known right answers."""

import itertools
from random import Random

import pytest

from shoal.engine import EntityResolver
from tests.engine.scmr.replica import Replica, groups


def resolved(records, **settings):
    resolver = EntityResolver(**settings)
    resolver.upsert_many(("s", str(i), record) for i, record in enumerate(records))
    return resolver


def match(left, right, **settings):
    return len(groups(resolved([left, right], **settings))) == 1


def closeness(left, right, kind=None):
    resolver = resolved([{"x": left}, {"x": right}], fields={"x": kind} if kind else {})
    return resolver.explain(("s", "0"), ("s", "1")).fields[0].similarity


def test_a_known_entity_keeps_its_id_and_new_twins_form_one():
    resolver = resolved([{"title": "Blue Kettle 1.7L"}])
    kettle = resolver.entity_of("s", "0")
    for id, title in enumerate(["blue kettle 1.7 l", "Oak Stool", "oak stool"], 1):
        resolver.upsert("s", str(id), {"title": title})
    assert groups(resolver) == [["0", "1"], ["2", "3"]]
    assert resolver.entity_of("s", "1") == kettle


@pytest.mark.parametrize("missing", [None, "", "N/A", " null ", float("nan"), []])
def test_a_missing_value_is_no_evidence(missing):
    assert not match(
        {"title": "Desk lamp", "gtin": missing}, {"title": "Desk fan", "gtin": missing}
    )
    assert match({"title": "Desk lamp", "gtin": missing}, {"title": "desk lamp", "gtin": missing})
    assert not match({"gtin": missing}, {"gtin": missing})


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_a_unique_source_never_shares_an_entity(order):
    rows = [(source, id, {"title": "Nocturne No. 1"}) for source, id in ("a1", "a2", "b3")]
    resolver = EntityResolver(unique_sources={"a"})
    resolver.upsert_many(rows[i] for i in order)
    first, second = sorted(("1", "2"), key=lambda id: order.index(int(id) - 1))
    assert groups(resolver) == sorted([[first, "3"], [second]])  # a tie goes to the earlier


@pytest.mark.parametrize("sources", list(itertools.permutations(("shop", "supplier", "stock"))))
def test_the_first_price_to_change_parts_nothing(sources):
    rng, resolver = Random(3), EntityResolver(sources)
    goods = [
        {
            "title": f"{rng.choice(('Steel', 'Glass'))} kettle KX-{n}",
            "price": rng.uniform(9, 99) // 1,
        }
        for n in rng.sample(range(100, 999), 200)
    ]
    for source in sources:
        resolver.upsert_many((source, n, one) for n, one in enumerate(goods))
    resolver.upsert("shop", 0, goods[0] | {"price": goods[0]["price"] - 1.1})
    resolver.delete("stock", 0)
    assert resolver.entity_of("shop", 0) == resolver.entity_of("supplier", 0)
    assert resolver.explain(("shop", 0), ("supplier", 0)).probability > 0.8


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ({"t": "月亮代表我的心", "a": "鄧麗君"}, {"t": "月亮代表我的心", "a": "邓丽君"}),
        ({"t": "Café Müller — Ærø"}, {"t": "CAFE MULLER, AERO"}),
        ({"t": "Blue Lines", "year": 1991}, {"t": "Blue Lines", "year": "'91"}),
        ({"t": "Лебединое озеро"}, {"t": "ЛЕБЕДИНОЕ ОЗЕРО"}),
        ({"t": "ＳＯＮＹ ＷＨ－１０００"}, {"t": "Sony WH1000"}),
        ({"t": "Heroes", "a": "David Bowie"}, {"name": "David Bowie - Heroes"}),
        ({"n": "Katherine Johnson", "c": "Hampton"}, {"n": "Johnson, Katherine", "c": "Hampton"}),
        (
            {"n": "Margaret Hamilton", "at": "12 Harbour Street", "born": "1936-08-17"},
            {"n": "Margret Hamilton", "at": "12 Harbour St", "born": "17 Aug 1936"},
        ),
    ],
)
def test_spellings_of_one_thing_match(left, right):
    assert match(left, right)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ({"t": "月亮代表我的心", "a": "邓丽君"}, {"t": "甜蜜蜜", "a": "邓丽君"}),
        ({"t": "Acme cordless hammer drill kit 18V"}, {"t": "Acme cordless hammer drill kit 12V"}),
        ({"t": "Blue Kettle 1.5L"}, {"t": "Blue Kettle 15L"}),
        (
            {"first": "John", "last": "Okafor", "at": "12 Harbour Street", "born": "1961-02-03"},
            {"first": "Mary", "last": "Okafor", "at": "12 Harbour Street", "born": "1990-11-25"},
        ),
    ],
)
def test_near_neighbours_stay_apart(left, right):
    assert not match(left, right)


def test_spellings_of_a_duration_are_the_same_length():
    for left, right in itertools.combinations(["3:41", "3m 41sec", 221, "221000", 3.683], 2):
        assert closeness(left, right, "duration") == 1
    assert closeness("3:41", "4:41", "duration") == 0
    assert closeness("3:41", 221000) == 1


@pytest.mark.parametrize(
    ("kind", "value", "same", "other"),
    [
        ("number", 1250.5, "1,250.50", 2600),
        ("date", "1990-04-03", "04/03/1990", "1975-11-28"),
        ("date", "1990-04-03", 19900403, "1975-11-28"),
        ("location", [51.5007, -0.1246], "51.50072, -0.12462", [48.8584, 2.2945]),
        ("location", [0, 179.9999], [0, -179.9999], [0, 170]),
        ("list", ["jazz", "blues"], ["Blues", "Jazz"], ["opera"]),
        ("identifier", "TU-1500RD", "tu1500rd", "XK-2277"),
        ("category", "Lamps", "lamps", "Fans"),
        ("name", "Jibai Kan", "Kan, Jibai", "Ada Byron"),
        ("name", "José Núñez", "Jose Nunez", "Ada Byron"),
    ],
)
def test_each_kind_compares_values(kind, value, same, other):
    assert closeness(value, same, kind) == 1
    assert closeness(value, other, kind) < 0.3


def test_synonyms():
    records = {"t": "NYC Transit Museum"}, {"t": "New York City transit museum"}
    stands = {"t": "Oak telly stand"}, {"t": "Oak monitor stand"}
    assert not match(*stands)
    assert match(*stands, synonyms={"monitor": ["telly"]})
    assert match(*records, synonyms={"New York City": ["nyc"]})
    resolver = EntityResolver(synonyms={"csharp": ["c#"]})
    resolver.upsert_many([("s", "1", {"t": "Learning C#"}), ("s", "2", {"t": "Vitamin C tablets"})])
    assert [entity.center.id for entity in resolver.search("csharp")] == ["1"]


def test_a_scope_is_one_however_its_number_or_accent_is_written():
    for lands in ((17, "17.0"), ("caf\u00e9", "cafe\u0301")):
        assert match(*({"t": "Oak stool", "land": land} for land in lands), scope="land")


def test_a_lone_apostrophe_is_a_value_like_any_other():
    resolver = EntityResolver()
    for n in range(60):
        name = f"Stool {n * 7919} of workshop {n * 104729}"
        resolver.upsert_many([("a", n, {"t": name, "u": "'"}), ("b", n, {"v": name, "w": "'"})])
    assert resolver.entity_of("a", "59") == resolver.entity_of("b", "59")


@pytest.mark.parametrize("change", ["delete", "update"])
def test_an_entity_splits_without_the_record_that_joined_it(change):
    left = {"name": "Ada Lovelace", "email": "ada@analytical.example"}
    right = {"phone": "020 7946 0958", "street": "12 St James Square"}
    resolver, replica = EntityResolver(), Replica()
    rows = [("1", left), ("2", left), ("3", right), ("4", right), ("bridge", left | right)]
    replica.read(resolver.upsert_many(("s", id, record) for id, record in rows))
    assert groups(resolver) == [["1", "2", "3", "4", "bridge"]]
    whole = resolver.entity_of("s", "1")
    if change == "delete":
        replica.read(resolver.delete("s", "bridge"))
    else:
        replica.read(resolver.upsert("s", "bridge", {"name": "Charles Babbage"}))
    assert groups(resolver)[:2] == [["1", "2"], ["3", "4"]]
    assert whole in {resolver.entity_of("s", "1"), resolver.entity_of("s", "3")}
    assert {event.entity for event in replica.of_type("split")} == {whole}
    replica.check()


def test_an_unchanged_record_gives_no_output():
    resolver = resolved([{"title": "Oak Stool", "price": 20}])
    assert resolver.upsert("s", "0", {"price": 20, "title": "Oak Stool"}) == []


def test_a_merge_names_the_survivor_and_ends_the_other_id():
    resolver = resolved([{"t": "Oak Stool"}, {"t": "Pine Shelf"}])
    stool, shelf = resolver.entity_of("s", "0"), resolver.entity_of("s", "1")
    replica = Replica().read(resolver.upsert("s", "1", {"t": "oak stool"}))
    assert [(e.entity, e.others) for e in replica.of_type("merged")] == [(stool, (shelf,))]
    assert replica.ended == {shelf}


def test_a_better_match_displaces_an_earlier_one():
    resolver = EntityResolver(unique_sources={"a", "b"})
    resolver.upsert("a", "1", {"t": "Denon stereo tuner TU1500 black"})
    resolver.upsert("b", "near", {"t": "Denon stereo tuner black"})
    assert groups(resolver) == [["1", "near"]]
    resolver.upsert("b", "exact", {"t": "Denon stereo tuner TU-1500, black"})
    assert groups(resolver) == [["1", "exact"], ["near"]]
    resolver.delete("b", "exact")
    assert groups(resolver) == [["1", "near"]]
