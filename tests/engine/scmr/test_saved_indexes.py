"""Saved indexes, and those of a standby, give what indexes made from the records would."""

import random
import shutil

import pytest

from shoal.engine import EntityResolver
from shoal.engine.model import Place
from shoal.engine.scmr.opening import EntityOpening
from shoal.engine.scmr.store import catalog
from shoal.engine.stores import DiskStore, Local, MemoryStore
from shoal.schemas.rows import Record, Records
from shoal.schemas.settings.entities import EntitySettings, EntityWindow
from tests.engine.scmr.crowds import crowd, person
from tests.engine.scmr.replica import groups

PEOPLE = crowd(person, 0.4, 1500)
SETTINGS = EntitySettings(window=EntityWindow(records=300), must_agree=["born"])


def batches():
    """Inserts, updates and deletes; some records share one message key."""
    rng = random.Random(0)
    for turn in range(40):
        rows = []
        for _ in range(60):
            id = str(rng.randrange(30 * turn + 20))
            key = "shared" if int(id) % 9 == 0 else f"key {id}"
            is_delete = rng.random() < (0.15 if key != "shared" else 0.01)
            rows.append(
                Record(None, None, key) if is_delete else Record(id, rng.choice(PEOPLE), key)
            )
        yield turn * 1000, Records(rows, source="s")


def opening(store, local=None):
    return EntityOpening(SETTINGS, set(), store, local, Place(), remember_deletes_ms=5000)


def outputs_of(model, now_ms, records):
    model.process(records, now_ms)
    return model.flush()


class Copied(MemoryStore):
    """Passes each write on to a standby."""

    def __init__(self, local):
        super().__init__()
        self.copy, self.local = MemoryStore(), local
        self.standby = opening(self.copy, local)

    def write(self, changes):
        super().write(changes)
        self.standby.follow(changes)
        self.copy.write(changes)


def test_a_model_goes_on_identically_through_savings_and_crashes(tmp_path):
    rng, local = random.Random(0), Local(MemoryStore(), tmp_path)
    plain = opening(plain_store := MemoryStore()).open()
    model = (saved := opening(store := MemoryStore(), local)).open()
    for now_ms, records in batches():
        if rng.random() < 0.2:  # this work is never committed
            committed = dict(store.entries)
            outputs_of(model, now_ms, Records(records.rows[::-2], source="s"))
            store.entries = committed
            model = (saved := opening(store, local)).open()
        assert outputs_of(model, now_ms, records) == outputs_of(plain, now_ms, records)
        if rng.random() < 0.2:
            saved.save(urgently=True)
    assert store.entries == plain_store.entries


def test_a_standby_goes_on_as_its_owner_would(tmp_path):
    rng, store = random.Random(0), Copied(Local(MemoryStore(), tmp_path))
    owner, (*before, last, very_last) = opening(store).open(), batches()
    for now_ms, records in before:
        outputs_of(owner, now_ms, records)
        if not all(store.standby.catch_up() for _ in range(rng.randint(0, 6))):
            store.standby.save(urgently=rng.random() < 0.4)
        if rng.random() < 0.1:
            store.standby = opening(store.copy, store.local)
    successor, store.write = store.standby.open(), MemoryStore.write.__get__(store)
    for batch in (last, very_last):
        assert outputs_of(successor, *batch) == outputs_of(owner, *batch)
    assert store.copy.entries == store.entries


def filled(folder):
    with EntityResolver(folder=folder, window=200) as resolver:
        resolver.upsert_many(("s", str(n), one) for n, one in enumerate(PEOPLE))
        return groups(resolver)


def test_a_folder_opens_without_reading_its_records(tmp_path, monkeypatch):
    before, decode, read = filled(tmp_path), catalog._decode, []
    monkeypatch.setattr(catalog, "_decode", lambda stored: read.append(1) or decode(stored))
    with EntityResolver(folder=tmp_path, window=200) as resolver:
        assert read == []
        resolver.upsert("s", "copy", PEOPLE[3])
        assert resolver.entity_of("s", "copy") == resolver.entity_of("s", "3")
        assert len(groups(resolver)) == len(before)


@pytest.mark.parametrize("damage", ["lost", "cut", "changed"])
def test_damaged_indexes_are_made_again(tmp_path, damage):
    filled(tmp_path)
    (path,) = tmp_path.glob("indexes/part/blocks-*")
    if damage == "lost":
        shutil.rmtree(tmp_path / "indexes")
    else:
        path.write_bytes(b"\xff" * (path.stat().st_size if damage == "changed" else 10))
    with EntityResolver(folder=tmp_path, window=200) as resolver:
        resolver.upsert("s", "copy", PEOPLE[3])
        assert resolver.entity_of("s", "copy") == resolver.entity_of("s", "3")


def test_no_file_keeps_a_record_that_was_deleted_after_a_saving(tmp_path):
    secret = "Zq8xKw2mPv7rTn4y"
    with EntityResolver(folder=tmp_path) as resolver:
        resolver.upsert("s", "1", {"name": secret})
    assert any(secret.encode() in p.read_bytes() for p in tmp_path.rglob("*") if p.is_file())
    with EntityResolver(folder=tmp_path) as resolver:
        resolver.delete("s", "1")
    assert not any(secret.encode() in p.read_bytes() for p in tmp_path.rglob("*") if p.is_file())
    assert not any(next(tmp_path.glob("indexes/part/counts-*")).read_bytes())


def test_a_store_that_is_closed_during_a_scan_opens_again(tmp_path):
    (store := DiskStore(tmp_path)).write({b"a": b"1", b"b": b"2"})
    assert next(scan := store.scan(b"")) == (b"a", b"1")
    store.close()
    assert DiskStore(tmp_path).get(b"b") == b"2" and not list(scan)
