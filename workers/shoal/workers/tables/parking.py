"""Parcels for a model that this worker does not have, as happens during a rolling change.

They wait in the partition's state for a worker that has the model, or for `shoal reset --model`.
"""

from collections.abc import Iterator

from shoal.engine.stores import Store
from shoal.workers.steps.model_step import state_prefix
from shoal.workers.steps.parcels import Parcel, unpack


def park(store: Store, model: str, offset: int, packed: bytes) -> None:
    store.write({state_prefix(model) + b"parked%020d" % offset: packed})


def unpark(store: Store, model: str) -> Iterator[Parcel]:
    for key, packed in store.scan(state_prefix(model) + b"parked"):
        store.write({key: None})
        yield unpack(packed)


def reset_key(model: str) -> bytes:
    """Its value is where the shuffle partition ended when the model was last reset."""
    return b"\0reset/" + model.encode()


def predates_reset(store: Store, model: str, offset: int) -> bool:
    return offset < int(store.get(reset_key(model)) or 0)
