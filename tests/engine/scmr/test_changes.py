"""A stored model is opened with other settings, and ids keep their meaning."""

import random
import sys
from types import SimpleNamespace

import pytest

from shoal.engine import EntityResolver
from shoal.engine.model import Place
from shoal.engine.scmr.opening import EntityOpening
from shoal.engine.stores import MemoryStore
from shoal.schemas.settings.entities import EntitySettings
from tests.engine.scmr.crowds import crowd, person
from tests.engine.scmr.replica import Replica, groups, pair_scores
from tests.engine.scmr.test_embeddings import ENGLISH, GERMAN, Translator

_rng = random.Random(0)
RECORDS = [one | {"land": _rng.choice("xxxxxxxxxy")} for one in crowd(person, 0.4, 2500)]
ROWS = [("s", str(n), record) for n, record in enumerate(RECORDS)]


def stored(**settings):
    store = MemoryStore()
    resolver = EntityResolver(store=store, **settings)
    return store, Replica().read(resolver.upsert_many(ROWS) + resolver.finish())


def homes(replica):
    return [replica.links[f"s/{n}"].entity for n in range(len(ROWS))]


@pytest.mark.parametrize("window", [None, 500])
@pytest.mark.parametrize(
    "settings",
    [
        {"scope": "land"},
        {"must_agree": ["land"]},
        {"threshold": 0.99},
        {"unique_sources": {"s"}},
        {"fields": {"name": "text", "born": "identifier"}, "synonyms": {"street": ["road"]}},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_a_rebuild_comes_to_what_a_new_model_would_and_keeps_ids(settings, window):
    store, replica = stored(window=window)
    before, old_entities = homes(replica), dict(replica.entities)
    resolver = EntityResolver(store=store, window=window, **settings)
    assert resolver.metrics().undecided > 0
    replica.read(outputs := resolver.finish()).check()
    fresh = homes(stored(**settings)[1])
    if len(set(fresh)) < len(fresh):
        assert min(pair_scores(homes(replica), fresh)) > 0.96
    else:
        assert len(replica.entities) == len(fresh)
    assert len(old_entities.keys() & replica.entities.keys()) > 0.98 * len(old_entities)
    touched = {before[int(o.key[2:])] for o in outputs if o.topic == "links"}
    assert sum(o.topic == "entities" for o in outputs) <= 4 * len(touched) + 20
    for entity in replica.entities.values() if "land" in str(settings) else ():
        assert len({RECORDS[int(member.id)]["land"] for member in entity.members}) == 1
    metrics = resolver.metrics()
    assert metrics.undecided == 0 and (metrics.records_in_memory < 1500 or not window)


def test_a_rebuild_goes_in_steps_through_restarts_while_records_arrive_and_rulings_hold():
    store, replica = stored()
    apart, together = (next(n for n, r in enumerate(RECORDS) if r["land"] == land) for land in "xy")
    resolver = EntityResolver(store=store)
    replica.read(resolver.decide("must-link", ("s", str(apart)), ("s", str(together))))
    left = []
    while not left or left[-1]:
        resolver, n = EntityResolver(store=store, scope="land"), 100 + len(left)
        replica.read(resolver.upsert("s", f"copy {n}", RECORDS[n] | {"phone": None})).check()
        assert resolver.entity_of("s", f"copy {n}") == resolver.entity_of("s", str(n))
        left.append(resolver.metrics().undecided)
    assert 3 < len(left) < 20
    assert resolver.entity_of("s", str(apart)) == resolver.entity_of("s", str(together))
    assert "settings" in {event.reason for event in replica.of_type("split")}


def test_a_new_merge_rule_publishes_only_the_records_that_it_changes():
    store, replica = stored()
    before = {id: entity.record for id, entity in replica.entities.items()}
    outputs = EntityResolver(store=store, merge={"name": "longest"}).finish()
    published = [output.value for output in outputs if output.topic == "entities"]
    assert published and all(entity.record != before[entity.id] for entity in published)
    for entity in replica.read(outputs).entities.values():
        lengths = [len(RECORDS[int(m.id)].get("name", "")) for m in entity.members]
        assert len(entity.record.get("name", "")) == max(lengths)


def test_a_pipelines_fields_can_go_come_back_and_be_renamed_or_joined():
    store, replica = stored()

    def records_under(fields, paths=None):
        settings, paths = EntitySettings(fields=fields), {"s": paths or {}}
        model = EntityOpening(settings, set(), store, None, Place(), paths=paths).open()
        model.finish()
        replica.read(model.flush()).check()
        assert {e.id: e.record for e in model.search("", 10**6)} == {
            id: entity.record for id, entity in replica.entities.items()
        }
        return model.record("s", "0").fields

    first = RECORDS[0]
    assert records_under({"Name": "person", "born": "date"}) == {
        "Name": first["name"],
        "born": first["born"],
    }
    paths = {"mail": ["email"], "place": ["address", "land"]}
    assert records_under({"mail": "email", "place": "address"}, paths) == {
        "mail": first["email"],
        "place": f"{first['address']} {first['land']}",
    }
    assert records_under({}) == first


def test_a_field_that_becomes_an_embedding_is_embedded_in_steps(monkeypatch):
    monkeypatch.setitem(
        sys.modules, "sentence_transformers", SimpleNamespace(SentenceTransformer=Translator)
    )
    store, unique = MemoryStore(), {"en", "de"}
    rows = [
        (s, f"{s}{n}", {"t": t})
        for s, ts in (("en", ENGLISH), ("de", GERMAN))
        for n, t in enumerate(ts)
    ]
    EntityResolver(unique, store=store).upsert_many(rows)
    resolver = EntityResolver(unique, {"t": "embedding"}, store=store)
    assert len(groups(resolver)) == len(rows)
    resolver.finish()
    assert groups(resolver) == [[f"de{n}", f"en{n}"] for n in range(len(ENGLISH))]


def test_a_store_that_starts_over_gives_out_no_earlier_id():
    first, second = stored()[1], stored()[1]
    assert first.entities.keys().isdisjoint(second.entities)


def test_an_id_that_merged_away_leads_to_its_successor():
    store = MemoryStore()
    resolver = EntityResolver(store=store)
    resolver.upsert_many(
        ("s", id, {"t": t}) for id, t in zip("abcd", ["Oak", "Fan", "Rug", "Pot"], strict=True)
    )
    ids = [resolver.entity_of("s", id) for id in "abcd"]
    for left, right in ("ab", "cd", "ad"):
        outputs = resolver.decide("must-link", ("s", left), ("s", right))
    (event,) = Replica().read(outputs).of_type("merged")
    assert ({m.id for m in event.records}, event.moved, event.reason) == ({"c", "d"}, 2, "decision")
    resolver = EntityResolver(store=store)
    assert {resolver.successor(id) for id in ids} == {resolver.entity_of("s", "a")}
    assert [entity.size for entity in resolver.search(ids[3])] == [4]
    for id in "abcd":
        resolver.delete("s", id)
    assert {resolver.successor(id) for id in [*ids, "e1", "nonsense"]} == {None}
