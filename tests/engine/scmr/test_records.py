"""Updates, deletes, positions, limits and the window, as the worker drives them."""

import msgspec
import pytest

from shoal.engine import EntityResolver
from shoal.engine.scmr.model import EntityModel
from shoal.engine.stores import MemoryStore
from shoal.schemas.outputs.output import MAX_VALUE_BYTES
from shoal.schemas.rows import Record, Records
from shoal.schemas.settings.base import Duration
from shoal.schemas.settings.entities import EntitySettings, EntityWindow
from tests.engine.scmr.replica import Replica, groups
from training.generated_records import people

DAY_MS = 86_400_000
STOOL, SHELF = {"title": "Oak Stool"}, {"title": "Pine Shelf"}


class Worker:
    """Opens the model again for every batch, so whatever a test shows also outlasts restarts."""

    def __init__(self, **settings):
        self.settings, self.store, self.replica = (
            EntitySettings(**settings),
            MemoryStore(),
            Replica(),
        )

    def send(self, *rows, now_ms=0, **batch):
        self.model = EntityModel(self.settings, set(), self.store)
        refusals = self.model.process(Records(source="s", rows=list(rows), **batch), now_ms)
        self.outputs = self.model.flush()
        self.replica.read(self.outputs).check()
        return refusals

    def fields(self, id):
        record = self.model.record("s", id)
        return record and record.fields


def test_a_tombstone_with_only_a_key_deletes_all_that_came_under_it():
    worker = Worker()
    worker.send(
        *(Record(str(i), {"n": f"part {i}"}, "order") for i in range(9)), Record("k", STOOL)
    )
    worker.send(Record("0", SHELF, "elsewhere"))
    assert worker.send(Record(None, None, "order"), Record(None, None, "k")) == []
    assert set(worker.replica.links) == {"s/0"}
    assert worker.send(Record(None, None, "order"), Record(None, None, "unseen")) == []
    assert worker.outputs == []


def test_unchanged_fields_keep_their_values():
    worker = Worker()
    worker.send(Record("1", {"title": "Stool", "notes": "long", "colour": "red"}))
    worker.send(Record("1", STOOL, unchanged=("notes",)))
    assert worker.fields("1") == {"title": "Oak Stool", "notes": "long"}


@pytest.mark.parametrize(
    ("partition", "offset", "timestamp_ms", "newer"),
    [(0, 9, 999, False), (0, 11, 1, True), (1, 99, 99, False), (1, 0, 101, True)],
)
@pytest.mark.parametrize("before", ["upsert", "delete", "tombstone"])
def test_a_redriven_record_yields_to_a_newer_position(
    before, partition, offset, timestamp_ms, newer
):
    worker, old = Worker(), STOOL if before == "upsert" else None
    worker.send(Record(None if before == "tombstone" else "1", old, "k", 10, 100))
    worker.send(Record("1", SHELF, "k", offset, timestamp_ms), partition=partition, redriven=True)
    assert worker.fields("1") == (SHELF if newer else old)


def test_a_redriven_delete_yields_to_a_newer_record():
    worker = Worker()
    worker.send(Record("1", STOOL, None, 3), Record("1", STOOL, None, 10))
    worker.send(Record("1", None, None, 5), redriven=True)
    assert worker.fields("1") == STOOL


def test_deleted_ids_are_forgotten_after_a_week():
    worker = Worker()
    worker.send(Record("secret-id", STOOL), Record("secret-id", None))
    worker.send(now_ms=6 * DAY_MS)
    assert any(b"secret-id" in value for value in worker.store.entries.values())
    worker.send(now_ms=7 * DAY_MS)
    assert not any(b"secret-id" in value for value in worker.store.entries.values())
    worker.send(Record("new", SHELF), Record("secret-id", STOOL), now_ms=8 * DAY_MS)
    assert (worker.fields("new"), worker.fields("secret-id")) == (SHELF, STOOL)


def test_a_deleted_record_leaves_no_value_behind():
    worker, person = Worker(), {"name": "Ada Lovelace", "town": "Marylebone"}
    worker.send(Record("1", person), Record("2", person | {"pet": "Zanzibar"}))
    assert worker.model.entity_of("s", "1").record["pet"] == "Zanzibar"
    assert not any(b"Zanzibar" in key for key in worker.store.entries)
    worker.send(Record("2", None))
    assert [entity.record for entity in worker.replica.entities.values()] == [person]
    assert not any(b"Zanzibar" in value for value in worker.store.entries.values())
    assert worker.model.search("Zanzibar") == []


def test_closing_erases_deleted_values_from_the_folder(tmp_path):
    def on_disk():
        return any(
            b"Zanzibar" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()
        )

    with EntityResolver(folder=tmp_path) as resolver:
        resolver.upsert_many([("s", "1", {"pet": "Zanzibar"}), ("s", "2", STOOL)])
    assert on_disk()
    with EntityResolver(folder=tmp_path) as resolver:
        resolver.delete("s", "1")
        assert groups(resolver) == [["2"]]
    assert not on_disk()


def test_a_record_that_changes_scope_leaves_its_entity():
    worker = Worker(scope="land")
    lands = {"1": "de", "2": "DE", "3": "fr", "4": None}
    worker.send(*(Record(id, STOOL | {"land": land}) for id, land in lands.items()))
    assert groups_of(worker) == [["1", "2"], ["3"], ["4"]]
    worker.send(Record("2", STOOL | {"land": "fr"}))
    assert groups_of(worker) == [["1"], ["2", "3"], ["4"]]
    assert len(worker.model.search("stool")) == 3
    assert [m.entity.size for m in worker.model.matches(STOOL | {"land": "fr"})] == [2]


def groups_of(worker):
    return sorted(sorted(m.id for m in e.members) for e in worker.replica.entities.values())


def test_records_past_a_limit_are_refused_and_the_rest_kept():
    worker = Worker()
    refusals = worker.send(
        Record("1", {"text": "x" * 500_000}, None, 1),
        Record("2" * 2000, STOOL, None, 2),
        Record("3", {f"f{i}": i for i in range(3000)}, None, 3),
        Record("4", {f"f{i}": f"word{i} " * 20 for i in range(1500)}, None, 4),
        Record("5", {"a": "\x00\x01\x02", "b": "1" * 39, "c": 1e308, "d": True, "e": [[1], {}]}),
    )
    assert [(r.offset, r.reason) for r in refusals] == [(1, "limit"), (2, "limit"), (3, "limit")]
    assert set(worker.replica.links) == {"s/4", "s/5"}


def test_a_huge_entity_fits_in_messages():
    store = MemoryStore()
    resolver = EntityResolver(store=store)
    outputs = resolver.upsert_many(("s", f"{i:0500}", STOOL) for i in range(3000))
    (entity,) = resolver.entities()
    assert entity.size == 3000 == len(Replica().read(outputs).links)
    assert max(len(msgspec.json.encode(output.value)) for output in outputs) < MAX_VALUE_BYTES
    assert max(map(len, store.entries.values())) < MAX_VALUE_BYTES
    assert resolver.metrics().capped_blocks


def test_a_record_finds_a_twin_that_solidified_long_ago():
    resolver, crowd = EntityResolver(window=100), people(2000, 0)
    replica = Replica().read(
        resolver.upsert_many(("s", str(i), r.fields) for i, r in enumerate(crowd))
    )
    assert resolver.metrics().records_in_memory <= 110
    first = resolver.entity_of("s", "0")
    assert first in {event.entity for event in replica.of_type("solidified")}
    resolver.upsert("s", "late", crowd[0].fields | {"town": None})
    assert resolver.entity_of("s", "late") == first


def test_a_window_of_time_solidifies_idle_entities():
    worker = Worker(window=EntityWindow(duration=Duration(60_000)))
    worker.send(Record("1", STOOL), now_ms=1_000_000)
    worker.send(Record("2", SHELF), now_ms=1_050_000)
    assert not worker.replica.of_type("solidified")
    worker.model.advance(1_070_000, None)
    assert [o.key for o in worker.model.flush()] == [worker.model.entity_id("s", "1")]
    worker.send(Record("3", STOOL), now_ms=1_080_000)
    assert groups_of(worker) == [["1", "3"], ["2"]]
    assert worker.model.metrics().records_in_memory == 3
