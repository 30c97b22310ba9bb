"""`shoal cluster`."""

import random
import subprocess
import sys
from collections import Counter

import pytest

from tests.exports import export
from tests.workers.samples import assert_two_blobs, two_blobs

POINTS = two_blobs(600)


def labels(result):
    assert [int(row) for row, _ in result.rows] == list(range(1, len(result.rows) + 1))
    return [cluster for _, cluster in result.rows]


def test_ids_times_labels_and_text_are_left_out(shoal, tmp_path, write):
    rng = random.Random(0)
    extra = [
        {"n": 500 + row, "user_id": rng.randrange(10**6), "ts": 1.7e9 + 7 * row, "note": "a"}
        | {"class": rng.randrange(3), **point}
        for row, point in enumerate(POINTS)
    ]
    result = shoal("cluster", write("a.jsonl", extra))
    assert "Clustering x, y." in result.said
    assert result.rows == shoal("cluster", export(tmp_path, "b", POINTS)[0]).rows


def test_a_vector_is_its_numbers(shoal, write):
    path = write("a.jsonl", [{"at": [point["x"], point["y"]]} for point in POINTS])
    assert_two_blobs(labels(shoal("cluster", path)))


@pytest.mark.parametrize("window", [[], ["--window", 200], ["--window", 250], ["--window", 5000]])
def test_every_row_is_printed_once(shoal, write, window):
    rows, bad = [dict(point) for point in POINTS], [0, 1, 200, 201, 598, 599]
    for row in bad:
        rows[row]["x"] = "two"
    result = shoal("cluster", write("a.jsonl", rows), "--fields", "X,y", *window)
    found = labels(result)
    assert [row for row, label in enumerate(found) if not label] == bad
    assert_two_blobs(list(filter(None, found)))
    assert "rows 1, 2, 201, 202, 599 and 1 more: X is not a finite number" in result.said


def test_degrees_meet_at_longitude_180(shoal, write):
    rng = random.Random(0)
    places = [(rng.gauss(10, 1), (rng.gauss(180, 1) + 180) % 360 - 180) for _ in range(800)]
    path = write("a.jsonl", [{"lat": lat, "lon": lon, "a": lat, "b": lon} for lat, lon in places])

    def count(*options):
        return len(set(labels(shoal("cluster", path, *options))) - {"-1"})

    assert count("--fields", "lat,lon") == count("--geo", "a,b") == 1
    assert count("--fields", "lat,lon", "--no-geo") == 2


def test_a_place_off_the_globe_is_a_bad_row(shoal, write):
    features = [{"geometry": {"coordinates": [2.5, lat]}} for lat in (48.1, 48.2, 48.3)]
    assert "as degrees" in shoal("cluster", write("a.geojson", {"features": features})).said
    result = shoal("cluster", write("a.csv", "a,b\n1,2\n95,2\n3,4\n"), "--geo", "a,b")
    assert labels(result) == ["-1", "", "-1"]
    assert "row 2: a is out of range" in result.said


def test_an_open_decimal_mark_is_asked_for(shoal, write):
    path = write("a.csv", "x;y\n" + "1,234;2,500\n" * 20)
    refused = shoal("cluster", path)
    assert (refused.code, refused.out) == (2, "")
    assert "--decimal" in refused.said
    assert len(shoal("cluster", path, "--decimal", ",").rows) == 20


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("x,y\n", [], "no rows"),
        ("name\nAnn\n", [], "name (not numbers)"),
        ("x,y\n1,2\n", ["--fields", "x,z"], "no values for 'z'"),
        ("x,y\n1,2\n", ["--window", "0"], "above 0"),
        ("x,y\n1,2\n", ["--plot", "missing/a.png"], "no folder"),
        ("x,y\n1,2\n", ["--window", "1h"], "Name one with --time"),
        ("x,y\n1,2\n", ["--window", "soon"], "a count of points or a time"),
        ("x,y\n1,2\n", ["--freeze"], "--freeze needs --window"),
        ("x,y\n1,2\n", ["--key", "site"], "no values for 'site'"),
        ("x,y\n1,2\n", ["--detail", "nan"], "`detail` must be"),
    ],
)
def test_bad_usage_exits_2(shoal, write, text, options, cause):
    result = shoal("cluster", write("a.csv", text), *options)
    assert result.code == 2
    assert cause in result.said


def test_plot(shoal, tmp_path):
    assert shoal("cluster", export(tmp_path, "a", POINTS)[0], "--plot", "a.png").code == 0
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_only_what_is_used_is_imported(tmp_path):
    program = "import sys; from shoal.workers.cli import main; main(); print(*sys.modules)"
    command = [sys.executable, "-c", program, "cluster", export(tmp_path, "a", POINTS)[0]]
    loaded = set(subprocess.run(command, capture_output=True, text=True).stdout.split())
    assert "shoal.engine.cds" in loaded
    unused = {"faust", "confluent_kafka", "pyarrow", "lxml", "matplotlib", "shoal.engine.scmr"}
    assert not loaded & unused


def sites(rng):
    """Two sites, of which each has two spots in the first hour and one of those in the second."""
    rows = []
    for n in range(1600):
        hour, spot = n // 800, rng.randrange(2 - n // 800)
        at = f"2026-03-01T{9 + hour:02}:{rng.randrange(60):02}:00Z"
        rows.append(
            {
                "site": rng.choice(("=a", "b")),
                "at": at,
                "x": rng.gauss(30 * spot, 1),
                "y": rng.gauss(0, 1),
            }
        )
    return rng.sample(rows, len(rows))


def test_each_key_is_followed_through_a_window_of_time(shoal, write):
    rows = sites(random.Random(0))
    result = shoal("cluster", write("a.jsonl", rows), "--key", "site", "--window", "1h")
    assert result.out.startswith("row,key,cluster\n") and len(result.rows) == len(rows)
    found = Counter(
        (key, row["x"] > 15, id) for row, (_, key, id) in zip(rows, result.rows, strict=True)
    )
    common = [one for one, count in found.items() if count > 20]
    assert sorted((key, far) for key, far, _ in common) == [
        ("'=a", False),
        ("'=a", True),
        ("b", False),
        ("b", True),
    ]
    assert len({(key, id) for key, _, id in common}) == 4


def test_scores_against_a_frozen_window(shoal, write):
    rng = random.Random(0)
    rows = [{"x": rng.gauss(40 * (n >= 600), 1), "y": rng.gauss(0, 1)} for n in range(1200)]
    path, options = write("a.jsonl", rows), ("--window", 300, "--scores")
    odd = [float(score) > 0.5 for *_, score in shoal("cluster", path, *options, "--freeze").rows]
    assert sum(odd[:600]) < 30 and all(odd[600:])
    assert sum(float(score) > 0.5 for *_, score in shoal("cluster", path, *options).rows) < 60


def test_kinds_of_field_and_a_weight(shoal, write):
    rng = random.Random(0)
    rows = [
        {
            "plan": "ab"[n % 2],
            "v": str([rng.gauss(3 * (at == n % 2), 0.3) for at in range(5)]),
            "n": rng.randint(1, 3),
        }
        for n in range(400)
    ]
    rows[7]["v"], rows[8]["v"], rows[9]["n"] = "[1, 2]", "none", -1
    result = shoal(
        "cluster",
        write("a.jsonl", rows),
        "--fields",
        "plan:category,v:vector",
        "--weight",
        "n",
        "--plot",
        "a.png",
    )
    found = labels(result)
    assert found[7:10] == [""] * 3 and "v must have 5 numbers" in result.said
    assert [len(set(found[first::2]) - {"-1"}) for first in (10, 11)] == [1, 1] and found[
        10
    ] != found[11]


def test_hotspots_are_of_the_place_alone_and_like_keys_are_named(shoal, write, tmp_path):
    rng = random.Random(0)
    rows = [
        {"city": "Oslo", "lat": rng.gauss(59.9, s), "lon": rng.gauss(10.7, s), "fare": rng.random()}
        for s in [0.0003] * 100 + [0.02] * 900
    ]
    rows[-1]["city"] = "OSLO"
    options = "--find", "hotspots", "--key", "city", "--plot", tmp_path / "a.png"
    result = shoal("cluster", write("a.jsonl", rows), *options)
    inside = [cluster != "-1" for *_, cluster in result.rows]
    assert sum(inside[:100]) > 90 and sum(inside[100:]) < 10
    assert "Clustering lat, lon." in result.said and "'OSLO' and 'Oslo' differ" in result.said
