"""What the messages of each topic hold."""

from typing import NamedTuple

import msgspec

from shoal.schemas.outputs.clusters import ClusterEvent, ClusterMetrics, Label, Snapshot
from shoal.schemas.outputs.entities import Entity, EntityEvent, EntityMetrics, Link
from shoal.schemas.rows import Decision


class Contract(NamedTuple):
    name: str
    value: type[msgspec.Struct]
    key: str  # in words
    is_metrics: bool = False  # the worker then adds the model and the partition


def metrics_contract(name: str, value: type[msgspec.Struct]) -> Contract:
    return Contract(name, value, "The model's name.", is_metrics=True)


CONTRACTS = {
    contract.name: contract
    for contract in (
        Contract("clusters", Snapshot, "The value of the model's `key`, or empty."),
        Contract("cluster-events", ClusterEvent, "KEY/ID, without the part that the event lacks."),
        Contract("labels", Label, "The key of the point's message."),
        metrics_contract("cluster-metrics", ClusterMetrics),
        Contract(
            "entities", Entity, "The entity's id. A null value says that the entity has ended."
        ),
        Contract("links", Link, "SOURCE/ID. A null value says that the record was deleted."),
        Contract("entity-events", EntityEvent, "The entity's id, where the event has one."),
        metrics_contract("entity-metrics", EntityMetrics),
        Contract("decisions", Decision, "Not read."),
    )
}
