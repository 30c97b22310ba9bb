"""What a consumer of the demo's output topics knows."""

import json
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, TopicPartition
from rich.console import Group
from rich.table import Table
from rich.text import Text

from shoal.schemas.outputs.topics import TopicNames
from shoal.workers.kafka.broker import Broker
from shoal.workers.kafka.reading import fetch


class Results:
    def __init__(self, broker: Broker) -> None:
        names = TopicNames(broker.pipeline)
        self.snapshots: dict[str, Any] = {}
        self.entities: dict[str, Any] = {}
        self._latest = {
            names.of_model("traffic", "clusters"): self.snapshots,
            names.of_model("customers", "entities"): self.entities,
        }
        self._broker, self._consumer = broker, broker.consumer()
        indexes = range(broker.pipeline.partitions)
        self._consumer.assign(
            [TopicPartition(t, i, OFFSET_BEGINNING) for t in self._latest for i in indexes]
        )

    def read(self, timeout_s: float) -> None:
        for batch in fetch(self._broker, self._consumer, 100_000, timeout_s):
            latest = self._latest[batch.partition[0]]
            for message in batch.messages:
                latest.pop(key := message.key().decode(), None)
                if message.value():
                    latest[key] = json.loads(message.value())

    @property
    def records(self) -> int:
        return sum(entity["size"] for entity in self.entities.values())

    def close(self) -> None:
        self._consumer.close()

    def __rich__(self) -> Group:
        return Group(self._clusters(), self._customers())

    def _clusters(self) -> Table:
        title = "Rides, from demo.traffic.clusters"
        table = Table(
            "city",
            "points seen",
            "noise",
            "clusters (id: points)",
            title=title,
            title_justify="left",
        )
        for city, snapshot in sorted(self.snapshots.items()):
            clusters = ", ".join(f"{c['id']}: {c['points']}" for c in snapshot["clusters"])
            table.add_row(city, f"{snapshot['points_seen']:,}", str(snapshot["noise"]), clusters)
        return table

    def _customers(self) -> Table:
        entities = list(self.entities.values())
        counts = f"{self.records:,} listings are {len(entities):,} customers"
        title = f"{counts}, from demo.customers.entities"
        table = Table("entity", "name", "town", "listed by", title=title, title_justify="left")
        for entity in [entity for entity in entities if len(entity["members"]) > 1][-6:]:
            sources = ", ".join(member["source"] for member in entity["members"])
            cells = (
                entity["id"],
                entity["record"].get("name"),
                entity["record"].get("town"),
                sources,
            )
            table.add_row(*(Text(str(cell)) for cell in cells))
        return table
