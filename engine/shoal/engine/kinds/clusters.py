"""Models of `type: clusters`."""

from typing import Any

import msgspec

from shoal.engine.model import Figure, Model, ModelKind, TimeWindow
from shoal.engine.stores import Store
from shoal.schemas.outputs.contracts import CONTRACTS
from shoal.schemas.outputs.topics import Topic
from shoal.schemas.settings.clusters import ClusterSettings


class ClusterKind(ModelKind[ClusterSettings]):
    settings_type = ClusterSettings
    topics = {
        "clusters": Topic(CONTRACTS["clusters"]),
        "events": Topic(CONTRACTS["cluster-events"]),
        "labels": Topic(CONTRACTS["labels"]),
    }
    metrics = CONTRACTS["cluster-metrics"]
    figures = {
        "points": Figure("points_total", "Points counted."),
        "late_points": Figure("late_points_total", "Points whose bucket had closed."),
        "keys": Figure("keys", "Live keys, each with a clustering of its own."),
        "keys_on_disk": Figure("keys_on_disk", "Live keys that `total_memory` has no room for."),
        "clusters": Figure("clusters", "Clusters, over all keys."),
        "cells": Figure("cells", "Non-empty cells, over all keys."),
        "granularity": Figure("granularity", "Cells across a field's spread: the mean over keys."),
        "dsf": Figure("data_skew_factor", "The CDS-Tree's DSF: the mean over keys."),
        "memory_bytes": Figure("cluster_memory_bytes", "Memory that the keys take."),
        "memory_budget_bytes": Figure("cluster_memory_budget_bytes", "`memory`, times the keys."),
    }

    def uses(self, suffix: str) -> bool:
        return suffix != "labels" or self.settings.labels is not None

    @property
    def is_spread(self) -> bool:
        return bool(self.settings.key)

    @property
    def time_window(self) -> TimeWindow | None:
        window = self.settings.window
        if window.duration is None:
            return None
        return TimeWindow(window.duration, window.bucket_ms, window.grace_ms)

    def summary(self) -> dict[str, Any]:
        shown = {name: getattr(self.settings, name) for name in ("key", "find", "labels")}
        geo = msgspec.to_builtins(self.settings.geo)
        return shown | {"fields": self.settings.named("number"), "geo": geo}

    def effect_of_change(self, key: str, before: ClusterSettings) -> str | None:
        if key == "window" and self.settings.window.duration and not before.window.duration:
            return "its counted points have no times, so its clusters end and start anew"
        kept = "it keeps the counts that fit, and its clusters' ids"
        effects = dict.fromkeys(("window", "memory", "threshold", "find", "detail"), kept)
        return (
            effects | {"labels": "it applies to new points", "total_memory": "it applies at once"}
        ).get(key)

    @classmethod
    def rehearse(cls) -> None:
        from shoal.engine.cds.rehearsal import rehearse

        rehearse()

    def open(self, store: Store) -> Model[Any]:
        from shoal.engine.cds.model import ClusterModel

        return ClusterModel(self.settings, store, self.first, self.pipeline.partitions)
