"""Takes made-up points along every path of a model, so that all its kernels are compiled."""

from typing import Any

import msgspec
import numpy as np

from shoal.engine.cds.model import ClusterModel
from shoal.engine.cds.python_points import values_from
from shoal.engine.stores import MemoryStore
from shoal.schemas.rows import Points
from shoal.schemas.settings.base import Size
from shoal.schemas.settings.clusters import ClusterSettings, ClusterWindow, Geo

_POINTS = 300
_WIDE = list("abcdefghijkl")
_MODELS: list[dict[str, Any]] = [
    {"fields": ["a"]},
    {"fields": ["a", "b"], "geo": Geo(latitude="a", longitude="b"), "find": "hotspots"},
    {"fields": {"a": "number", "b": "category"}, "weight": "c"},
    {"fields": {"a": "vector"}},
    {"fields": _WIDE},
    {"fields": _WIDE, "memory": Size(32_000)},
    {"fields": ["a", "b"], "cell_size": 0.5, "threshold": 0.005},
]


def rehearse() -> None:
    rng = np.random.default_rng(0)
    for options in _MODELS:
        settings = ClusterSettings(window=ClusterWindow(points=_POINTS, buckets=2), **options)
        settings, store = msgspec.structs.replace(settings, labels="all"), MemoryStore()
        width = 3 if "vector" in str(options) else len(settings.fields) + bool(settings.weight)
        for place in (10, 50):  # the first clusters end, and others are born
            table = rng.normal(place + 9 * rng.integers(2, size=(_POINTS, 1)), 1, (_POINTS, width))
            names: dict[int, str] = {}
            values = values_from(settings, table.round(1), names)
            model = ClusterModel(settings, store)
            model.process(Points(values, np.arange(_POINTS), names=names, source=""), 0)
            model.predict("", values[0].tolist())
            model.metrics()
            model.flush()
