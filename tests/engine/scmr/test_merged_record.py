"""A rule for each field of the merged record, and the record that gave each value."""

import pytest

from shoal.engine import EntityResolver
from shoal.engine.scmr.model import EntityModel
from shoal.engine.stores import MemoryStore
from shoal.schemas.rows import Record, Records
from shoal.schemas.settings.entities import EntitySettings

KEN = {"name": "Kenneth Wells", "born": "1961-02-03", "phone": "(708) 555-0153"}


def merged(rule, values, **settings):
    resolver = EntityResolver(fields={"x": "email"}, merge={"x": rule}, **settings)
    for n, value in enumerate(values):
        resolver.upsert(f"s{n}", "1", KEN | {"x": value})
        if n:
            resolver.decide("must-link", ("s0", "1"), (f"s{n}", "1"))
    (entity,) = resolver.entities()
    return entity.record["x"], entity.origins["x"]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("priority", ("k@b.example", "s1/1")),
        ("latest", ("kw@c.example", "s3/1")),
        ("longest", ("kenneth@a.example", "s0/1")),
        ("commonest", ("KW@c.example", "s2/1")),
        ("all", (["k@b.example", "KW@c.example", "kenneth@a.example"], ["s1/1", "s2/1", "s0/1"])),
    ],
)
def test_each_rule_passes_over_made_up_values(rule, expected):
    values = ["kenneth@a.example", "k@b.example", "KW@c.example", "kw@c.example"]
    values += ["noemail@noemail.example"] * 3 + ["N/A"]
    assert merged(rule, values, priority=["s7", "s6", "s1", "s2", "s0"]) == expected


def test_all_gives_a_list_whatever_it_is_given():
    assert merged("all", ["k@b.example"]) == (["k@b.example"], ["s0/1"])
    assert merged("all", ["415-555-2671", "(415) 555 2671"], priority=["s0"])[0] == ["415-555-2671"]
    assert merged("all", [["a", "b"], "B"], priority=["s0"]) == (["a", "b"], ["s0/1", "s0/1"])


def test_latest_goes_by_when_the_value_was_written_and_not_its_record():
    settings, store = EntitySettings(merge={"home": "latest"}), MemoryStore()

    def home_after(source, time_ms, **fields):
        model = EntityModel(settings, set(), store)
        model.process(Records([Record("1", KEN | fields, timestamp_ms=time_ms)], source=source), 0)
        model.flush()
        return model.entity_of(source, "1").record["home"]

    assert home_after("web", 200, home="9 New Road") == "9 New Road"
    assert home_after("crm", 100, home="1 Old Lane") == "9 New Road"
    assert home_after("crm", 300, home="1 Old Lane", visits=2) == "9 New Road"
    assert home_after("crm", 400, home="5 Last Street") == "5 Last Street"


def test_every_value_names_a_member_that_holds_it():
    records = {"1": KEN | {"email": "ken@a.example"}, "2": KEN | {"home": "1 Old Lane"}}
    resolver = EntityResolver()
    resolver.upsert_many(("s", id, record) for id, record in records.items())
    (entity,) = resolver.entities()
    assert {n: records[origin[2:]][n] for n, origin in entity.origins.items()} == entity.record
