"""Messages from source topics to output topics, through a real worker and a real broker."""

import json
import signal

from confluent_kafka import Producer, TopicPartition

POINTS = {"type": "clusters", "fields": ["x"], "window": {"points": 10, "buckets": 10}}
ITEMS = {"type": "entities"}


def points(count):
    return [{"x": n % 7} for n in range(count)]


def test_a_bad_message_is_a_dead_letter_and_its_neighbours_count(rig):
    rig.create("in")
    rig.send("in", [{"x": 2}, {"x": "two"}, {"x": 3}], ["a", "b", "c"], headers={"trace": "t"})
    rig.pipeline({"in": {"to": "m"}}, {"m": POINTS})
    worker = rig.start()
    rig.wait(lambda: rig.points_seen("m") == 2)
    (letter,) = rig.read("dead-letters")
    headers = {name: value.decode() for name, value in letter.headers()}
    assert (letter.key(), letter.value(), headers["trace"]) == (b"b", b'{"x": "two"}', "t")
    assert headers["__connect.errors.topic"] == rig.topic("in")
    assert headers["__connect.errors.offset"] == "1"
    assert headers["__shoal.field"] == "x"
    assert "x" in headers["__connect.errors.exception.message"]
    assert worker.metric("shoal_dead_letters_total", source="in") == 1
    assert worker.metric("shoal_source_messages_total", source="in") == 3
    assert rig.wait(lambda: rig.table("metrics").get("m", {}).get("points") == 2)
    assert worker.end() == 0


def test_aborted_input_is_not_counted_and_offsets_pass_the_gaps(rig):
    rig.create("in")
    upstream = Producer({"bootstrap.servers": rig.address, "transactional.id": rig.topic("up")})
    upstream.init_transactions()
    for count, keep in ((2, True), (3, False), (1, True), (2, False)):
        upstream.begin_transaction()
        for point in points(count):
            upstream.produce(rig.topic("in"), json.dumps(point))
        upstream.flush()
        upstream.commit_transaction() if keep else upstream.abort_transaction()
    rig.pipeline({"in": {"to": "m"}}, {"m": POINTS})
    rig.start()
    rig.wait(lambda: rig.committed("in") == 12 and rig.points_seen("m") >= 3)
    assert rig.points_seen("m") == 3


def test_records_match_across_formats_and_a_null_value_deletes_once(rig):
    rig.create("shop", 2)
    rig.create("rows", 3)
    rig.send(
        "shop",
        [{"sku": "1", "title": "Blue Kettle 1.7L"}, {"sku": "2", "title": "Oak Stool"}],
        ["k1", "k2"],
    )
    rig.send("rows", [b"9,blue kettle 1.7 l"])
    csv = {"format": "csv", "columns": ["sku", "title"], "id": "sku", "to": "m"}
    rig.pipeline({"shop": {"id": "sku", "to": "m"}, "rows": csv}, {"m": ITEMS})
    rig.start()
    rig.wait(lambda: len(rig.table("m.links")) == 3)
    links = rig.table("m.links")
    assert links["shop/1"]["entity"] == links["rows/9"]["entity"] != links["shop/2"]["entity"]
    rig.send("shop", [None, None], ["k2", "k2"])
    rig.wait(lambda: len(rig.table("m.entities")) == 1 and len(rig.table("m.links")) == 2)
    assert [m.key() for m in rig.read("m.links") if m.value() is None] == [b"shop/2"]
    assert rig.read("dead-letters") == []


def test_an_operators_decision_outlasts_a_restart(rig):
    rig.create("shop")
    rig.send("shop", [{"title": "Blue Kettle 1.7L"}] * 2, ["1", "2"])
    rig.pipeline({"shop": {"to": "m"}}, {"m": ITEMS})
    worker = rig.start()
    rig.wait(lambda: len(rig.table("m.links")) == 2)
    assert len(rig.table("m.entities")) == 1
    ruling = {
        "type": "cannot-link",
        "left": {"source": "shop", "id": "1"},
        "right": {"source": "shop", "id": "2"},
    }
    rig.producer.produce(f"{rig.name}.m.decisions", json.dumps(ruling))
    rig.wait(lambda: len(rig.table("m.entities")) == 2)
    worker.end(signal.SIGKILL)
    rig.send("shop", [{"title": "Blue kettle 1.7L"}, {"title": "Oak Stool"}], ["2", "3"])
    rig.start()
    rig.wait(lambda: len(rig.table("m.links")) == 3)
    assert len(rig.table("m.entities")) == 3


def test_a_source_that_mostly_fails_is_paused_and_others_go_on(rig):
    for topic in ("good", "bad"):
        rig.create(topic)
    rig.send("bad", [{"z": n} for n in range(300)])
    rig.send("good", points(5))
    rig.pipeline({"good": {"to": "m"}, "bad": {"to": "m"}}, {"m": POINTS})
    worker = rig.start()
    rig.wait(
        lambda: rig.points_seen("m") == 5 and worker.metric("shoal_source_paused", source="bad")
    )
    assert "most messages of bad fail" in worker.log
    assert rig.read("dead-letters") == []
    worker.end()
    rig.pipeline({"good": {"to": "m"}, "bad": {"to": "m", "fields": {"x": "z"}}}, {"m": POINTS})
    rig.start()
    rig.wait(lambda: rig.points_seen("m") == 305)


def test_redrive_sends_once_and_overwrites_nothing_newer(rig):
    for topic in ("shop", "in"):
        rig.create(topic)
    rig.send("in", [{"x": 1}, {"y": 2}, {"x": "never"}])
    rig.send("shop", [b"1;old name", b"2;Oak Stool", b"1,new name"])
    shop = {"format": "csv", "columns": ["sku", "title"], "id": "sku", "to": "items"}
    models = {"m": POINTS, "items": ITEMS}
    rig.pipeline({"in": {"to": "m"}, "shop": shop}, models)
    rig.start()
    rig.wait(lambda: len(rig.read("dead-letters")) == 4 and rig.table("items.links"))
    mended = {"in": {"to": "m", "fields": {"x": {"default": 0}}}, "shop": shop | {"delimiter": ";"}}
    rig.pipeline(mended, models)
    assert rig.shoal("redrive").stdout.startswith("3 sent again; 1 still fail")
    assert rig.shoal("redrive").stdout.startswith("0 sent again; 1 still fail")
    rig.wait(lambda: len(rig.table("items.links")) == 2 and rig.points_seen("m") >= 2)
    assert rig.points_seen("m") == 2
    titles = {entity["record"]["title"] for entity in rig.table("items.entities").values()}
    assert titles == {"new name", "Oak Stool"}


def test_redrive_gets_past_an_empty_message_and_follows_a_rename(rig):
    rig.create("in")
    rig.send("in", [b"", {"title": "Oak Stool"}, {"title": "Elm Chair", "x": 1}])
    rig.pipeline({"in": {"to": ["m", "items"]}}, {"m": POINTS, "items": ITEMS})
    worker = rig.start()
    rig.wait(lambda: len(rig.read("dead-letters")) == 2 and rig.points_seen("m") == 1)
    worker.end()
    mended = {"in": {"to": ["n", "items"], "fields": {"x": {"default": 0}}}}
    rig.pipeline(mended, {"n": POINTS | {"was": "m"}, "items": ITEMS})
    assert rig.shoal("redrive").stdout.startswith("1 sent again; 1 still fail")
    rig.start()
    rig.wait(lambda: rig.points_seen("n") == 2)


def test_offsets_that_retention_removed_are_reported_and_not_skipped(rig):
    rig.create("in")
    rig.send("in", points(3))
    rig.pipeline({"in": {"to": "m"}}, {"m": POINTS})
    worker = rig.start()
    rig.wait(lambda: rig.points_seen("m") == 3)
    worker.end()
    rig.send("in", points(5))
    (deleted,) = rig.admin.delete_records([TopicPartition(rig.topic("in"), 0, 6)]).values()
    deleted.result()
    worker = rig.start()
    rig.wait(lambda: "no longer exists" in worker.log)
    assert worker.metric("shoal_source_paused", cause="offsets_gone") == 1
    assert (rig.points_seen("m"), rig.committed("in")) == (3, 3)


def test_a_search_of_more_than_one_step_of_indexing_is_whole(rig):
    rig.create("in")
    rig.send("in", [{"name": f"item {n}", "about": "la " * 100_000 + "end"} for n in range(20)])
    rig.pipeline({"in": {"to": "m", "unique": True}}, {"m": {"type": "entities"}})
    worker = rig.start()
    rig.wait(lambda: len(rig.table("m.links")) == 20)
    assert len(json.loads(worker.get("/api/models/m/entities?q=end&limit=50")[1])) == 20
