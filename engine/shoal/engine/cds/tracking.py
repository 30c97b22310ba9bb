"""Following clusters from one window to the next by the points that they share."""

from typing import Literal, NamedTuple

import numpy as np

from shoal.engine.cds.arrays import Ints
from shoal.engine.cds.constants import COMES_FROM, INHERITS
from shoal.engine.jit import kernel
from shoal.schemas.outputs.clusters import NOISE


class Change(NamedTuple):
    type: Literal["born", "merged", "split", "ended"]
    cluster: int
    others: list[int]


class Tracked(NamedTuple):
    labels: Ints
    sizes: dict[int, int]  # by id, largest first
    changes: list[Change]
    next_id: int
    ids: dict[int, int]  # by the labels that were found


def track(found: Ints, before: Ints, weights: Ints, old: dict[int, int], next_id: int) -> Tracked:
    """Gives ids to the clusters `found`, whose cells lay in clusters `before`, of sizes `old`."""
    sizes: dict[int, int] = {}
    shared: list[tuple[int, int, int]] = []
    for new, former, points in _overlaps(found, before, weights).tolist():
        sizes[new] = sizes.get(new, 0) + points
        if former != NOISE:
            shared.append((-points, former, new))
    shared.sort()
    ids: dict[int, int] = {}
    left = dict(old)
    for negated, former, new in shared:
        free = new not in ids and former in left
        if free and -negated >= INHERITS * min(sizes[new], old[former]):
            ids[new] = former
            del left[former]
    heirs, largest_first = set(ids), sorted(sizes, key=sizes.__getitem__, reverse=True)
    for new in largest_first:
        if new not in heirs:
            ids[new], next_id = next_id, next_id + 1
    groups: dict[tuple[Literal["merged", "split"], int], list[int]] = {}
    for negated, former, new in shared:
        if new not in heirs and -negated >= COMES_FROM * sizes[new]:
            heirs.add(new)
            groups.setdefault(("split", former), []).append(ids[new])
        if former in left and -negated >= COMES_FROM * old[former]:
            del left[former]
            groups.setdefault(("merged", ids[new]), []).append(former)
    changes = [Change("born", ids[new], []) for new in largest_first if new not in heirs]
    changes += [Change(*group, groups[group]) for group in sorted(groups, reverse=True)]
    changes += [Change("ended", former, []) for former in sorted(left)]
    renamed = np.full(len(found) + 1, NOISE)  # whose last entry serves noise
    renamed[list(ids)] = list(ids.values())
    return Tracked(
        renamed[found], {ids[new]: sizes[new] for new in largest_first}, changes, next_id, ids
    )


@kernel
def _overlaps(found: Ints, before: Ints, weights: Ints) -> Ints:
    """Rows of a new cluster, an old one or noise, and the points in both."""
    n = len(found)
    rows, earlier, latest = np.empty((n, 3), np.int64), np.empty(n, np.int64), np.full(n, -1)
    size = 0
    for i in range(n):
        if found[i] != NOISE:
            row = latest[found[i]]
            while row >= 0 and rows[row, 1] != before[i]:
                row = earlier[row]
            if row < 0:
                row, size = size, size + 1
                rows[row, 0], rows[row, 1], rows[row, 2] = found[i], before[i], 0
                earlier[row], latest[found[i]] = latest[found[i]], row
            rows[row, 2] += weights[i]
    return rows[:size]
