"""The catalogue of Prometheus metrics. Labels hold only names from the pipeline file."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

REGISTRY = CollectorRegistry()
_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    return Counter(f"shoal_{name}", meaning, labels, registry=REGISTRY)


def _gauge(name: str, meaning: str, *labels: str) -> Gauge:
    return Gauge(f"shoal_{name}", meaning, labels, registry=REGISTRY)


def _seconds(name: str, meaning: str, *labels: str) -> Histogram:
    return Histogram(f"shoal_{name}_seconds", meaning, labels, registry=REGISTRY, buckets=_SECONDS)


MESSAGES = _counter("source_messages", "Messages read and committed.", "source")
SOURCE_LAG = _gauge("source_lag_offsets", "Offsets left in this worker's partitions.", "source")
SOURCE_PAUSED = _gauge("source_paused", "1 while a source is held, by cause.", "source", "cause")
FIELD_CHANGES = _counter("source_field_changes", "New or retyped fields seen.", "source")
DEAD_LETTERS = _counter("dead_letters", "Dead letters committed.", "source", "reason")
SHUFFLE_LAG = _gauge("shuffle_lag_offsets", "Packed batches that wait for this worker's models.")
END_TO_END = _seconds("end_to_end", "From a message's timestamp to its model's commit.", "model")
COMMIT = _seconds("commit", "Time to publish and commit one transaction.")
COMMIT_FAILURES = _counter("commit_failures", "Transactions fenced or lost, and redone.")
RECOVERY = _seconds("recovery", "Time to restore state and open its models.")
RECOVERED = _counter("recovered_partitions", "Shuffle partitions whose state was loaded.")
REBALANCES = _counter("rebalances", "Assignments received from the group.")
PARTITIONS = _gauge("owned_partitions", "Shuffle partitions that this worker holds.")
