"""Parcels for a model that this worker does not have, as happens during a rolling change.

They wait in the partition's state for a worker that has the model, or for `shoal reset --model`.
"""

from collections import deque

from shoal.engine.stores import Store
from shoal.workers.steps.openings import state_prefix


def park(store: Store, model: str, offset: int, packed: bytes) -> None:
    store.write({state_prefix(model) + b"parked%020d" % offset: packed})


def parked(store: Store, model: str) -> deque[bytes]:
    """Their keys, oldest first."""
    return deque(key for key, _ in store.scan(state_prefix(model) + b"parked"))


def unpark(store: Store, key: bytes) -> bytes:
    packed = store.get(key) or b""
    store.write({key: None})
    return packed


def reset_key(model: str) -> bytes:
    """Its value is where the shuffle partition ended when the model was last reset."""
    return b"\0reset/" + model.encode()


def predates_reset(store: Store, model: str, offset: int) -> bool:
    return offset < int(store.get(reset_key(model)) or 0)
