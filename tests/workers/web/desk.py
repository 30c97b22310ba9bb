"""One worker on the demo's customers, for tests that change what the page shows."""

import random
from itertools import islice
from urllib.parse import quote

from deploy.broker import free_port
from shoal.workers.cli.demo.customers import listings
from tests.tools import request

LISTINGS = 600
_GEO = {"fields": ["lat", "lon"], "geo": {"latitude": "lat", "longitude": "lon"}}
SOURCES = {
    "shop": {"id": "id", "to": "customers"},
    "helpdesk": {"format": "xml", "id": "id", "to": "customers"},
    "orders": {"records": "lines", "id": "sku", "to": "shapes"},
    "framed": {"format": "avro", "to": "customers"},
    "misspelt": {"to": "customers"},
    "plane": {"to": "shapes"},
    "globe": {"to": "cities"},
    "pickups": {"to": "crowds"},
    "calls": {"to": "timings"},
    "blinks": {"to": "brief"},
}
MODELS = {
    "customers": {"type": "entities"},
    "shapes": {"fields": ["x", "y"], "key": "site", "labels": "outliers"},
    "timings": {"fields": {"x": "number", "status": "category"}},
    "cities": _GEO,
    "crowds": _GEO | {"find": "hotspots"},
    "brief": {
        "fields": ["x"],
        "key": "site",
        "window": {"points": 200, "buckets": 1, "idle": "2s"},
    },
}
WINDOW = 3600


class Desk:
    def __init__(self, rig):
        self.rig = rig
        for source in SOURCES.keys() - {"misspelt"}:
            rig.create(source, **{"max.message.bytes": "5000000"})
        usual = {"type": "clusters", "window": {"points": WINDOW, "buckets": 1}}
        models = {
            name: model if "type" in model else usual | model for name, model in MODELS.items()
        }
        registry = {"url": f"http://127.0.0.1:{free_port()}"}
        rig.pipeline(SOURCES, models, kafka={}, schema_registry=registry)
        made = (one for one in listings(random.Random(0)) if one[0] in SOURCES)
        for topic, value, key in islice(made, LISTINGS):
            rig.send(topic, [value], [key], flush=False)
        worker = rig.start()
        rig.wait(lambda: worker.ready and worker.metric("shoal_records") == LISTINGS)
        self.url = worker.url

    def ask(self, path):
        return request(self.url, f"/api/models/{path}")

    def entity_of(self, id):
        found = self.ask(f"customers/records/shop/{quote(id, safe='')}")
        return found.json if found.status == 200 else None

    def add(self, records, size=None):
        """Waits until they are there, and in an entity of this `size`."""
        self.rig.send("shop", [{"id": id, **fields} for id, fields in records.items()], [*records])
        last = [*records][-1]
        return self.rig.wait(
            lambda: (e := self.entity_of(last)) and size in (None, e["size"]) and e
        )
