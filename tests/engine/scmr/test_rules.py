"""Rules, rulings, the merged record, and the questions that a resolver answers."""

import datetime

import numpy as np
import pytest

from shoal.engine import EntityResolver
from shoal.engine.stores import MemoryStore
from tests.engine.scmr.crowds import crowd, person
from tests.engine.scmr.replica import groups

STOOL, SHELF = {"title": "Oak Stool"}, {"title": "Pine Shelf"}


def names(*ids):
    return [("s", id) for id in ids]


def resolved(records, **settings):
    resolver = EntityResolver(**settings)
    resolver.upsert_many(("s", id, record) for id, record in records.items())
    return resolver


def test_fields_that_must_agree_hold_through_a_record_that_lacks_them():
    stool = {"title": "Solid oak kitchen stool, oiled"}
    records = {
        "1": stool | {"v": 1},
        "2": stool,
        "3": stool | {"v": "2"},
        "4": stool | {"v": "1.0"},
    }
    resolver = resolved(records, must_agree=["v"])
    assert groups(resolver) == [["1", "2", "4"], ["3"]]
    assert "`v`, which must agree" in resolver.explain(*names("1", "3")).reason


@pytest.mark.parametrize("rule", [{"must_agree": ["v"]}, {"scope": "v"}], ids=list)
@pytest.mark.parametrize(
    ("left", "right", "entities"),
    [
        *[(*pair, 2) for pair in [("A+", "A-"), ("-18", "18"), ("1/2", "12"), ("李", "黎")]],
        *[(*pair, 2) for pair in [("007", "7"), ("1.10", "1.1"), ("a b", "ab"), ("€", "£")]],
        *[(*pair, 1) for pair in [(" a+ ", "A+"), (18, "18"), (18.0, 18), (True, "TRUE")]],
    ],
)
def test_rules_compare_exact_values(rule, left, right, entities):
    stool = {"title": "Solid oak kitchen stool, oiled", "maker": "Ulverby and Daughters"}
    resolver = resolved({"1": stool | {"v": left}, "2": stool | {"v": right}}, **rule)
    assert len(resolver.entities()) == entities
    assert ("They differ in" in resolver.explain(*names("1", "2")).reason) == (entities == 2)


def test_rulings_outlast_restarts_updates_and_deletes():
    store = MemoryStore()
    resolver = resolved({"1": STOOL, "2": STOOL, "3": SHELF}, store=store)
    resolver.decide("cannot-link", *names("1", "2"))
    resolver.decide("must-link", *names("3", "later"))
    resolver = EntityResolver(store=store)
    resolver.delete("s", "2")
    resolver.upsert_many([("s", "2", STOOL), ("s", "later", {"title": "Desk fan"})])
    resolver.upsert("s", "3", {"title": "Wall clock"})
    assert groups(resolver) == [["1"], ["2"], ["3", "later"]]
    assert "cannot-link" in resolver.explain(*names("1", "2")).reason
    assert "must-link" in resolver.explain(*names("3", "later")).reason
    resolver.decide("forget", *names("1", "2"))
    resolver.decide("forget", *names("later", "3"))
    assert groups(resolver) == [["1", "2"], ["3"], ["later"]]


def test_a_contradictory_ruling_is_refused():
    resolver = resolved({"1": STOOL, "2": SHELF, "3": {"title": "Desk fan"}})
    resolver.decide("must-link", *names("1", "2"))
    resolver.decide("must-link", *names("2", "3"))
    with pytest.raises(ValueError, match="contradicts"):
        resolver.decide("cannot-link", *names("1", "3"))
    assert groups(resolver) == [["1", "2", "3"]]


@pytest.mark.parametrize("best", ["a", "b"])
def test_the_merged_record_follows_the_priority_and_names_its_sources(best):
    resolver = EntityResolver(priority=[best])
    resolver.upsert("a", "1", {"title": "Solid Oak Kitchen Stool", "colour": "N/A", "legs": 3})
    resolver.upsert("b", "1", {"title": "solid oak kitchen stool", "colour": "tan"})
    (entity,) = resolver.entities()
    title = "Solid Oak Kitchen Stool"
    assert entity.record == {
        "title": title if best == "a" else title.lower(),
        "colour": "tan",
        "legs": 3,
    }
    assert entity.sources == {"title": best, "colour": "b", "legs": "a"}


def test_explain_goes_field_by_field():
    left = {"title": "Drill 18V", "brand": "Acme", "price": 99}
    resolver = resolved({"1": left, "2": {"title": "Drill 12V", "brand": "ACME"}})
    explanation = resolver.explain(*names("1", "2"))
    title, brand, price = explanation.fields
    assert not explanation.matched and explanation.probability < explanation.threshold
    assert (title.left, title.right) == ("Drill 18V", "Drill 12V")
    assert title.evidence < 0 < brand.evidence and brand.similarity == 1
    assert (price.similarity, price.evidence) == (None, 0)
    assert resolver.explain(*names("1", "unknown")) is None


def test_entities_are_listed_by_density_and_found_by_text():
    loose = {"title": "Tall pine wall shelf with brackets"}
    records = {
        "1": loose,
        "2": {"title": "Tall pine wall shelf with brakets"},
        "3": {"title": "Fan"},
    }
    resolver = resolved(records | {"4": STOOL, "5": STOOL, "6": STOOL | {"n": "-"}})
    stool, shelf, fan = resolver.entities()
    assert (stool.size, shelf.size, fan.size) == (3, 2, 1)
    assert stool.density == 1 > shelf.density > 0.8
    assert resolver.metrics().purity == pytest.approx((1 + shelf.density) / 2)
    assert resolver.field_weights(stool.id) == {"title": 0.75, "n": 0.25}
    assert resolver.entities(1) == [stool]
    for text in ("PINE", shelf.id, "s/2", "2"):
        assert resolver.search(text) == [shelf]
    assert resolver.entity("e99") is resolver.entity("nonsense") is None


def test_matches_shares_membership_among_the_candidates():
    resolver = resolved({"1": STOOL, "2": {"title": "Oak Table"}, "3": SHELF})
    best, second = resolver.matches({"title": "oak stool"})
    assert (best.entity.id, best.matches, second.matches) == (
        resolver.entity_of("s", "1"),
        True,
        False,
    )
    assert best.membership > second.membership
    assert best.membership + second.membership == pytest.approx(1)
    assert resolver.metrics().records == 3


def test_python_values_become_plain_ones():
    record = {"day": datetime.date(2020, 1, 2), "count": np.int64(3), "tags": ("a", "b")}
    (entity,) = resolved({7: record}).entities()
    assert entity.record == {"day": "2020-01-02", "count": 3, "tags": ["a", "b"]}


@pytest.mark.parametrize(
    "settings",
    [
        {"fields": {"title": "prose"}},
        {"window": 0},
        {"priority": ["a", "a"]},
        {"synonyms": {"street": ["st"], "saint": ["St"]}},
        {"treshold": 1},
    ],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(ValueError):
        EntityResolver(**settings)


def test_a_must_link_between_unlike_entities_keeps_their_other_members():
    resolver, things = EntityResolver(), crowd(person, 0, 60)
    resolver.upsert_many(("s", f"{n}{x}", one) for n, one in enumerate(things) for x in "ab")
    for n in range(3):
        resolver.decide("must-link", ("s", f"{n}a"), ("s", f"{n + 1}a"))
    resolver.finish()
    resolver.upsert("s", "0b", things[0] | {"phone": None})
    assert [f"{n}{x}" for n in range(4) for x in "ab"] in groups(resolver)
