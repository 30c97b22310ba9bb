"""Invariants over seeded streams of upserts, deletes and rulings."""

import random
from collections import Counter

import msgspec
import pytest
from threadpoolctl import ThreadpoolController

from shoal.engine.scmr.learn import prior
from shoal.engine.scmr.model import EntityModel
from shoal.engine.scmr.store import multimap
from shoal.engine.scmr.store.name_index import NameIndex
from shoal.engine.stores import MemoryStore
from shoal.schemas.rows import Decision, Decisions, Member, Record, Records
from shoal.schemas.settings.entities import EntitySettings, EntityWindow
from tests.engine.scmr.replica import Replica
from training.generated_records import people

UNIQUE = {"a", "b"}
SETTINGS = {
    "default": EntitySettings(),
    "small window": EntitySettings(window=EntityWindow(records=64)),
    "rules": EntitySettings(scope="land", must_agree=["size"], window=EntityWindow(records=200)),
}
cases = pytest.mark.parametrize(("name", "seed"), [(n, s) for s, n in enumerate(SETTINGS)])


def stream(seed, count=1200):
    rng, pool = random.Random(seed), people(120, 0.8, household=2, most=5, seed=seed)

    def member():
        return Member(rng.choice("abc"), str(rng.randrange(150)))

    for offset in range(count):
        who, chance = member(), rng.random()
        if chance < 0.04:
            type = rng.choice(["must-link", "cannot-link", "cannot-link", "forget"])
            sides = (Member(rng.choice("abc"), str(rng.randrange(6))) for _ in range(2))
            yield Decisions(source="rulings", rows=[Decision(type, *sides)])
            continue
        fields = rng.choice(pool).fields | {
            "land": rng.choice("xxxy"),
            "size": rng.choice([1, 1, 2, None]),
        }
        if who.source == "b":
            fields = {name.replace("street", "address"): value for name, value in fields.items()}
        yield Records(
            source=who.source, rows=[Record(who.id, None if chance < 0.2 else fields, None, offset)]
        )


def batched(batches):
    """Joins neighbouring batches of one source."""
    joined = []
    for batch in batches:
        if joined and joined[-1].source == batch.source:
            joined[-1] = msgspec.structs.replace(batch, rows=joined[-1].rows + batch.rows)
        else:
            joined.append(batch)
    return joined


def run(settings, batches, flush_every=1, reopen_every=None, between=None):
    store, replica = MemoryStore(), Replica()
    model = EntityModel(settings, UNIQUE, store)
    for count, batch in enumerate(batches, 1):
        model.process(batch, 0)
        if count % flush_every == 0:
            replica.read(model.flush())
        if reopen_every and count % reopen_every == 0:
            model = EntityModel(settings, UNIQUE, store)
        if between:
            between(model, batch)
    return model, store, replica.read(model.flush())


@cases
def test_the_changes_rebuild_entities_that_hold_each_record_once_and_obey_the_rules(name, seed):
    model, replica = EntityModel(SETTINGS[name], UNIQUE, MemoryStore()), Replica()
    live, rulings = {}, {}
    for count, batch in enumerate(stream(seed)):
        refused, row = model.process(batch, 0), batch.rows[0]
        if isinstance(batch, Records):
            live[Member(batch.source, row.id)] = row.fields
        elif not refused:
            rulings[frozenset((row.left, row.right))] = row.type
        replica.read(model.flush())
        if count % 20:
            continue
        replica.check()
        assert set(replica.links) == {f"{m.source}/{m.id}" for m in live if live[m]}
        for pair, type in rulings.items():
            if type != "forget" and all(map(live.get, pair)):
                entities = {model.entity_id(m.source, m.id) for m in pair}
                assert (len(entities) == 1) == (type == "must-link")
        bound = {m for pair, type in rulings.items() if type == "must-link" for m in pair}
        for entity in replica.entities.values():
            free = [m for m in entity.members if m not in bound]
            assert all(n == 1 for s, n in Counter(m.source for m in free).items() if s in UNIQUE)
            for field in ("land", "size") if name == "rules" else ():
                assert len({live[m][field] for m in free} - {None}) <= 1
    metrics = model.metrics()
    assert {e.id: e.members for e in model.search("", 10**6)} == {
        id: e.members for id, e in replica.entities.items()
    }
    assert (metrics.records, metrics.entities) == (len(replica.links), len(replica.entities))
    assert metrics.largest_entity == max(e.size for e in replica.entities.values())
    densities = [e.density for e in replica.entities.values() if e.size > 1]
    assert metrics.purity == pytest.approx(sum(densities) / len(densities))
    assert metrics.merges and metrics.splits


@cases
def test_batch_boundaries_change_nothing(name, seed):
    batches = sorted(stream(seed, 600), key=lambda batch: batch.source) + list(
        stream(seed + 9, 400)
    )
    _, store, single = run(SETTINGS[name], batches)
    _, other_store, bulk = run(SETTINGS[name], batched(batches), flush_every=37)
    assert single.links == bulk.links
    assert Counter(map(repr, single.events)) == Counter(map(repr, bulk.events))
    assert store.entries == other_store.entries


@cases
def test_a_reopened_model_goes_on_identically(name, seed):
    _, store, steady = run(SETTINGS[name], stream(seed))
    _, other_store, reopened = run(SETTINGS[name], stream(seed), reopen_every=53)
    assert vars(steady) == vars(reopened)
    assert store.entries == other_store.entries


@pytest.mark.parametrize("name", SETTINGS)
def test_queries_change_nothing(name):
    def ask(model, batch):
        if isinstance(batch, Records) and batch.rows[0].fields:
            model.matches(batch.rows[0].fields | {"unseen": "field"})
            model.search(batch.rows[0].fields["first_name"])
            model.explain(Member(batch.source, batch.rows[0].id), Member("c", "7"))
            model.metrics()
            if batch.rows[0].offset % 50 == 0:
                model.review(2)

    _, store, quiet = run(SETTINGS[name], stream(0, 500))
    _, other_store, asked = run(SETTINGS[name], stream(0, 500), between=ask)
    assert vars(quiet) == vars(asked)
    assert store.entries == other_store.entries


def test_the_name_index_agrees_with_a_dict():
    rng, index, known = random.Random(0), NameIndex(), {}
    keys = [0, multimap.KEY_MASK, *(rng.getrandbits(31) for _ in range(15_000))]
    for slot in range(60_000):
        key = rng.choice(keys[:50] if slot % 10 == 0 else keys)
        slots = known.setdefault(key, [])
        if slots and rng.random() < 0.3:
            index.remove(key, slots.pop(rng.randrange(len(slots))))
        else:
            index.add(key, slot)
            slots.append(slot)
    assert {key: index.slots(key) for key in known} == known


def test_learning_uses_one_blas_thread_and_gives_the_others_back(monkeypatch):
    blas, bias_of, seen = ThreadpoolController().select(user_api="blas"), prior.bias_of, set()
    if not blas.info():
        pytest.skip("this BLAS has no threads to control")

    def threads():
        return min(library["num_threads"] for library in blas.info())

    monkeypatch.setattr(prior, "bias_of", lambda *given: seen.add(threads()) or bias_of(*given))
    with blas.limit(limits=2):
        run(SETTINGS["default"], batched(stream(0)))
        assert (seen, threads()) == ({1}, 2)


@cases
def test_events_account_for_every_record_that_changes_its_entity(name, seed):
    model, homes = EntityModel(SETTINGS[name], UNIQUE, MemoryStore()), {}
    for batch in stream(seed):
        model.process(batch, 0)
        outputs, written = model.flush(), None
        if isinstance(batch, Records):
            written = f"{batch.source}/{batch.rows[0].id}"
        for event in (o.value for o in outputs if o.topic == "events" and o.value.records):
            assert event.reason and event.moved == len(event.records)
            target = event.entity if event.type == "merged" else event.others[0]
            homes |= {f"{member.source}/{member.id}": target for member in event.records}
        for output in (output for output in outputs if output.topic == "links"):
            entity = output.value and output.value.entity
            assert output.key == written or homes[output.key] == entity
            homes[output.key] = entity
