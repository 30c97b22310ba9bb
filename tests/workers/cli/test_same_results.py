"""In every format, the same records give the same entities, and points the same clusters."""

import pytest

from tests.exports import WRITERS, export
from tests.workers.samples import (
    assert_two_blobs,
    groups,
    latest,
    numbered,
    people,
    topic,
    two_blobs,
)

PEOPLE = people(60)
RECORDS = numbered(PEOPLE + [{**row, "name": row["name"].upper()} for row in PEOPLE[:20]])
ENTITIES = groups((f"r{number + 1}", number % 60) for number in range(80))
POINTS = two_blobs(1200)
OTHERS = [format for format in WRITERS if format != "CSV"]


@pytest.mark.parametrize("format", WRITERS)
def test_resolve(shoal, tmp_path, format):
    path, options = export(tmp_path, "people", RECORDS, format)
    rows = shoal("resolve", path, *options).rows
    assert [row[:2] for row in rows] == [["people", record["id"]] for record in RECORDS]
    assert groups(row[1:] for row in rows) == ENTITIES


@pytest.mark.parametrize("format", OTHERS)
def test_cluster(shoal, tmp_path, format):
    path, options = export(tmp_path, "points", POINTS, format)
    rows = shoal("cluster", path, *options).rows
    assert rows == shoal("cluster", export(tmp_path, "clean", POINTS)[0]).rows
    assert_two_blobs([cluster for _, cluster in rows])


def init_and_replay(shoal, write, tmp_path, rows, format):
    path, options = export(tmp_path / format, "rows", rows, format)
    proposed = shoal("init", path, *options)
    assert proposed.code == 0, proposed.said
    replayed = shoal("replay", write("p.yaml", proposed.out), f"rows={path}", "--out", format)
    assert replayed.code == 0, replayed.said
    assert topic("shoal.dead-letters", format) == []


@pytest.mark.parametrize("format", WRITERS)
def test_records_through_init_and_replay(shoal, write, tmp_path, format):
    init_and_replay(shoal, write, tmp_path, RECORDS, format)
    links = latest("shoal.entities.links", format).values()
    assert groups((link["id"], link["entity"]) for link in links) == ENTITIES


@pytest.mark.parametrize("format", [format for format in OTHERS if format != "Debezium"])
def test_points_through_init_and_replay(shoal, write, tmp_path, format):
    for each in ("CSV", format):
        init_and_replay(shoal, write, tmp_path, POINTS, each)
    snapshots = topic("shoal.clusters.clusters", format)
    assert snapshots == topic("shoal.clusters.clusters", "CSV")
    assert snapshots[-1]["value"]["points_seen"] == len(POINTS)
