"""The commands, on files as offices save them."""

import io
import random
from pathlib import Path

import pytest
import yaml

from tests.exports import export
from tests.workbooks import workbook
from tests.workers.samples import assert_two_blobs, latest, people, two_blobs

PEOPLE = [{"id": 501 + n, **row} for n, row in enumerate(people(7) + people(1))]
POINTS = two_blobs(240)


def cells(rows):
    return [list(rows[0]), *(list(row.values()) for row in rows)]


def clustered(shoal, tmp_path, **columns):
    rows = [point | {name: of(n) for name, of in columns.items()} for n, point in enumerate(POINTS)]
    return shoal("cluster", export(tmp_path, "a", rows)[0]).said


@pytest.mark.parametrize("saved", ["xlsx", "utf-16", "cp1252"])
def test_every_command_gives_what_the_clean_file_gives(shoal, tmp_path, saved):
    def results(path):
        pipeline = path.with_name("p.yaml")
        runs = [
            shoal("init", path, "-o", pipeline),
            shoal("resolve", path),
            shoal("explain", path, "a/501", "a/508"),
            shoal("map", path, clean, "--json"),
            shoal("evaluate", path, "--truth", "born"),
            shoal("check", pipeline, f"a={path}"),
            shoal("replay", pipeline, f"a={path}", "--out", "out"),
        ]
        assert [run.code for run in runs] == [0] * len(runs)
        outs = [run.out.replace(str(path), "").replace(str(pipeline), "") for run in runs]
        (entities,) = Path("out").glob("*.entities.jsonl")
        return outs, yaml.safe_load(pipeline.read_text()), latest(entities.stem)

    clean, _ = export(tmp_path / "clean", "a", PEOPLE)
    if saved == "xlsx":
        path = workbook(tmp_path / "a.xlsx", Rows=cells(PEOPLE))
    else:
        (path := tmp_path / "a.csv").write_bytes(clean.read_text("utf-8").encode(saved))
    assert results(path) == results(clean)


def test_cluster_and_review_read_workbooks(shoal, tmp_path, monkeypatch):
    def results(points, people):
        monkeypatch.setattr("sys.stdin", io.StringIO("s\nq\n"))
        runs = shoal("cluster", points), shoal("review", people, "--decisions", "d.jsonl")
        assert [run.code for run in runs] == [0, 0]
        return [run.out for run in runs]

    points = workbook(tmp_path / "p.ods", Rows=cells(POINTS))
    people = workbook(tmp_path / "a.xls", Rows=cells(PEOPLE))
    clean = export(tmp_path, "p", POINTS)[0], export(tmp_path, "a", PEOPLE)[0]
    assert results(points, people) == results(*clean)


def test_sheets_are_sources(shoal, tmp_path):
    path = workbook(tmp_path / "a.xls", Old=cells(PEOPLE[:7]), New=cells(PEOPLE[7:]))
    rows = shoal("resolve", f"{path}#Old", f"{path}#New").rows
    assert rows[-1] == ["New", "508", rows[0][2]]


@pytest.mark.parametrize(("format", "empty"), [("CSV", ""), ("CSV", "N/A"), ("JSON Lines", None)])
def test_an_empty_id_leaves_the_others(shoal, tmp_path, format, empty):
    rows = [row | {"id": empty} if row["id"] == 504 else row for row in PEOPLE]
    path, _ = export(tmp_path, "a", rows, format)
    found = {id: entity for _, id, entity in shoal("resolve", path).rows}
    assert list(found) == ["501", "502", "503", "row 4", "505", "506", "507", "508"]
    assert found["row 4"]
    assert found["501"] == found["508"]
    assert '"id"' not in shoal("explain", path, "a/501", "a/508", "--json").out.replace('"id":', "")
    pipeline = yaml.safe_load(shoal("init", path).out)
    assert pipeline["sources"]["a"]["id"] == "id"
    assert not any("id" in model["fields"] for model in pipeline["models"].values())


@pytest.mark.parametrize(
    "spell",
    [
        lambda x: f"£{x:,.2f}".removesuffix(".00"),
        lambda x: f"{x:_.2f} €".replace(".", ",").replace("_", "."),
        lambda x: f"CHF {x:_.2f}".replace("_", "’"),
    ],
)
def test_amounts_are_clustered_as_their_numbers(shoal, tmp_path, spell):
    rng = random.Random(0)
    amounts = [round(rng.gauss(512 + n % 2 * 800, 9), 1) for n in range(240)]
    plain, _ = export(tmp_path, "a", [{"n": "x", "paid": x} for x in amounts])
    spelled, _ = export(tmp_path, "b", [{"n": "x", "paid": spell(x)} for x in amounts])
    rows = shoal("cluster", spelled).rows
    assert rows == shoal("cluster", plain).rows
    assert_two_blobs([label for _, label in rows])


def test_several_currencies_are_not_one_measure(shoal, tmp_path):
    said = clustered(shoal, tmp_path, paid=lambda n: f"{'£$'[n % 2]}{n}.50")
    assert "paid (several currencies)" in said


def test_months_and_hours_are_measures(shoal, tmp_path):
    said = clustered(shoal, tmp_path, mm=lambda n: n % 12 + 1, hh=lambda n: n % 24, n=lambda n: n)
    assert "Clustering x, y, mm, hh. Left out: n (the row's number)" in said


@pytest.mark.parametrize(
    ("name", "per_s"), [("updated", 1000), ("lastModified", 1), ("expires", 10**6), ("seen", 1000)]
)
def test_times_since_1970_are_not_measures(shoal, tmp_path, name, per_s):
    columns = {name: lambda n: n and (1_700_000_000 + 61 * n) * per_s}
    said = clustered(shoal, tmp_path, **columns, bytes_sent=lambda n: 10**9 + n % 7 * 10**8)
    assert f"Clustering x, y, bytes_sent. Left out: {name} (a time)" in said
