"""A steady load of points, changing records and bad messages, and what must be true after it."""

import json
import random
import threading
import time
from collections import Counter, defaultdict
from contextlib import contextmanager

from shoal.workers.cli.demo import feeds
from tests.catalogue import catalogue
from tests.engine.scmr.crowds import person

COUNTED_TWICE = "two labels name one point, so it was counted twice"
BUCKET = 100
CITIES = ("a", "b", "c", "d", "e")
SOURCES = {
    "points": {"to": ["counted", "timed"]},
    "store": {
        "unique": True,
        "fields": {"title": "track.name", "artist": "track.by"},
        "to": "songs",
    },
    "radio": {"format": "csv", "columns": ["id", "title", "artist", "length"], "to": "songs"},
    "crm": {"id": "id", "to": "people"},
}
MODELS = {
    "counted": {
        "type": "clusters",
        "fields": ["x", "y"],
        "key": "city",
        "window": {"points": 10 * BUCKET},
        "labels": "all",
    },
    "timed": {"type": "clusters", "fields": ["x", "y"], "window": {"duration": "5s", "buckets": 5}},
    "songs": {"type": "entities", "fields": {"title": "text", "artist": "text"}},
    "people": {"type": "entities", "scope": "city", "window": {"records": 500}},
}


class Load:
    def __init__(self, rig, seed):
        self._rig, self._rng = rig, random.Random(seed)
        self._listings = (one for one in catalogue(seed) if one.source in SOURCES)
        self._points, self._bad, self._live = 0, [], []
        self._people, self._moves, self._musts = {}, 0, []
        self._labelled, self._read_to = set(), {}
        self._sending, self._done = threading.Lock(), threading.Event()
        self._partitions = 3
        rig.create("points", self._partitions, **{"max.message.bytes": "5000000"})
        rig.create("store", 2)
        rig.create("radio", 5)
        rig.create("crm", 3)
        rig.pipeline(SOURCES, MODELS, standbys=1)

    def __str__(self):
        return (
            f"{self._points} points, {len(self._live) + len(self._people)} records, "
            f"{self._moves} changes of scope and {len(self._bad)} bad messages"
        )

    def __enter__(self):
        self._thread = threading.Thread(target=self._feed)
        self._thread.start()

    def __exit__(self, *_):
        self._done.set()
        self._thread.join()

    @contextmanager
    def paused(self):
        with self._sending:
            yield

    def send_oversized(self):
        with self._sending:
            self._send_bad(b" " * 3_000_000)

    def grow_points(self):
        self._partitions += 1
        self._rig.grow("points", self._partitions)

    def counted(self):
        """How many points have been counted, none of them twice."""
        for label in self._rig.read("counted.labels", starts=self._read_to):
            assert label.key() not in self._labelled, COUNTED_TWICE
            self._labelled.add(label.key())
            self._read_to[label.partition()] = label.offset() + 1
        return len(self._labelled)

    def verify_progress(self):
        before = self.counted()
        self._rig.wait(lambda: self.counted() > before)

    def verify(self):
        rig = self._rig
        self._send_points(-self._points % (BUCKET * len(CITIES)))
        rig.send("store", [{"track": {"name": "the end"}}], ["end"])
        rig.wait(lambda: self.counted() >= self._points, every_s=1)
        rig.wait(lambda: rig.points_seen("counted") >= self._points, every_s=1)
        rig.wait(lambda: rig.points_seen("timed") + self._late() >= self._points, every_s=1)
        rig.wait(self._settled, every_s=1)
        self._verify_points()
        songs = {f"{one.source}/{one.id}" for one in self._live} | {"store/end"}
        self._verify_entities("songs", songs)
        self._verify_entities("people", {f"crm/{id}" for id in self._people})
        self._verify_scopes()
        letters = Counter((m.key(), m.value()) for m in rig.read("dead-letters"))
        assert sorted(key.decode() for key, _ in letters.elements() if key) == sorted(self._bad)

    def _settled(self):
        def counts():
            entities = (self._rig.read(f"{model}.entities") for model in ("songs", "people"))
            return [*map(len, entities), self.counted()]

        before = counts()
        time.sleep(3)  # long enough for an idle entity model to place its records again
        return counts() == before

    def _late(self):
        headers = (dict(message.headers()) for message in self._rig.read("dead-letters"))
        late = [h for h in headers if h["__connect.errors.exception.class.name"] == b"late"]
        places = {(h["__connect.errors.partition"], h["__connect.errors.offset"]) for h in late}
        assert len(places) == len(late), "a late point is a dead letter twice"
        return len(late)

    def _verify_points(self):
        rig, seen = self._rig, defaultdict(list)
        labelled = sorted(int(message.key()) for message in rig.read("counted.labels"))
        assert labelled == list(range(self._points)), "a point was lost or counted twice"
        for snapshot in rig.values("counted.clusters"):
            seen[snapshot["key"]].append(snapshot["points_seen"])
        each = list(range(BUCKET, self._points // len(CITIES) + 1, BUCKET))
        assert seen == dict.fromkeys(CITIES, each), "a snapshot is missing or repeated"
        ends = [snapshot["window"]["end"] for snapshot in rig.values("timed.clusters")]
        assert ends == sorted(set(ends)), "a time window was published twice"
        assert rig.points_seen("timed") + self._late() == self._points
        for model in ("counted", "timed"):
            events = [message.value() for message in rig.read(f"{model}.events")]
            assert len(set(events)) == len(events) > 0, "an event is repeated"

    def _verify_scopes(self):
        links, bound = self._rig.table("people.links"), {id for ids in self._musts for id in ids}
        for ids in self._musts:
            found = {links[f"crm/{id}"]["entity"] for id in ids if id in self._people}
            assert len(found) < 2, "a must-link does not hold"
        for entity in self._rig.table("people.entities").values():
            if bound.isdisjoint(ids := [member["id"] for member in entity["members"]]):
                cities = {self._people[id]["city"] for id in ids}
                assert cities == {entity["record"]["city"]}, "a record is in an earlier scope"

    def _verify_entities(self, model, live):
        entities, links = self._rig.table(f"{model}.entities"), self._rig.table(f"{model}.links")
        members = [
            (f"{m['source']}/{m['id']}", key) for key, e in entities.items() for m in e["members"]
        ]
        assert sorted(record for record, _ in members) == sorted(live), (
            "a record is not in one entity"
        )
        assert {record: link["entity"] for record, link in links.items()} == dict(members)
        assert len(entities) < len(live), "nothing matched"
        begun, ended = Counter(), Counter()
        for event in self._rig.values(f"{model}.events"):
            if event["type"] in ("born", "split"):
                begun.update([event["entity"]] if event["type"] == "born" else event["others"])
            elif event["type"] in ("ended", "merged"):
                ended.update([event["entity"]] if event["type"] == "ended" else event["others"])
        assert max((begun | ended).values()) == 1, "an event is repeated"
        assert begun.keys() - ended.keys() == entities.keys(), "events and entities disagree"

    def _feed(self):
        while not self._done.wait(0.05):
            with self._sending:
                self._send_points(30)
                listing = next(self._listings)
                self._live.append(listing)
                self._rig.send(listing.source, [listing.value], [listing.id], flush=False)
                if self._rng.random() < 0.1:
                    gone = self._live.pop(self._rng.randrange(len(self._live)))
                    self._rig.send(gone.source, [None], [gone.id], flush=False)
                    self._send_bad(b'{"x": ')
                self._change_a_person()
                self._rig.producer.poll(0)

    def _change_a_person(self):
        """Most changes are to the latest few, so that they overtake each other."""
        rng, people = self._rng, self._people
        ids, chance = list(people)[-rng.choice((5, 5, 10**6)) :], rng.random()
        if len(ids) < 2 or chance < 0.5:
            id, twin = f"{self._points}", people[rng.choice(ids)] if ids and chance < 0.2 else None
            people[id] = (twin or person(rng) | {"city": rng.choice(CITIES)}) | {"id": id}
        elif chance < 0.51:
            self._musts.append(pair := rng.sample(ids, 2))
            left, right = ({"source": "crm", "id": id} for id in pair)
            decision = json.dumps({"type": "must-link", "left": left, "right": right})
            self._rig.producer.produce(f"{self._rig.name}.people.decisions", decision, partition=0)
            return
        elif chance < 0.65:
            del people[id := rng.choice(ids)]
        else:
            id, self._moves = rng.choice(ids), self._moves + 1
            others = [city for city in CITIES if city != people[id]["city"]]
            people[id] = people[id] | {"city": rng.choice(others)}
        self._rig.send("crm", [people.get(id)], [f"key {id}"], flush=False)

    def _send_points(self, count):
        numbers = range(self._points, self._points + count)
        self._points += count
        points = [
            json.loads(feeds.ride(self._rng, n / 600)) | {"city": CITIES[n % 5]} for n in numbers
        ]
        self._rig.send("points", points, [str(n) for n in numbers], flush=False)

    def _send_bad(self, value):
        self._bad.append(f"bad-{len(self._bad)}")
        self._rig.send("points", [value], self._bad[-1:], flush=False)
