"""The catalogue of Prometheus metrics. Labels hold only names from the pipeline file, partition
numbers and words from fixed lists, never anything from a message."""

import platform
from collections.abc import Callable, Iterable, Iterator
from importlib.metadata import version
from typing import NamedTuple, get_args

import msgspec
from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from shoal.schemas.outputs.clusters import ClusterMetrics
from shoal.schemas.outputs.entities import EntityMetrics
from shoal.schemas.rows import Reason
from shoal.schemas.settings.pipeline import Pipeline


class MetricEntry(NamedTuple):
    name: str
    type: str
    labels: tuple[str, ...]
    meaning: str


class Report(msgspec.Struct):
    """A model's latest figures on one shuffle partition."""

    model: str
    partition: int
    figures: msgspec.Struct


VERSION = version("shoal")
CATALOGUE: list[MetricEntry] = []
REGISTRY = CollectorRegistry()
_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 3600)
disable_created_metrics()  # type: ignore[no-untyped-call]
ProcessCollector(registry=REGISTRY)


def _listed(name: str, type: str, meaning: str, labels: tuple[str, ...]) -> MetricEntry:
    CATALOGUE.append(MetricEntry(f"shoal_{name}", type, labels, meaning))
    return CATALOGUE[-1]


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    entry = _listed(f"{name}_total", "counter", meaning, labels)
    return Counter(entry.name, meaning, labels, registry=REGISTRY)


def _gauge(name: str, meaning: str, *labels: str) -> Gauge:
    return Gauge(_listed(name, "gauge", meaning, labels).name, meaning, labels, registry=REGISTRY)


def _seconds(name: str, meaning: str, *labels: str) -> Histogram:
    entry = _listed(f"{name}_seconds", "histogram", meaning, labels)
    return Histogram(entry.name, meaning, labels, registry=REGISTRY, buckets=_SECONDS)


def _figure(name: str, meaning: str) -> MetricEntry:
    type = "counter" if name.endswith("_total") else "gauge"
    return _listed(name, type, meaning, ("model", "partition"))


BUILD = _gauge("build_info", "Always 1.", "version", "python", "pipeline")
READY = _gauge("ready", "1 while the worker is in its group, with its state restored.")
MESSAGES = _counter("source_messages", "Messages read and committed.", "source")
SOURCE_LAG = _gauge("source_lag_offsets", "Offsets left in this worker's partitions.", "source")
SOURCE_PAUSED = _gauge("source_paused", "1 while a source is held, by cause.", "source", "cause")
FIELD_CHANGES = _counter("source_field_changes", "New or retyped fields seen.", "source")
DEAD_LETTERS = _counter("dead_letters", "Dead letters committed.", "source", "reason")
SHUFFLE_LAG = _gauge("shuffle_lag_offsets", "Packed batches that wait for this worker's models.")
END_TO_END = _seconds("end_to_end", "From a message's timestamp to its model's commit.", "model")
COMMIT = _seconds("commit", "Time to publish and commit one transaction.")
COMMIT_FAILURES = _counter("commit_failures", "Transactions fenced or lost, and redone.")
KAFKA_ERRORS = _counter("kafka_errors", "Connections and requests to Kafka that failed.")
RECOVERY = _seconds("recovery", "Time to restore state and open its models.")
RECOVERED = _counter("recovered_partitions", "Shuffle partitions whose state was loaded.")
REBALANCES = _counter("rebalances", "Assignments received from the group.")
PARTITIONS = _gauge("owned_partitions", "Shuffle partitions that this worker holds.")

_FIGURES: dict[type, dict[str, MetricEntry]] = {
    ClusterMetrics: {
        "points": _figure("points_total", "Points counted."),
        "late_points": _figure("late_points_total", "Points whose bucket had closed."),
        "keys": _figure("keys", "Live keys, each with a clustering of its own."),
        "clusters": _figure("clusters", "Clusters, over all keys."),
        "cells": _figure("cells", "Non-empty cells, over all keys."),
        "granularity": _figure("granularity", "Cells across a field's spread: the mean over keys."),
        "dsf": _figure("data_skew_factor", "The CDS-Tree's DSF: the mean over keys."),
        "memory_bytes": _figure("cluster_memory_bytes", "Memory that the keys take."),
        "memory_budget_bytes": _figure("cluster_memory_budget_bytes", "`memory`, times the keys."),
    },
    EntityMetrics: {
        "records": _figure("records", "Records held, in memory and on disk."),
        "records_in_memory": _figure("records_in_memory", "Records that have not solidified."),
        "undecided": _figure("undecided_records", "Records that wait to be decided again."),
        "entities": _figure("entities", "Entities."),
        "merges": _figure("entity_merges_total", "Merges of entities."),
        "splits": _figure("entity_splits_total", "Splits of entities."),
        "purity": _figure("purity_ratio", "The mean density of entities with several records."),
        "largest_entity": _figure("largest_entity_records", "Records in the largest entity."),
        "capped_blocks": _figure("capped_blocks_total", "Blocks too large to compare in full."),
        "state_bytes": _figure("entity_memory_bytes", "Memory that the model's arrays take."),
    },
}


class ModelFigures(Collector):
    """Reads the models' reports at each scrape, so that series leave with their partition."""

    def __init__(self, reports: Callable[[], Iterable[Report]]) -> None:
        self._reports = reports

    def collect(self) -> Iterator[Metric]:
        reports = list(self._reports())
        for kind, entries in _FIGURES.items():
            for attribute, entry in entries.items():
                make = CounterMetricFamily if entry.type == "counter" else GaugeMetricFamily
                family = make(entry.name, entry.meaning, labels=entry.labels)
                for report in reports:
                    if isinstance(report.figures, kind):
                        labels = [report.model, str(report.partition)]
                        family.add_metric(labels, getattr(report.figures, attribute))
                yield family


def start_at_zero(pipeline: Pipeline) -> None:
    """Prometheus sees no increase in a counter that first appears above zero."""
    BUILD.labels(VERSION, platform.python_version(), pipeline.name).set(1)
    for source in pipeline.inputs:
        MESSAGES.labels(source)
        FIELD_CHANGES.labels(source)
        for reason in get_args(Reason):
            DEAD_LETTERS.labels(source, reason)
    for model in pipeline.models:
        END_TO_END.labels(model)


def by_source(metric: Counter | Gauge) -> dict[str, int]:
    """A metric's value for each source, summed over its other labels."""
    sums: dict[str, int] = {}
    for family in metric.collect():
        for sample in family.samples:
            source = sample.labels["source"]
            sums[source] = sums.get(source, 0) + round(sample.value)
    return sums
