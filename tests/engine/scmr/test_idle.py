"""A model whose changes pause comes to what `finish` gives at the end of a file."""

import pytest

from shoal.engine.scmr.model import EntityModel
from shoal.engine.stores import MemoryStore
from shoal.schemas.rows import Record, Records
from shoal.schemas.settings.entities import EntitySettings
from tests.engine.scmr.replica import Replica
from training.entities import problems
from training.entities.worlds.firms import Institutions

SECOND_MS = 1000


def opened(store):
    return EntityModel(EntitySettings(), set(), store)


def fed():
    """Duplicates begin only late, so the last fit has seen few of them."""
    crowd = problems.make(10**6, 4000, Institutions).records
    firsts = {one.truth: at for at, one in reversed(list(enumerate(crowd)))}
    order = sorted(range(len(crowd)), key=lambda at: firsts[crowd[at].truth] != at)
    store = MemoryStore()
    model = opened(store)
    model.process(Records([Record(str(at), crowd[at].fields) for at in order], source="s"), 0)
    return model, store, Replica().read(model.flush())


def groups(replica):
    return {frozenset(entity.members) for entity in replica.entities.values()}


@pytest.mark.parametrize("restarts", [False, True])
def test_an_idle_model_ends_where_a_finished_one_does(restarts):
    model, _, finished = fed()
    unfinished = groups(finished)
    model.finish()
    assert groups(finished.read(model.flush())) != unfinished

    model, store, idle = fed()
    model.advance(SECOND_MS, None)
    assert model.flush() == []
    for step in range(1, 9):
        model = opened(store) if restarts else model
        for second in (10 * step, 10 * step + 5):
            model.advance(second * SECOND_MS, None)
            idle.read(model.flush()).check()
    assert groups(idle) == groups(finished)
    assert model.metrics().undecided == 0
    stored = dict(store.entries)
    model.advance(3600 * SECOND_MS, None)
    assert (model.flush(), store.entries) == ([], stored)
