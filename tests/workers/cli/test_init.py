"""`shoal init` on files."""

import json
import random
from datetime import date

import pytest

from shoal.schemas.loading import load_pipeline
from shoal.schemas.messages import PlainMessage
from shoal.workers.cli.init.models import propose_models
from shoal.workers.cli.init.sampling import sample_topic
from tests.engine.scmr.crowds import person
from tests.exports import export
from tests.workers.samples import groups, latest, numbered, people, topic, two_blobs

PEOPLE = people(200)
NAMES = {"name": "c2", "street": "c1", "born": "c4", "balance": "c3"}


@pytest.fixture
def init(shoal, write):
    def init(*arguments):
        result = shoal("init", *arguments)
        assert result.code == 0, result.said
        return load_pipeline(write("p.yaml", result.out))

    return init


def test_mixed_files_give_a_pipeline_that_runs(init, shoal, write, tmp_path):
    other = [{"Ref": n, **{NAMES[k]: v for k, v in row.items()}} for n, row in enumerate(PEOPLE)]
    files = {
        "crm": export(tmp_path, "crm", numbered(PEOPLE[:150]))[0],
        "bank": export(tmp_path, "bank", other[50:], "XML")[0],
        "rides": export(tmp_path, "rides", numbered(two_blobs(300)), "Parquet")[0],
        "taxis": write(
            "taxis.jsonl", [{"pos": {"Y": p["y"], "X": p["x"]}} for p in two_blobs(200)]
        ),
    }
    pipeline = init(*files.values(), "--name", "shop")
    crm, bank, rides, taxis = (pipeline.sources[name] for name in files)
    assert (crm.id, crm.unique, bank.id, bank.unique, bank.fields) == (
        "id",
        True,
        "Ref",
        True,
        NAMES,
    )
    assert (rides.to, taxis.to, taxis.fields) == (
        "clusters",
        "clusters",
        {"x": "pos.X", "y": "pos.Y"},
    )

    shoal("replay", "p.yaml", *(f"{name}={path}" for name, path in files.items()), "--out", "out")
    assert topic("shop.dead-letters") == []
    assert topic("shop.clusters.clusters")[-1]["value"]["points_seen"] == 500
    truth = [(f"crm/r{n + 1}", n) for n in range(150)] + [(f"bank/{n}", n) for n in range(50, 200)]
    links = latest("shop.entities.links")
    assert groups((key, link["entity"]) for key, link in links.items()) == groups(truth)


def test_a_source_with_its_own_duplicates_is_not_unique(init, write):
    pipeline = init(write("a.jsonl", PEOPLE + PEOPLE[:10]), write("b.jsonl", PEOPLE))
    assert [source.unique for source in pipeline.sources.values()] == [False, True]


def test_values_that_merely_differ_are_no_id(init, write):
    rows = [{"gtin": 4_000_000_000_000 + 7 * n, **row} for n, row in enumerate(PEOPLE)]
    assert init(write("a.jsonl", rows)).sources["a"].id is None
    assert init("a.jsonl", "--id", "GTIN").sources["a"].id == "gtin"


def test_unrelated_sources_get_models_of_their_own(init, write):
    pages = [{"url": f"https://site/{n}/page", "ok": n % 2 == 0} for n in range(100)]
    places = [{"lat": p["y"], "lng": p["x"], "depth": 1.5} for p in two_blobs(50)]
    pipeline = init(write("a.jsonl", PEOPLE), write("b.jsonl", pages), write("c.jsonl", places))
    assert [source.to for source in pipeline.sources.values()] == [
        "entities",
        "entities_2",
        "clusters",
    ]
    assert pipeline.models["clusters"].geo.longitude == "lng"


def test_a_local_spelling_is_declared_for_the_topic(init, write):
    source = init(write("a.csv", "Report\n\nx;y\n1,5;2\n2,5;3\n")).sources["a"]
    assert (source.delimiter, source.decimal, source.columns) == (";", ",", ["x", "y"])


def test_names_stay_text(init, shoal, write):
    names = ["${HOME}", "a: b # c", "true", "$price", 'it\'s \u2028 "so"', "名称"]
    rows = [dict(zip(names, [*row.values(), "x", "y"], strict=True)) for row in PEOPLE]
    path = export(write("x", "").parent, "null", rows)[0]
    assert init(path, write("b.jsonl", PEOPLE)).sources["null"].columns[:4] == names[:4]
    assert shoal("check", "p.yaml", f"null={path}", "b=b.jsonl").code == 0


def test_secrets_are_not_written_and_nothing_is_overwritten(shoal, write, tmp_path):
    settings = ["security.protocol=SASL_PLAINTEXT", "sasl.username=u", "sasl.password=hunter2"]
    arguments = [
        write("a.jsonl", PEOPLE),
        *(f"-X{setting}" for setting in settings),
        "-o",
        "p.yaml",
    ]
    assert shoal("init", *arguments).code == 0
    written = (tmp_path / "p.yaml").read_text()
    assert "hunter2" not in written
    assert "${KAFKA_SASL_PASSWORD}" in written
    assert "exists already" in shoal("init", *arguments).said


@pytest.mark.parametrize(
    ("format", "line"),
    [
        ("xml", "<r><x>{}</x><y>2,5</y></r>"),
        ("text", "x={} y=2,5"),
        ("form", "x={}&y=2,5"),
        ("json", '{{"x": "{}", "y": 2.5}}'),
    ],
)
def test_every_text_format_is_sampled_with_its_decimal_mark(shoal, write, format, line):
    lines = [line.format(x) for x in ("1,5", "1.234")]
    messages = [PlainMessage(line.encode()) for line in lines]
    source = sample_topic("t", messages, {}, None, []).source
    assert (source.format, source.decimal) == (format, ",")
    write("p.yaml", shoal("init", write("a.txt", "\n".join(lines))).out)
    assert '{"x":1234.0,"y":2.5}' in shoal("check", "p.yaml", "a=a.txt").out


def test_a_whole_number_coordinate_is_no_id(shoal, write):
    write("a.jsonl", [{"x": row * 37 % 101, "y": row % 7 + 0.5} for row in range(50)])
    assert "fields: [x, y]" in shoal("init", "a.jsonl").out


@pytest.mark.parametrize("has_first_names", [True, False])
def test_a_part_never_takes_the_place_of_the_whole(init, shoal, write, has_first_names):
    parts, wholes = [], []
    for row in PEOPLE:
        first, last = row["name"].split()
        rest = {"street": row["street"], "born": row["born"]}
        parts.append(
            {"last_name": last, **rest} | ({"first_name": first} if has_first_names else {})
        )
        wholes.append(
            {"full_name": f"{last}, {first}", "address": row["street"], "dob": row["born"]}
        )
    init(write("a.jsonl", parts[:150]), write("b.jsonl", wholes[50:]), "--name", "p")
    assert shoal("replay", "p.yaml", "a=a.jsonl", "b=b.jsonl", "--out", "out").code == 0
    records = [entity["record"] for entity in latest("p.entities.entities").values()]
    assert sum({"last_name", "full_name"} <= record.keys() for record in records) >= 100
    for name, rows in (("last_name", parts[:150]), ("full_name", wholes[50:])):
        assert sorted(r[name] for r in records if name in r) == sorted(r[name] for r in rows)


@pytest.mark.parametrize("column", ["birth_date", "geburtstag"])
def test_a_tables_dates_are_dates_and_its_key_and_audit_times_are_left_out(
    init, shoal, write, column
):
    crowd = [person(random.Random(n)) for n in range(200)]
    events = []
    for n, row in enumerate(crowd):
        days = (date.fromisoformat(row["born"]) - date(1970, 1, 1)).days
        after = {name: value for name, value in row.items() if name != "born"}
        after |= {"id": n, column: days, "updated_at": 1_709_287_200_123_456 + n}
        events.append({"op": "c", "before": None, "after": after, "source": {"table": "t"}})
    pipeline = init(write("crm.jsonl", events[:150]), write("web.jsonl", crowd[50:]), "--name", "p")
    fields = pipeline.models["entities"].fields
    assert sorted(fields.values()) == ["address", "date", "email", "person", "phone"]

    assert shoal("replay", "p.yaml", "crm=crm.jsonl", "web=web.jsonl", "--out", "out").code == 0
    (born,) = (name for name, kind in fields.items() if kind == "date")
    merged = [entity["record"][born] for entity in latest("p.entities.entities").values()]
    assert sorted(merged) == sorted(row["born"] for row in crowd)


def test_the_columns_of_a_messages_key_are_left_out():
    events = [{"op": "c", "after": {"nr": n, **row}, "source": {}} for n, row in enumerate(PEOPLE)]
    messages = [
        PlainMessage(json.dumps(event).encode(), json.dumps({"nr": n}).encode())
        for n, event in enumerate(events)
    ]
    (model,) = propose_models([sample_topic("t", messages, {"format": "debezium"}, None, [])])
    assert set(model.members[0].fields) == PEOPLE[0].keys()
