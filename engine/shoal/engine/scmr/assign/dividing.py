"""Divides an entity between two of its records that have been ruled apart.

Such an entity mostly holds two things, each with records of its own, so it is not enough that one
of the two records leaves.
"""

from collections.abc import Mapping

import numpy as np

from shoal.engine.scmr.assign.change_loop import GO_ALONG, PART
from shoal.engine.scmr.constants import DIVIDED, UNRELATED
from shoal.engine.scmr.learn.sample import gather
from shoal.engine.scmr.store.memory import Memory

_RULED = 1e6  # log-odds that no mean of others can outweigh


def divide(memory: Memory, a: int, b: int, rulings: Mapping[int, Mapping[int, bool]]) -> None:
    """Joins the members by their mean log-odds until two parts are left. The lesser splits off."""
    entity = int(memory.s.records["entity"][a]) - 1
    if entity < 0 or not 2 < memory.s.entities["size"][entity] <= DIVIDED:
        return
    if b not in (slots := memory.members(entity)):
        return
    count, members = len(slots), np.array(slots)
    sums = np.zeros((count, count))
    odds = gather(memory, members, 0, np.tile(members, (count, 1))).verdicts(memory.s)[:, 2]
    sums[~np.eye(count, dtype=np.bool_)] = np.clip(odds, UNRELATED, -UNRELATED)
    for row, slot in enumerate(slots):
        for other, must in rulings.get(slot, {}).items():
            if other in slots:
                sums[row, slots.index(other)] = _RULED if must else -np.inf
    parts = [[slot] for slot in slots]
    while len(parts) > 2:
        sizes = np.array(list(map(len, parts)))
        means = np.where(np.tri(len(parts), k=-1) > 0, sums / np.outer(sizes, sizes), -np.inf)
        late, early = divmod(int(means.argmax()), len(parts))
        parts[early] += parts.pop(late)
        sums[early] += sums[late]
        sums[:, early] += sums[:, late]
        sums = np.delete(np.delete(sums, late, 0), late, 1)
    first, *rest = min(reversed(parts), key=len)
    memory.command((PART, first, first), *((GO_ALONG, slot, first) for slot in rest))
