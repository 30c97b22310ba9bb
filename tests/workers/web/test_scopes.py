"""A model with a scope answers through any worker as one model."""

import json
import urllib.error
import urllib.request
from urllib.parse import quote

import pytest

from tests.rig import Rig
from tests.workers.test_spreading import ADA, LANDS, people

ROWS = people(96)


class Lands:
    def __init__(self, rig):
        self.rig = rig
        rig.create("in", 4)
        self.send(*ROWS)
        rig.pipeline({"in": {"to": "m"}}, {"m": {"type": "entities"}})
        first = rig.start()
        rig.wait(lambda: len(self.links) == len(ROWS))
        self.merged_away = self.merge_one(first)
        self.links_before = self.links
        assert first.end() == 0
        rig.pipeline({"in": {"to": "m"}}, {"m": {"type": "entities", "scope": "land"}})
        self.workers = [rig.start(), rig.start()]
        rig.wait(
            lambda: all(w.ready and w.metric("shoal_owned_partitions") == 2 for w in self.workers)
        )
        rig.wait(lambda: self.counts("records") == [48] * 4 and not any(self.counts("undecided")))
        self.links_after = self.links

    def merge_one(self, worker):
        """Returns an id that has merged into that of `in/1a`."""
        decide(worker, "cannot-link", "1a", "1b")
        ids = {self.links["in/1a"], self.links["in/1b"]}
        decide(worker, "must-link", "1a", "1b")
        return (ids - {self.links["in/1a"]}).pop()

    def send(self, *rows):
        self.rig.send("in", [row for _, row in rows], [id for id, _ in rows])

    @property
    def links(self):
        return {name: link["entity"] for name, link in self.rig.table("m.links").items()}

    def counts(self, figure):
        return [part[figure] for part in self.workers[0].status["models"]["m"]["metrics"].values()]

    def get(self, path, body=None):
        """The same through both workers."""
        first, second = (ask(worker, path, body) for worker in self.workers)
        assert first == second
        return first


def ask(worker, path, body=None):
    data, headers = body and json.dumps(body).encode(), {"Content-Type": "application/json"}
    try:
        request = urllib.request.Request(f"{worker.url}/api/models/m/{path}", data, headers)
        with urllib.request.urlopen(request) as reply:
            return json.load(reply)
    except urllib.error.HTTPError as error:
        with error:
            return error.code


def decide(worker, type, left, right):
    left, right = ({"source": "in", "id": id} for id in (left, right))
    decision = {"type": type, "left": left, "right": right}
    assert any(ask(worker, "decisions", decision)["applied"] for _ in range(10))  # each waits 5 s


@pytest.fixture(scope="module")
def lands(broker, tmp_path_factory):
    with Rig(broker, tmp_path_factory.mktemp("lands")) as rig:
        yield Lands(rig)


def test_a_model_that_gains_a_scope_spreads_with_its_ids(lands):
    assert lands.links_after == lands.links_before


def test_records_and_entities_are_found_on_every_partition(lands):
    for n in range(2, 6):
        entity = lands.get(f"records/in/{n}a")
        assert [record["id"] for record in entity["records"]].count(f"{n}b") == 1
        assert lands.get(f"entities/{entity['id']}") == entity
    assert lands.get("records/in/nobody") == lands.get("entities/e99999") == 404


def test_an_id_that_merged_away_before_the_move_leads_to_its_successor(lands):
    assert lands.get(f"entities/{lands.merged_away}")["id"] == lands.links["in/1a"]
    assert lands.get(f"entities?q={lands.merged_away}")[0]["id"] == lands.links["in/1a"]


@pytest.mark.parametrize("text", ["", "land"])
def test_pages_of_a_search_hold_every_entity_once(lands, text):
    pages = [lands.get(f"entities?q={text}&limit=35&offset={first}") for first in (0, 35, 70)]
    found = [entity for page in pages for entity in page]
    assert sorted(entity["id"] for entity in found) == sorted(set(lands.links.values()))
    densities = [entity["density"] for entity in found if entity["size"] > 1]
    assert text or densities == sorted(densities, reverse=True)


def test_a_search_by_name_finds_that_alone(lands):
    assert [e["id"] for e in lands.get(f"entities?q={quote('in/7a')}")] == [lands.links["in/7a"]]


def test_a_record_matches_only_in_its_scope(lands):
    row = dict(ROWS)["8a"]
    assert lands.get("matches", row)[0]["entity"]["id"] == lands.links["in/8a"]
    assert not any(match["matches"] for match in lands.get("matches", row | {"land": LANDS[9]}))


def test_records_of_two_partitions_are_explained(lands):
    for other in range(3, 7):
        found = lands.get(f"explain?left=in/2a&right=in/{other}a")
        assert not found["matched"] and "scope" in found["reason"] and found["fields"]
    assert lands.get("explain?left=in/2a&right=in/2b")["matched"]
    assert lands.get("explain?left=in/2a&right=in/nobody") == 404


def test_review_asks_about_every_partition(lands):
    questions = ask(lands.workers[0], "review?limit=8")
    assert len({question["left"]["fields"]["land"] for question in questions}) >= 4


def test_a_decision_is_applied_wherever_its_records_are(lands):
    for n, worker in enumerate(lands.workers * 2, 21):
        decide(worker, "must-link", "20a", f"{n}a")
        assert ask(worker, f"records/in/{n}a")["id"] == ask(worker, "records/in/20a")["id"]
        decide(worker, "forget", "20a", f"{n}a")
        assert ask(worker, f"records/in/{n}a")["id"] != ask(worker, "records/in/20a")["id"]


def test_a_record_is_found_throughout_its_changes_of_scope(lands):
    lands.send(("mover", ADA | {"land": LANDS[0]}))
    lands.rig.wait(lambda: "in/mover" in lands.links)
    for land in LANDS[1:5]:
        lands.send(("mover", ADA | {"land": land}))
        lands.rig.wait(
            lambda land=land: ask(lands.workers[0], "records/in/mover")["record"]["land"] == land,
            every_s=0,
        )
    lands.send(("mover", None))
    lands.rig.wait(lambda: "in/mover" not in lands.links)
