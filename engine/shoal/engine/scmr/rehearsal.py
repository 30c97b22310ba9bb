"""Takes made-up records along every path of a model, so that all its kernels are compiled."""

import random

import numpy as np

from shoal.engine.scmr.compare.lexicon import shared_lexicon
from shoal.engine.scmr.compare.profiles import compact, note_holders
from shoal.engine.scmr.model import EntityModel
from shoal.engine.scmr.state import new_state
from shoal.engine.scmr.store import multimap, runs
from shoal.engine.stores import MemoryStore
from shoal.schemas.rows import Decision, Member, Record, Records
from shoal.schemas.settings.entities import EntitySettings, EntityWindow

_THINGS = 6  # every start of a worker pays for these


def rehearse() -> None:
    rng, store = random.Random(0), MemoryStore()
    multimap.reserve(table := multimap.new_table(), len(table), 0)  # as many more records would
    names = ["".join(rng.choices("aeioubdklmnrst ", k=20)) for _ in range(_THINGS)]
    for source in "abc":
        settings = EntitySettings(window=EntityWindow(records=_THINGS), priority=[source])
        model = EntityModel(settings, {"a"}, store)  # as after a restart with other settings
        rows = [
            Record(str(n), {"name": name, "phone": f"555 01{rng.randrange(100):02}"}, f"key {n}")
            for n, name in enumerate(names)
        ]
        model.process(Records([*rows, Record(None, None, "key 0")], source=source), 0)
        left, right = Member("a", "1"), Member(source, "2")
        for type in ("cannot-link", "forget", "must-link"):
            model.decide(Decision(type, left, right))
        model.finish()
        model.flush()
        model.explain(left, right)
        model.matches({"name": names[3]})
        model.search(names[3])
        model.search("")
        model.review(1)
        model.metrics()
    runs.forget(run := runs.empty_run(), 0)  # only saved indexes and a full arena need these
    list(runs.merged(run, table, 1))
    note_holders(s := new_state(0, shared_lexicon()))
    compact(s, np.zeros(0, np.int64), 1)
