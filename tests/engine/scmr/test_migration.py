"""Records that were stored under an older spelling get new blocks, and are saved again in steps."""

import msgspec
import pytest

from shoal.engine import EntityResolver
from shoal.engine.stores import MemoryStore
from tests.engine.scmr.crowds import crowd, person

RECORDS = crowd(person, 0, 4500)
FORMAT_1_LENGTH, BLOCKS = 11, 9


def entries(store):
    return {key: msgspec.json.decode(value) for key, value in store.scan(b"r")}


@pytest.fixture
def store():
    """As if every value had been spelled otherwise: each record has the blocks of another."""
    store = MemoryStore()
    EntityResolver(store=store).upsert_many(("s", str(n), one) for n, one in enumerate(RECORDS))
    stored = entries(store)
    blocks = [entry[BLOCKS] for entry in stored.values()]
    for entry, others in zip(stored.values(), reversed(blocks), strict=True):
        entry[BLOCKS] = others
    store.write({key: msgspec.json.encode(e[:FORMAT_1_LENGTH]) for key, e in stored.items()})
    return store


@pytest.mark.parametrize("restarts", [False, True])
def test_new_records_find_the_stored_ones(store, restarts):
    resolver, left = EntityResolver(store=store), []
    for n in range(0, 4500, 900):
        resolver = EntityResolver(store=store) if restarts else resolver
        resolver.upsert("s", f"copy {n}", RECORDS[n] | {"phone": None})
        assert resolver.entity_of("s", f"copy {n}") == resolver.entity_of("s", str(n))
        left.append(sum(len(entry) == FORMAT_1_LENGTH for entry in entries(store).values()))
        resolver.delete("s", str(n + 1))
        assert not any(match.matches for match in resolver.matches(RECORDS[n + 1]))
    assert left[0] > 0 == left[-1]
