"""The JSON API agrees with the output topics, whichever worker is asked."""

import json
import os
import subprocess
from urllib.parse import quote, urlencode

import pytest

from tests.rig import SHOAL
from tests.tools import request
from tests.workers.web.shop import AWKWARD_ID, CITIES, KETTLE, PRODUCTS, TOKEN


def test_keys_come_from_every_partition(shop):
    assert all(worker.metric("shoal_keys", model="places") for worker in shop.workers)
    assert {found["key"] for found in shop.both("places/keys").json} >= set(CITIES)
    assert len(shop.both("places/keys?limit=2").json) == 2
    assert shop.both("globe/keys").json == [{"key": "", "points": 600, "clusters": 1}]


def test_clusters_and_history_are_those_published(shop):
    snapshots, events = shop.rig.table("places.clusters"), shop.rig.values("places.events")
    for city in CITIES:
        query = urlencode({"key": city})
        assert shop.both(f"places/clusters?{query}").json == snapshots[city]
        history = shop.both(f"places/history?{query}").json
        assert history and all(event["time"] for event in history)
        timeless = [event | {"time": None} for event in history]
        assert sorted(timeless, key=str) == sorted((e for e in events if e["key"] == city), key=str)


def test_a_point_gets_its_cluster_and_is_not_counted(shop):
    before = shop.total("shoal_points_total")
    clusters = shop.both("places/clusters?key=oslo").json["clusters"]
    assert len(clusters) == 2
    for cluster in clusters:
        point = dict(zip(("X", "y", "fare"), cluster["center"], strict=True), city="oslo")
        assert shop.both("places/predict", point).json["cluster"] == cluster["id"]
    far = shop.both("places/predict", {"city": "oslo", "x": 900, "y": "900", "fare": 0}).json
    assert far["cluster"] == -1
    assert far["outlier_score"] > 0.5
    assert shop.total("shoal_points_total") == before


def test_an_entity_by_record_by_id_and_by_search(shop):
    id = shop.rig.table("things.links")[f"store/{AWKWARD_ID}"]["entity"]
    found = shop.both(f"things/records/store/{quote(AWKWARD_ID, safe='')}").json
    assert shop.both(f"things/entities/{id}").json == found
    assert shop.both(f"things/entities/{id}?offset=1").json["records"] == found["records"][1:]
    records, _ = found.pop("records"), found.pop("aligned")
    assert found == shop.rig.table("things.entities")[id]
    assert {record["source"]: record["fields"] for record in records} == {
        "store": KETTLE,
        "depot": KETTLE | {"title": KETTLE["title"].upper()},
    }
    assert shop.both("things/entities?q=aurelia+kettle").json[0] == found


def test_search_comes_in_pages(shop):
    every = shop.both("things/entities?limit=1000").json
    pages = [shop.both(f"things/entities?limit=50&offset={at}").json for at in (0, 50, 100, 150)]
    assert [entity for page in pages for entity in page] == every and len(every) == PRODUCTS
    assert [len(shop.both(f"things/entities?q=nordvik&offset={at}").json) for at in (0, 1)] == [
        1,
        0,
    ]


def test_matches_store_nothing(shop):
    id = shop.rig.table("things.links")[f"store/{AWKWARD_ID}"]["entity"]
    asked = {"Title": "Aurelia glass kettle, 1.7 litre", "Brand": "NORDVIK", "price": "39.50"}
    best = shop.both("things/matches", asked).json[0]
    assert (best["entity"]["id"], best["matches"]) == (id, True)
    assert shop.both(f"things/entities/{id}").json["size"] == 2
    assert len(shop.rig.table("things.links")) == 2 * PRODUCTS


def test_the_explain_command_asks_any_worker(shop):
    def matched(worker, right):
        options = ["--url", worker.url, "--model", "things", "--json"]
        command = [*SHOAL, "explain", f"store/{AWKWARD_ID}", right, *options]
        printed = subprocess.check_output(command, env=os.environ | {"SHOAL_TOKEN": TOKEN})
        return json.loads(printed)["matched"]

    assert matched(shop.workers[0], f"depot/{AWKWARD_ID}")
    assert not matched(shop.workers[1], "depot/p1")


def test_status_adds_up_the_workers(shop):
    assert all(w.metric("shoal_source_messages_total", source="store") for w in shop.workers)
    for worker in (0, 1):
        status = shop.ask("/api/status", worker=worker).json
        assert {found["url"] for found in status["workers"]} == {w.url for w in shop.workers}
        store, rides = status["sources"]["store"], status["sources"]["rides"]
        assert store["messages"] == PRODUCTS
        assert store["mapping"]["things"]["title"] == "item.name"
        (letter,) = rides["recent_dead_letters"]
        assert (letter["reason"], letter["offset"]) == ("field", 3600)
        assert "pause_above" in status["sources"]["broken"]["paused"]
        assert sorted(status["models"]["places"]["metrics"]) == ["0", "1", "2", "3"]


def test_a_request_is_forwarded_only_once(shop):
    def statuses(pipeline):
        path, header = "/api/models/things/entities", {"Shoal-Forwarded": pipeline}
        return sorted(request(w.url, path, None, TOKEN, **header).status for w in shop.workers)

    assert statuses(shop.rig.name) == [200, 503]
    assert statuses("another-pipeline") == [503, 503]


@pytest.mark.parametrize(
    ("path", "body", "status", "says"),
    [
        ("nothing/keys", None, 404, "places, globe"),
        ("places/entities", None, 404, "things"),
        ("places/clusters", None, 400, "city"),
        ("places/clusters?key=atlantis", None, 404, "key"),
        ("places/keys?limit=0", None, 400, "limit"),
        ("things/entities?limit=many", None, 400, "limit"),
        ("things/entities/no-such", None, 404, "no such entity"),
        ("things/entities/" + "9" * 40, None, 404, "no such entity"),
        ("things/records/store/no-such", None, 404, "no such record"),
        ("things/records/nowhere/%FF", None, 404, "no such record"),
        ("things/explain?left=store/p1", None, 400, "right"),
        ("things/explain?left=store/p1&right=store/none", None, 404, "not known"),
        ("things/matches", None, 405, "Method"),
        ("things/matches", b"", 400, "JSON object"),
        ("things/matches", b'{"title": ', 400, "JSON"),
        ("things/matches", [KETTLE], 400, "JSON object"),
        ("things/matches", {"colour": "red"}, 400, "title"),
        ("things/matches", b'{"title":' + b"[" * 100_000, 400, ""),
        ("things/matches", {"title": "x" * 2**20}, 413, "Large"),
        ("places/predict", {"city": "oslo", "x": 1, "y": 1}, 400, "fare"),
        ("places/predict", {"city": "oslo", "x": "nan", "y": 1, "fare": 1}, 400, "number"),
        ("globe/predict", {"lat": 91, "lon": 0}, 400, "lat"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_request_is_told_its_fault(shop, path, body, status, says):
    reply = shop.both(path, body)
    assert reply.status == status
    assert says in reply.json["error"]
