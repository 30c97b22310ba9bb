"""Tells a cluster that has come back from one never seen, by portraits of a few of the latest."""

from itertools import chain, islice

import msgspec
import numpy as np

from shoal.engine.cds import constants
from shoal.engine.cds.arrays import Floats, Ints, ranks_among, unsigned
from shoal.engine.cds.clustering import Clustering
from shoal.engine.cds.plan import PORTRAIT_BYTES, Plan
from shoal.engine.jit import kernel


class Portrait(msgspec.Struct, array_like=True, gc=False):
    points: int  # the most that it had
    moments: bytes  # each dimension's mean, then its standard deviation, then the count of cells
    first: bytes  # those at its birth, when it may have been the way to a regime and no more


class Gallery:
    """By id, the longest unseen first."""

    __slots__ = ("portraits",)

    def __init__(self, portraits: dict[int, Portrait]) -> None:
        self.portraits = portraits

    @property
    def nbytes(self) -> int:
        return sum(2 * len(one.moments) + PORTRAIT_BYTES for one in self.portraits.values())

    def note(self, plan: Plan, clustering: Clustering, born: list[int]) -> dict[int, int]:
        """Takes in the present clusters. Returns which ended one each of the `born` resembles."""
        sizes, portraits, likenesses = clustering.verdict.sizes, self.portraits, {}
        kept = list(islice(sizes, plan.portraits // 2))
        ids = list(dict.fromkeys(kept + born[: plan.portraits]))
        ranks = ranks_among(np.array(ids, np.int64), clustering.verdict.labels)
        width = plan.dimensions - plan.space.is_weighted
        rows = _moments(clustering.tree.cells, clustering.tree.totals, ranks, len(ids), width)
        moments = dict(zip(ids, rows, strict=True))
        if born and (ended := [id for id in portraits if id not in sizes]):
            both = ((one.moments, one.first) for one in map(portraits.__getitem__, ended))
            theirs = np.frombuffer(b"".join(chain(*both))).reshape(2 * len(ended), -1)
            for id in born[: plan.portraits]:
                if (at := _most_like(moments[id], theirs)) >= 0:
                    likenesses[id] = ended[at // 2]
        for id in reversed(kept):
            # It takes its like's place, so that what comes and goes crowds out nothing.
            now = moments[id].tobytes()
            old = portraits.pop(likenesses.get(id, id), None) or Portrait(0, now, now)
            if sizes[id] >= constants.IN_ITS_PRIME * old.points:
                old = Portrait(max(sizes[id], old.points), now, old.first)
            portraits[id] = old
        for id in list(islice(portraits, max(len(portraits) - plan.portraits, 0))):
            del portraits[id]
        return likenesses


@kernel
def _moments(cells: Floats, weights: Ints, ranks: Ints, count: int, width: int) -> Floats:
    moments, firsts, totals = np.zeros((count, 2 * width + 1)), np.full(count, -1), np.zeros(count)
    for i in range(len(cells)):
        if ranks[i] >= 0:
            rank = unsigned(ranks[i])
            firsts[rank] = i if firsts[rank] < 0 else firsts[rank]
            totals[rank], moments[rank, 2 * width] = (
                totals[rank] + weights[i],
                moments[rank, -1] + 1,
            )
            for j in range(width):
                offset = min(max(cells[i, j] - cells[unsigned(firsts[rank]), j], -1e140), 1e140)
                moments[rank, j] += weights[i] * offset
                moments[rank, width + j] += weights[i] * offset**2
    for rank in range(count):
        for j in range(width):
            mean, square = moments[rank, j] / totals[rank], moments[rank, width + j] / totals[rank]
            moments[rank, j] = cells[firsts[rank], j] + mean
            moments[rank, width + j] = np.sqrt(max(square - mean**2, 0.0))
    return moments


@kernel
def _most_like(ours: Floats, theirs: Floats) -> int:
    width, best, least = len(ours) // 2, -1, constants.SAME_PLACE
    for at in range(len(theirs)):
        other, apart, unlike, varying = theirs[at], 0.0, 0.0, 0
        for j in range(width):
            spreads = ours[width + j], other[width + j]
            if ours[j] != other[j]:
                apart += ((ours[j] - other[j]) / np.hypot(*spreads)) ** 2
            if min(spreads) > 0:
                unlike, varying = unlike + abs(np.log(spreads[0] / spreads[1])), varying + 1
        apart -= varying * (1 / ours[-1] + 1 / other[-1]) / 2  # which chance gives
        if apart <= least and unlike <= constants.SAME_SIZE * varying:
            best, least = at, apart
    return best
