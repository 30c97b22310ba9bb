"""Changing, renaming and filling the models of a live pipeline, on a real broker."""

import json
import signal
from collections import Counter

from tests.engine.scmr.crowds import crowd, person
from tests.tools import request
from tests.workers.test_lifecycle import ONE, run_until
from tests.workers.test_pipeline import POINTS, points

FIELDS = {"name": "person", "born": "date", "address": "address", "phone": "phone"}
PEOPLE = {"type": "entities", "fields": FIELDS}


def send_people(rig, records, first=0):
    rig.send("in", records, [str(n) for n in range(first, first + len(records))])


def homes(rig, model="m"):
    return {name: link["entity"] for name, link in rig.table(f"{model}.links").items()}


def is_settled(worker, records):
    figures = (worker.metric(f"shoal_{name}") for name in ("records", "undecided_records"))
    return worker.ready and list(figures) == [records, 0]


def ruling(type, left, right):
    sides = {"left": {"source": "in", "id": left}, "right": {"source": "in", "id": right}}
    return {"type": type, **sides}


def decide(rig, model, *rulings):
    for one in rulings:
        rig.producer.produce(f"{rig.name}.{model}.decisions", json.dumps(one))
    rig.producer.flush()


def test_new_fields_rebuild_a_live_model_through_a_kill(rig):
    records = crowd(person, 0.3, 21_000)[:21_000]
    rig.create("in", 2)
    send_people(rig, records[:20_000])
    rig.pipeline(ONE, {"m": PEOPLE})
    worker = rig.start()
    rig.wait(lambda: is_settled(worker, 20_000))
    decide(rig, "m", ruling("must-link", "0", "1"))
    before = rig.wait(lambda: (found := homes(rig))["in/0"] == found["in/1"] and found)
    assert worker.end() == 0

    fields = {"name": "name", "born": "date", "address": "address", "email": "email"}
    rig.pipeline(ONE, {"m": PEOPLE | {"fields": fields}})
    assert "it rebuilds its entities" in rig.shoal("check", "--connect", "--sample", "1").stdout
    published, worker = len(rig.read("m.links")), rig.start()
    rig.wait(lambda: worker.ready)
    send_people(rig, records[20_000:20_500], 20_000)

    def left():
        return worker.metric("shoal_undecided_records")

    rig.wait(lambda: left() >= 20_000, every_s=0.05)
    rig.wait(lambda: left() < 20_000, every_s=0.05)
    worker.end(signal.SIGKILL)
    assert [m for m in rig.values("metrics") if m["model"] == "m"][-1]["undecided"] > 0
    send_people(rig, records[20_500:], 20_500)
    worker = rig.start()
    rig.wait(lambda: is_settled(worker, 21_000))
    assert worker.end() == 0

    after, entities = homes(rig), rig.table("m.entities")
    members = Counter((f"in/{m['id']}", id) for id, e in entities.items() for m in e["members"])
    assert members == Counter(after.items()) and len(after) == 21_000
    assert sum(after[name] == id for name, id in before.items()) >= 0.95 * len(before)
    assert after["in/0"] == after["in/1"]
    assert not any("phone" in entity["record"] for entity in entities.values())
    assert len(rig.read("m.links")) - published < 1000 + 0.2 * len(before)


def test_a_renamed_model_keeps_its_entities_and_decisions_and_a_reset_no_id(rig):
    rig.create("in")
    send_people(rig, crowd(person, 0.3, 300)[:300])
    rig.pipeline(ONE, {"m": PEOPLE})
    worker = rig.start()
    rig.wait(lambda: len(homes(rig)) == 300)
    chain = [ruling("must-link", "0", "1"), ruling("must-link", "1", "2")]
    decide(rig, "m", *chain, ruling("cannot-link", "0", "2"))
    (letter,) = rig.wait(lambda: rig.read("dead-letters"))
    assert dict(letter.headers())["__connect.errors.offset"] == b"2"
    assert worker.end() == 0
    before = homes(rig)

    rig.pipeline(ONE, {"m": PEOPLE | {"was": "n"}})
    assert "no such model has run" in rig.shoal("check", "--connect").stderr
    rig.pipeline({"in": {"to": "people"}}, {"people": PEOPLE})
    assert "renamed from m" in rig.shoal("check", "--connect").stdout
    assert "run it first" in rig.shoal("reset", "--model", "m", "--yes").stderr
    run_until(rig, lambda: homes(rig, "people") == before)
    assert rig.table("people.entities").keys() == set(before.values())
    assert rig.shoal("reset", "--model", "m", "--yes").returncode == 0
    rig.wait(lambda: f"{rig.name}.m.links" not in rig.topics())

    assert rig.shoal("reset", "--yes").returncode == 0
    rig.wait(lambda: f"{rig.name}.people.links" not in rig.topics())
    run_until(
        rig, lambda: len(found := homes(rig, "people")) == 300 and found["in/0"] == found["in/2"]
    )
    assert set(homes(rig, "people").values()).isdisjoint(before.values())


def test_a_new_model_is_filled_once_and_in_order_through_a_kill(rig):
    rig.create("in", 2)
    model, count = POINTS | {"window": {"points": 10_000}, "labels": "all"}, 60_000
    rig.send("in", points(count), [str(n) for n in range(count)])
    rig.pipeline(ONE, {"m": model})
    run_until(rig, lambda: rig.points_seen("m") == count)
    rig.pipeline({"in": {"to": ["m", "n"]}}, {"m": model, "n": model | {"fill": True}})
    assert f"fills from the start of {rig.topic('in')}" in rig.shoal("check", "--connect").stdout
    rig.send("in", [*points(1000), {"x": "bad"}], [str(count + n) for n in range(1001)])
    worker = rig.start()
    rig.wait(lambda: rig.points_seen("n"), every_s=0.01)
    worker.end(signal.SIGKILL)
    rig.send("in", points(1000), [str(count + 1001 + n) for n in range(1000)])
    run_until(rig, lambda: rig.points_seen("m") == rig.points_seen("n") == count + 2000)
    labelled = {name: Counter(m.key() for m in rig.read(f"{name}.labels")) for name in "mn"}
    assert labelled["m"] == labelled["n"] and set(labelled["n"].values()) == {1}
    assert len(rig.read("dead-letters")) == 1


def test_fill_gives_stored_records_a_new_field(rig):
    records = crowd(person, 0, 200)
    rig.create("in")
    send_people(rig, [records[5], *records[1:]])
    send_people(rig, [records[0], None])
    rig.pipeline(ONE, {"m": PEOPLE})
    run_until(rig, lambda: len(rig.table("m.entities")) == 199)
    before = homes(rig)
    rig.pipeline(ONE, {"m": PEOPLE | {"fields": FIELDS | {"email": "email"}, "fill": True}})
    emails = {one["email"] for one in (records[0], *records[2:])}
    run_until(
        rig, lambda: {e["record"].get("email") for e in rig.table("m.entities").values()} == emails
    )
    assert homes(rig) == before


def test_check_says_what_run_will_do_with_a_new_window(rig):
    rig.create("in")
    rig.send("in", points(3))
    rig.pipeline(ONE, {"m": POINTS | {"window": {"duration": "6h"}}})
    worker = rig.start()
    rig.wait(lambda: worker.ready and worker.metric("shoal_points_total") == 3)
    assert worker.end() == 0
    rig.pipeline(ONE, {"m": POINTS | {"window": {"duration": "3h"}, "memory": "1MB"}})
    ledger, said = len(rig.read("ledger")), rig.shoal("check", "--connect")
    assert (said.returncode, len(rig.read("ledger"))) == (0, ledger)
    assert "window: 6h to 3h; it keeps" in said.stdout and "memory: 64MB to 1MB" in said.stdout
    rig.pipeline(ONE, {"m": POINTS | {"window": {"points": 10}}})
    rig.send("in", points(2))
    worker = run_until(rig, lambda: rig.points_seen("m") == 5)
    assert "window: 6h to {points: 10}" in worker.log


def test_decisions_over_http(rig):
    rig.create("in", 2)
    send_people(rig, crowd(person, 0.3, 300)[:300])
    rig.pipeline(ONE, {"m": PEOPLE}, http_token="sesame")
    workers = rig.start(), rig.start()
    rig.wait(
        lambda: (
            len(homes(rig)) == 300 and all(w.metric("shoal_owned_partitions") == 2 for w in workers)
        )
    )

    def ask(path, body=None, worker=0, token="sesame", **headers):
        headers = {"Content-Type": "application/json"} | headers
        return request(workers[worker].url, f"/api/models/m/{path}", body, token, **headers)

    def pairs(worker):
        return [
            (one["left"]["id"], one["right"]["id"])
            for one in ask("review?limit=4", None, worker).json
        ]

    for worker in (0, 1):
        asked = pairs(worker)
        rulings = [ruling("cannot-link", *pair) for pair in asked]
        assert ask("decisions", rulings, worker).json == {"decisions": 4, "applied": True}
        assert {frozenset(pair) for pair in asked}.isdisjoint(map(frozenset, pairs(1 - worker)))

    before, joining = homes(rig), ruling("must-link", "0", "1")
    for status, body, options in [
        (401, joining, {"token": None}),
        (403, joining, {"Origin": "https://other.example"}),
        (403, joining, {"Sec-Fetch-Site": "same-site"}),
        (415, joining, {"Content-Type": "text/plain"}),
        (400, b"{", {}),
        (400, [], {}),
        (400, [joining, {"type": "maybe"}], {}),
        (400, ruling("forget", "0", "0"), {}),
        (400, joining | {"left": {"source": "inn", "id": "0"}}, {}),
    ]:
        assert ask("decisions", body, **options).status == status
    assert len(rig.read("m.decisions")) == 8
    lines = "\n".join(map(json.dumps, [joining, ruling("must-link", "1", "2")])).encode()
    assert ask("decisions", lines, Origin=workers[0].url).status == 200
    assert ask("decisions", ruling("cannot-link", "0", "2")).status == 409
    successors = {ask(f"entities/{before[f'in/{n}']}").json["id"] for n in range(3)}
    assert successors == {homes(rig)["in/0"]}
