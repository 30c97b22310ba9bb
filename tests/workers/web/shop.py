"""Two workers on one pipeline with every kind of model, and the data that they have read."""

import random

from tests.tools import request

TOKEN = "sesame-0f3a9c"
MARKUP = '<img src=x onerror="window.hacked=1"><script>window.hacked=1</script>'
CITIES = ["lisbon", "oslo", "lima", "são paulo/centro", "turin", MARKUP]
POINTS_A_CITY = 600
AWKWARD_ID = "a/b %2F?é#{1}"
KETTLE = {"title": "Aurelia Glass Kettle 1.7 litre", "brand": "Nordvik", "price": 39.5}
PRODUCTS = 120
SOURCES = {
    "rides": {"to": "places"},
    "ships": {"to": "globe"},
    "store": {"id": "sku", "unique": True, "fields": {"title": "item.name"}, "to": "things"},
    "depot": {"id": "sku", "unique": True, "to": "things"},
    "broken": {"to": "things"},
}
MODELS = {
    "places": {
        "type": "clusters",
        "fields": ["x", "y", "fare"],
        "key": "city",
        "window": {"points": POINTS_A_CITY, "buckets": 2},
        "labels": "all",
    },
    "globe": {
        "type": "clusters",
        "fields": ["lat", "lon"],
        "geo": {"latitude": "lat", "longitude": "lon"},
        "window": {"points": 600, "buckets": 2},
    },
    "things": {
        "type": "entities",
        "fields": {"title": "text", "brand": "text", "price": "number"},
    },
}


def rides(city, centres, count=POINTS_A_CITY):
    rng = random.Random(1)
    return [
        {"city": city, "x": rng.gauss(x, 1), "y": rng.gauss(y, 1), "fare": rng.gauss(50, 1)}
        for x, y in (centres[at % len(centres)] for at in range(count))
    ]


def products():
    rng = random.Random(2)

    def word():
        return "".join(rng.choices("abcdefghiklmnoprstuvw", k=7))

    made = {
        f"p{at}": {"title": f"{word()} {word()}", "brand": word(), "price": rng.randint(5, 900)}
        for at in range(PRODUCTS - 2)
    }
    return made | {AWKWARD_ID: KETTLE, MARKUP: {"title": f"Trojan {MARKUP}", "brand": MARKUP}}


class Shop:
    def __init__(self, rig):
        self.rig = rig
        for source in SOURCES:
            rig.create(source, 4 if source in ("store", "depot") else 1)
        rig.pipeline(SOURCES, MODELS, kafka={"heartbeat.interval.ms": 300}, http_token=TOKEN)
        self.workers = [rig.start(), rig.start()]
        rig.wait(lambda: all(worker.ready and self._shares(worker) for worker in self.workers))
        self._feed()
        rig.wait(self._settled, every_s=0.5)

    def ask(self, path, body=None, worker=0):
        return request(self.workers[worker].url, path, body, TOKEN)

    def both(self, path, body=None):
        """The reply, which is the same from the worker that holds the state and from the other."""
        first, second = (self.ask(f"/api/models/{path}", body, worker) for worker in (0, 1))
        assert (first.status, first.json) == (second.status, second.json)
        return first

    def total(self, metric, **labels):
        return sum(worker.metric(metric, **labels) for worker in self.workers)

    def _shares(self, worker):
        return worker.metric("shoal_owned_partitions") == 2

    def _feed(self):
        rig, rng = self.rig, random.Random(3)
        for city in CITIES:
            rig.send("rides", rides(city, [(0, 0), (40, 20)]))
        rig.send("rides", [{"city": "oslo", "x": "private-value", "y": 1, "fare": 1}])
        around_180 = ((rng.gauss(180, 0.05) + 180) % 360 - 180 for _ in range(600))
        rig.send("ships", [{"lat": rng.gauss(-17, 0.05), "lon": lon} for lon in around_180])
        for sku, product in products().items():
            rest = {name: value for name, value in product.items() if name != "title"}
            listed = {"sku": sku, "item": {"name": product["title"]}, **rest}
            rig.send("store", [listed], [sku], flush=False)
            shouted = {"sku": sku, **product, "title": product["title"].upper()}
            rig.send("depot", [shouted], [sku], flush=False)
        rig.send("broken", [b"not json"] * 200)

    def _settled(self):
        return (
            self.total("shoal_points_total") == POINTS_A_CITY * len(CITIES) + 600
            and self.total("shoal_records") == 2 * PRODUCTS
            and self.total("shoal_entities") == PRODUCTS
            and self.total("shoal_dead_letters_total", source="rides") == 1
            and self.total("shoal_source_paused") == 1
        )
