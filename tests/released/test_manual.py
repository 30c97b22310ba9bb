"""The programs and pipelines that the manual of commit 3b66d5c shows still work.

`manual` holds them as they were shown, whatever today's manual says.
"""

import json
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.rig import SHOAL

KETTLE = {"title": "Blue Kettle 1.7L", "price": 39.5}


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("manual"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def printed(*command, reading=None):
    text = reading and Path(reading).read_text()
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def python(*arguments, reading=None):
    return printed(sys.executable, *arguments, reading=reading)


def replay(pipeline, *files):
    printed(*SHOAL, "replay", pipeline, *files, "--out", "out")


def write(name, rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))


def published(topic):
    lines = map(json.loads, Path(f"out/{topic}.jsonl").read_text().splitlines())
    return [value for value in {line["key"]: line["value"] for line in lines}.values() if value]


def write_rides(x, y):
    places = [{x: 10 + n % 7 / 100, y: 10 + n % 11 / 100} for n in range(200)]
    write("rides.jsonl", [place | {"city": "oslo", "at": 1_700_000_000} for place in places])


def test_the_clusterer():
    model = runpy.run_path("clusterer.py")["model"]
    inside, between = model.predict([[0, 0], [10, 10]])
    assert inside in [cluster.id for cluster in model.snapshot.clusters] and between == -1
    assert model.outlier_scores([[10, 10]])[0] > 0.5
    assert [event.type for event in model.events].count("born") >= 2
    assert model.tree is not None and model.memory_bytes > 0
    assert model.partial_fit([[0, 0]]).finish().snapshot.points_seen == 20_001


def test_the_resolver():
    resolver = runpy.run_path("resolver.py")["resolver"]
    assert (resolver.entity_of("supplier", "k9"), resolver.entity_of("store", "17")) == ("e0", None)
    assert resolver.upsert_many([("store", "18", {"title": "Blue Kettle 1.7L"})])
    assert resolver.explain(("store", "18"), ("supplier", "k9")).matched
    assert resolver.entities(1) == resolver.search("kettle", 1) == [resolver.entity("e0")]
    assert resolver.matches({"title": "blue kettle 1.7l"}, 1)[0].entity.id == "e0"
    assert sum(resolver.field_weights("e0").values()) == pytest.approx(1)
    resolver.decide("cannot-link", ("store", "18"), ("supplier", "k9"))
    resolver.finish()
    assert resolver.metrics().entities == 2
    resolver.close()


def test_the_mapper():
    mapped = runpy.run_path("mapper.py")["mapped"]
    (row,) = mapped.rows["products"].rows
    assert (row.id, row.fields) == ("007", {"title": "Green tea", "brand": "Acme", "price": 4.5})
    assert mapped.refusals == []


@pytest.mark.parametrize(
    ("pipeline", "store", "supplier"),
    [
        ("readme.yaml", KETTLE, "k9,blue kettle 1.7 l,39.5"),
        (
            "shop.yaml",
            {"product": {"name": KETTLE["title"]}, "price_cents": 3950, "status": "active"},
            "k9,blue kettle 1.7 l,Acme,39.5",
        ),
    ],
)
@pytest.mark.slow
def test_the_shop(pipeline, store, supplier):
    write("store.jsonl", [store | {"sku": 17}])
    Path("supplier.csv").write_text(supplier)
    write_rides("x", "y")
    replay(pipeline, "store=store.jsonl", "supplier=supplier.csv", "rides=rides.jsonl")
    (entity,) = published("shop.products.entities")
    assert sorted(member["id"] for member in entity["members"]) == ["17", "k9"]
    assert [(s["key"], s["points_seen"]) for s in published("shop.hotspots.clusters")] == [
        ("oslo", 200)
    ]


def test_the_partial_examples(monkeypatch):
    monkeypatch.setenv("SHOAL_TOKEN", "token")
    Path("secret").write_text("secret")
    pipeline = Path("parts.yaml")
    pipeline.write_text(re.sub(r"/run/secrets/\w+", "secret", pipeline.read_text()))
    row = {"product": {"name": "TV"}, "grams": 1500, "sold": "31.01.2024 12:00", "price": 9}
    row |= {"type": "product", "country": "NO", "gtin": "7012345678908"}
    write("store.jsonl", [row | {"sku": 1}, row | {"sku": 2, "status": "draft"}])
    write_rides("lat", "lon")
    replay("parts.yaml", "store=store.jsonl", "rides=rides.jsonl")
    (entity,) = published("parts.goods.entities")
    assert entity["record"].items() >= {"weight": 1.5, "at": "2024-01-31T11:00:00Z"}.items()
    assert [link["id"] for link in published("parts.products.links")] == ["1"]
    assert published("parts.hotspots.clusters")[0]["points_seen"] == 200


@pytest.mark.slow
def test_the_catalogue_tutorial():
    python("products.py")
    replay(
        "catalogue.yaml", "shop=shop.jsonl", "supplier=supplier.csv", "warehouse=warehouse.jsonl"
    )
    lines = python("kettle.py", reading="out/catalogue.products.entities.jsonl").splitlines()
    records, entities = map(int, re.findall(r"\d+", lines[0]))
    assert (records, entities) == (780, pytest.approx(300, rel=0.03))
    assert lines[1:] == [
        "['shop/S0', 'supplier/7000', 'warehouse/100']",
        '{"brand": "Nordvik", "price": 39.5, "title": "Glass Kettle KX-170"}',
    ]


@pytest.mark.slow
def test_the_hotspots_tutorial():
    Path("rides.jsonl").write_text(python("rides.py"))
    replay("taxi.yaml", "rides=rides.jsonl")
    shown = python("spots.py", "20:25", reading="out/taxi.hotspots.clusters.jsonl")
    assert re.findall(r"(\w+ at .*):", shown) == [
        "lisbon at 38.714, -9.122",
        "lisbon at 38.753, -9.185",
        "lisbon at 38.770, -9.128",
        "oslo at 59.908, 10.722",
        "oslo at 59.911, 10.753",
    ]


@pytest.mark.slow
def test_the_traffic_tutorial():
    Path("flows.jsonl").write_text(python("flows.py"))
    replay("network.yaml", "flows=flows.jsonl")
    topics = [f"out/network.kinds.{kind}.jsonl" for kind in ("events", "clusters")]
    assert python("news.py", *topics) == "New by flow 31000: 4 MB sent in 3 min\n"
