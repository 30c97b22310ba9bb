"""What fields mean: their kinds, their parts, stock values, and what `explain` shows."""

import random

import pytest

from shoal.engine import EntityResolver
from shoal.schemas.values.kinds import infer_kind
from tests.engine.scmr.crowds import crowd, firm, person, product
from tests.engine.scmr.replica import Replica, groups
from training.generated_records import vocabulary

KEN = {"born": "1961-02-03", "phone": "(708) 555-0153"}


def explained(left, right, **settings):
    resolver = EntityResolver(**settings)
    resolver.upsert_many([("a", "1", left), ("b", "2", right)])
    return resolver.explain(("a", "1"), ("b", "2"))


@pytest.mark.parametrize(
    ("sort", "kinds"),
    [
        (person, ["person", "date", "address", "phone", "email"]),
        (firm, ["organization", "identifier", "address", "name"]),
        (product, ["text", "name", "number"]),
    ],
)
def test_kinds_are_inferred_from_values_alone(sort, kinds):
    records = crowd(sort, 0, 40)
    assert [infer_kind([record[name] for record in records], "c3") for name in records[0]] == kinds


def test_a_name_is_only_a_hint():
    assert infer_kind(["7085550153", "3125550188"], "phone") == "phone"
    assert infer_kind(["7085550153", "3125550188"], "c3") == "identifier"
    assert infer_kind(["123-45-6789", "987-65-4321"], "c3") == "identifier"
    assert infer_kind(["1990-04-03", "1975-11-28"], "phone") == "date"


def test_parts_are_compared_with_the_whole():
    parts = KEN | {"first_name": "Kenneth", "last_name": "Wells"}
    explanation = explained(parts, KEN | {"full_name": "Wells, Kenneth"})
    assert explanation.matched
    shown = {field.field: (field.left, field.right) for field in explanation.fields}
    assert shown["last_name"] == ("Wells", "Wells, Kenneth")
    assert shown["first_name"] == ("Kenneth", "Wells, Kenneth")
    assert not explained(parts, KEN | {"full_name": "Wells, Dorothy"}).matched


def test_explain_shows_what_agreed_where_no_field_is_aligned():
    explanation = explained({"t": "Heroes", "a": "David Bowie"}, {"name": "David Bowie - Heroes"})
    title = explanation.fields[0]
    assert (title.left, title.right, title.similarity) == ("Heroes", "David Bowie - Heroes", 1)
    assert title.evidence > 0


def test_a_field_that_disagrees_never_counts_in_favour():
    rng = random.Random(0)
    for _ in range(10):
        one, other = firm(rng), firm(rng)
        same = explained(one, one).probability
        for name in one:
            assert explained(one, one | {name: other[name]}).probability <= same + 0.001


def test_characters_that_only_sound_alike_count_for_less():
    def likeness(left, right):
        return explained({"name": left}, {"name": right}).fields[0].similarity

    assert likeness("张伟", "張偉") == 1 > likeness("张伟", "章威") > likeness("张伟", "李娜")


def test_durations_in_other_units_are_not_alike():
    assert (
        explained({"d": "2 min"}, {"d": "2 h"}, fields={"d": "duration"}).fields[0].similarity == 0
    )
    assert explained({"d": "2 min"}, {"d": "2 h"}).fields[0].similarity < 0.5


@pytest.mark.parametrize("stock", ["000-000-0000", "(800) 555-0100"])
def test_a_stock_value_never_beats_a_real_one(stock):
    records = crowd(person, 0, 300)
    resolver = EntityResolver(priority=["crm"])
    resolver.upsert_many(
        ("crm", str(n), record | ({"phone": stock} if n % 5 == 0 else {}))
        for n, record in enumerate(records)
    )
    resolver.upsert_many(("web", str(n), record) for n, record in enumerate(records))
    merged = [entity.record["phone"] for entity in resolver.entities()]
    assert sorted(merged) == sorted(record["phone"] for record in records)


def test_an_entity_matches_on_any_value_that_it_has_had():
    first = person(random.Random("first"))
    moved = first | {"address": "907 Ashdown Road, Perth", "phone": "(312) 555-0188"}
    resolver = EntityResolver()
    resolver.upsert_many(("s", str(n), one) for n, one in enumerate(crowd(person, 0.3, 1000)))
    resolver.upsert_many(("s", f"old {n}", first) for n in range(8))
    resolver.upsert("s", "moved", moved)
    resolver.upsert("s", "call", {name: moved[name] for name in ("name", "address", "phone")})
    assert ["call", "moved", *(f"old {n}" for n in range(8))] in groups(resolver)


@pytest.mark.parametrize("name", ["size", "taille", "farbe", "article", "c3"])
@pytest.mark.parametrize("values", [("S", "M", "L"), ("red", "navy", "black"), (38, 40, 42)])
def test_products_that_differ_in_one_column_stay_apart_under_any_name(name, values):
    resolver = EntityResolver()
    variants = [one | {name: value} for one in crowd(product, 0, 487) for value in values]
    resolver.upsert_many(("s", str(n), record) for n, record in enumerate(variants))
    assert resolver.metrics().entities == 1461


@pytest.mark.parametrize(
    ("left", "right"),
    [("https://www.umbrel.example/", "umbrel.example"), ("Wells, Kenneth", "Kenneth Wells")],
)
def test_a_link_or_a_name_in_another_form_is_equal(left, right):
    assert explained({"x": left}, {"x": right}).fields[0].similarity == 1


def test_names_in_any_language_are_people_if_their_emails_hold_them():
    rng, resolver = random.Random(0), EntityResolver()
    for n in range(60):
        given, family = (rng.choice(vocabulary(8000, 4)) for _ in range(2))
        record = {"c1": f"{given} {family}".title(), "c2": f"{given}.{family}@example.com"}
        resolver.upsert("s", str(n), record)
    fields = resolver.explain(("s", "0"), ("s", "1")).fields
    assert [field.kind for field in fields] == ["person", "email"]


def test_a_street_is_not_aligned_with_the_whole_address():
    resolver, replica = EntityResolver(), Replica()
    for n, one in enumerate(crowd(person, 0, 300)):
        street = one.pop("address")
        rows = [("a", one | {"street": street.split(",")[0]}), ("b", one | {"home": street})]
        replica.read(resolver.upsert_many((source, str(n), record) for source, record in rows))
    assert (resolver.metrics().entities, replica.of_type("mapped")) == (300, [])
