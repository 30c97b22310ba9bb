"""A steady load of points, records, deletes and bad messages, and what must be true after it."""

import json
import random
import threading
import time
from collections import Counter, defaultdict
from contextlib import contextmanager

from shoal.workers.cli.demo import feeds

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
}


class Load:
    def __init__(self, rig, seed):
        self._rig, self._rng = rig, random.Random(seed)
        self._listings = (one for one in feeds.catalogue(seed) if one.source in SOURCES)
        self._points, self._bad, self._live = 0, [], []
        self._sending, self._done = threading.Lock(), threading.Event()
        self._partitions = 3
        rig.create("points", self._partitions, **{"max.message.bytes": "5000000"})
        rig.create("store", 2)
        rig.create("radio", 5)
        rig.pipeline(SOURCES, MODELS)

    def __str__(self):
        return f"{self._points} points, {len(self._live)} records, {len(self._bad)} bad messages"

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
        labelled = [message.key() for message in self._rig.read("counted.labels")]
        assert len(set(labelled)) == len(labelled), COUNTED_TWICE
        return len(labelled)

    def verify_progress(self):
        before = self.counted()
        self._rig.wait(lambda: self.counted() > before)

    def verify(self):
        rig = self._rig
        self._send_points(-self._points % (BUCKET * len(CITIES)))
        rig.send("store", [{"track": {"name": "the end"}}], ["end"])
        rig.wait(lambda: rig.points_seen("counted") >= self._points, every_s=1)
        rig.wait(lambda: rig.points_seen("timed") + self._late() >= self._points, every_s=1)
        rig.wait(self._settled, every_s=1)
        self._verify_points()
        self._verify_entities({f"{one.source}/{one.id}" for one in self._live} | {"store/end"})
        letters = Counter((m.key(), m.value()) for m in rig.read("dead-letters"))
        assert sorted(key.decode() for key, _ in letters.elements() if key) == sorted(self._bad)

    def _settled(self):
        def counts():
            return [len(self._rig.read(t)) for t in ("songs.entities", "counted.labels")]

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

    def _verify_entities(self, live):
        entities, links = self._rig.table("songs.entities"), self._rig.table("songs.links")
        members = [
            (f"{m['source']}/{m['id']}", key) for key, e in entities.items() for m in e["members"]
        ]
        assert sorted(record for record, _ in members) == sorted(live), (
            "a record is not in one entity"
        )
        assert {record: link["entity"] for record, link in links.items()} == dict(members)
        assert len(entities) < len(live), "nothing matched"
        begun, ended = Counter(), Counter()
        for event in self._rig.values("songs.events"):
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
                self._rig.producer.poll(0)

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
