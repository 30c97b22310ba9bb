"""What commit 3b66d5c stored opens whole. `record.py` says how the fixtures were made."""

import json
import shutil
import tarfile

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from shoal.engine import EntityResolver
from tests.released import asking, story
from tests.released.record import FIXTURES

TOGETHER = [("store/9", "store/12"), ("store/7", "radio/7"), ("store/6", "radio/500")]
APART = [("store/5", "radio/5"), ("store/148", "radio/148")]
# Each would undo a ruling, or stay alone, if the ruling or the solidified record were lost.
LATER = [
    ("radio", "5", story.listing("radio", 5) | {"year": 1999}),
    ("radio", "148", story.listing("radio", 148) | {"year": 1999}),
    ("store", "9", story.listing("store", 900)),
    ("radio", "500", story.listing("radio", 500)),
    ("radio", "15", story.listing("radio", 15)),
    ("store", "new", story.listing("store", 1000)),
]


def unpack(name, folder):
    """Returns what the release said of it."""
    with tarfile.open(FIXTURES / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return json.loads((FIXTURES / f"{name}.json").read_text())


def homes(entities):
    return {member: id for id, entity in entities.items() for member in entity["members"]}


def assert_holds_the_story(entities):
    assert homes(entities).keys() == {f"{source}/{id}" for source, id in story.LIVE}


def assert_went_on(before, after):
    assert all(after[left] == after[right] for left, right in TOGETHER)
    assert all(after[left] != after[right] for left, right in APART)
    assert after["radio/15"] == before["store/15"]
    assert after["store/new"] not in before.values()


def test_a_resolvers_folder(tmp_path):
    released = unpack("resolver", tmp_path)
    assert released["counts"]["records_in_memory"] < released["counts"]["records"] / 2
    with EntityResolver({"store"}, window=64, folder=tmp_path / "resolver") as resolver:
        assert asking.of_resolver(resolver) == released
        assert_holds_the_story(released["entities"])
        before = homes(released["entities"])
        assert {name: resolver.entity_of(*name.split("/")) for name in before} == before
        assert [resolver.entity_of(*name) for name in story.DELETED] == [None] * 4
        # A record that arrives unchanged publishes nothing, so this checks each stored value.
        assert resolver.upsert_many((*name, fields) for name, fields in story.LIVE.items()) == []
        resolver.upsert_many(LATER)
        assert_went_on(before, homes(asking.of_resolver(resolver)["entities"]))


def keep_the_changelog_and_ledger(rig):
    shutil.rmtree(rig.folder / "state")
    rig.forget_offsets()


def keep_the_local_store_and_offsets(rig):
    """Leaves the changelog its last entries alone, so that no store can be rebuilt from it."""
    topic = ConfigResource("topic", f"{rig.name}.changelog")
    policy = ConfigEntry("cleanup.policy", "delete", incremental_operation=AlterConfigOpType.SET)
    topic.add_incremental_config(policy)
    rig.admin.incremental_alter_configs([topic])[topic].result()
    last = {message.partition(): message.offset() for message in rig.read("changelog")}
    ends = [TopicPartition(topic.name, *item) for item in last.items()]
    rig.wait(lambda: not any(f.exception() for f in rig.admin.delete_records(ends).values()))
    assert len(rig.read("changelog")) == 2


@pytest.mark.parametrize("keep", [keep_the_changelog_and_ledger, keep_the_local_store_and_offsets])
def test_a_pipeline_with_rows_in_its_shuffle_topic(local_kafka, tmp_path, keep):
    released, rides = unpack("pipeline", tmp_path), story.RIDES[1][1]
    assert released["counts"]["songs"]["records_in_memory"] < len(story.LIVE)
    with asking.running(local_kafka, tmp_path) as rig:
        assert "store/152" not in rig.table("songs.links")  # it waits in the shuffle topic
        keep(rig)
        worker = rig.start()
        rig.wait(lambda: worker.ready and asking.counts(worker) == released["counts"])
        assert without_grids(asking.windows(worker)) == without_grids(released["windows"])
        assert asking.entities(worker) == released["entities"]
        assert_holds_the_story(released["entities"])
        before = homes(released["entities"])
        assert links(rig) == before

        for source, id, fields in LATER:
            rig.send(source, [fields], [id])
        rig.wait(lambda: {"store/new", "radio/15"} <= links(rig).keys())
        assert_went_on(before, links(rig))

        # Fills the part-filled count buckets exactly, and closes the open time buckets.
        rig.send("rides", story.rides(rides, 1400))
        rig.wait(lambda: rig.points_seen("counted") == rig.points_seen("whole") == 1400)
        rig.send("rides", story.rides(2000, 2001))
        rig.wait(lambda: rig.points_seen("timed") == 1400)
        assert rig.read("dead-letters") == []
        assert worker.metric("shoal_source_messages_total") == 1400 - rides + 1 + len(LATER)


def without_grids(windows):
    """The first bucket after an upgrade moves a key to finer cells, and says so."""
    return {
        name: window | {"events": [one for one in window["events"] if one[0] != "regridded"]}
        for name, window in windows.items()
    }


def links(rig):
    return {name: link["entity"] for name, link in rig.table("songs.links").items()}


def test_a_released_model_spreads_with_its_ids_and_rulings(local_kafka, tmp_path):
    unpack("pipeline", tmp_path)
    with asking.running(local_kafka, tmp_path) as rig:
        published = links(rig)
        del published["radio/4"], published["radio/148"]  # the shuffle topic changes these
        models = story.MODELS | {"songs": story.MODELS["songs"] | {"scope": "artist"}}
        rig.pipeline(story.SOURCES, models, partitions=2, erase_within=story.FOREVER)
        worker = rig.start()

        def is_spread():
            parts = worker.ready and worker.status["models"]["songs"]["metrics"].values()
            done = [part["records"] for part in parts or () if not part["undecided"]]
            return len(done) == 2 and min(done) > 100 and sum(done) == len(story.LIVE)

        rig.wait(is_spread)
        before = links(rig)
        assert homes(asking.entities(worker)) == before
        assert published.items() < before.items()
        for source, id, fields in LATER:
            rig.send(source, [fields], [id])
        rig.wait(lambda: {"store/new", "radio/15", "radio/500"} <= links(rig).keys())
        rig.wait(lambda: all(links(rig)[left] == links(rig)[right] for left, right in TOGETHER))
        assert_went_on(before, links(rig))
