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

from shoal.engine.kinds import KINDS
from shoal.engine.model import Figure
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
_OF_THE_WORKER: list[MetricEntry] = []
REGISTRY = CollectorRegistry()
_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 3600)
disable_created_metrics()  # type: ignore[no-untyped-call]
ProcessCollector(registry=REGISTRY)


def _listed(name: str, type: str, meaning: str, labels: tuple[str, ...]) -> MetricEntry:
    _OF_THE_WORKER.append(MetricEntry(f"shoal_{name}", type, labels, meaning))
    return _OF_THE_WORKER[-1]


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    entry = _listed(f"{name}_total", "counter", meaning, labels)
    return Counter(entry.name, meaning, labels, registry=REGISTRY)


def _gauge(name: str, meaning: str, *labels: str) -> Gauge:
    return Gauge(_listed(name, "gauge", meaning, labels).name, meaning, labels, registry=REGISTRY)


def _seconds(name: str, meaning: str, *labels: str) -> Histogram:
    entry = _listed(f"{name}_seconds", "histogram", meaning, labels)
    return Histogram(entry.name, meaning, labels, registry=REGISTRY, buckets=_SECONDS)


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
RECOVERY = _seconds("recovery", "Time to restore a partition and open its models.")
RECOVERED = _counter("recovered_partitions", "Shuffle partitions whose state was loaded.")
REBALANCES = _counter("rebalances", "Assignments received from the group.")
PARTITIONS = _gauge("owned_partitions", "Shuffle partitions that this worker holds.")
STANDBYS = _gauge("standby_partitions", "Shuffle partitions that it follows as a standby.")
STANDBY_LAG = _gauge("standby_lag_offsets", "Changes that those have yet to read.")


def _figure_entry(figure: Figure) -> MetricEntry:
    type = "counter" if figure.name.endswith("_total") else "gauge"
    return MetricEntry(f"shoal_{figure.name}", type, ("model", "partition"), figure.meaning)


def catalogue() -> list[MetricEntry]:
    figures = (figure for kind in KINDS.values() for figure in kind.figures.values())
    return [*_OF_THE_WORKER, *map(_figure_entry, figures)]


class ModelFigures(Collector):
    """Reads the models' reports at each scrape, so that series leave with their partition."""

    def __init__(self, reports: Callable[[], Iterable[Report]]) -> None:
        self._reports = reports

    def collect(self) -> Iterator[Metric]:
        reports = list(self._reports())
        for kind in KINDS.values():
            own = [report for report in reports if type(report.figures) is kind.metrics.value]
            for attribute, figure in kind.figures.items():
                entry = _figure_entry(figure)
                make = CounterMetricFamily if entry.type == "counter" else GaugeMetricFamily
                family = make(entry.name, entry.meaning, labels=entry.labels)
                for report in own:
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
