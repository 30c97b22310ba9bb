"""Outlier scores: how far a point is from a few of the window's points, and from a tenth of them.

A fault that recurs soon has its like nearby, but it stays far from the tenth. Every field counts
here, also those that part no clusters.
"""

from typing import NamedTuple

import numpy as np

from shoal.engine.cds import constants
from shoal.engine.cds.arrays import Floats, Ints, Singles, Structs
from shoal.engine.cds.density.frame import Frame
from shoal.engine.jit import inline, loose_kernel

_BITS = 16  # of a squared distance that are found
_ODD = 2.0  # times the usual far distance, which scores 0.5
_BLUR = 0.05  # of the usual far distance: nearer than that is no nearer


class Oddness(NamedTuple):
    frame: Frame
    references: Singles  # (axes, points)
    usual: float  # the far distance of the usual point

    @property
    def nbytes(self) -> int:
        return self.frame.nbytes + self.references.nbytes

    def scores(self, points: Floats) -> Floats:
        near, far = _distances(self.references, self.frame.place(points)) / self.usual + _BLUR
        odds = np.sqrt(far * np.sqrt(near * far))
        scores: Floats = odds / (odds + _ODD)
        return scores


def oddness_of(axes: Structs, cells: Floats, masses: Floats, most: int) -> Oddness:
    frame = Frame(axes)
    placed = frame.place(cells)
    order = placed.sum(axis=1).argsort()
    count = min(constants.REFERENCES, most, max(round(masses.sum()), len(cells)))
    shares = (np.arange(count) + 0.5) / count * masses.sum()
    picks = placed[order[np.searchsorted(masses[order].cumsum()[:-1], shares)]]
    references = picks.T.astype(np.float32, order="C")
    usual = float(np.median(_distances(references, picks[::4].copy())[1]))
    return Oddness(frame, references, max(usual, 0.01))


def rare_ids(sizes: dict[int, int], points: int) -> Ints:
    """Among many clusters of one size, none is rare."""
    ids, counts = (np.fromiter(part, np.int64)[::-1] for part in (sizes, sizes.values()))
    like_or_less = counts.cumsum()[np.searchsorted(counts, 2 * counts, "right") - 1]
    return ids.compress(like_or_less <= min(constants.RARE_SHARE * points, int(counts.sum()) - 1))


@inline
def _ranked(bits: np.ndarray, rank: int) -> float:
    """The square root of the number with this rank, among floats that are given as their bits."""
    found = np.int32(0)
    for place in range(30, 30 - _BITS, -1):
        trial, under = np.int32(found | 1 << place), np.int32(0)
        for i in range(len(bits)):
            under = np.int32(under + (bits[i] < trial))
        found = trial if under <= rank else found
    return float(np.sqrt(np.int32(found).view(np.float32)))


@loose_kernel
def _distances(references: Singles, placed: Floats) -> Floats:
    d, count = references.shape
    distances, squares = np.empty((2, len(placed))), np.empty(count, np.float32)
    bits = squares.view(np.int32)
    for at in range(len(placed)):
        squares[:] = 0
        for j in range(d):
            value = np.float32(placed[at, j])
            for i in range(count):
                squares[i] += (references[j, i] - value) * (references[j, i] - value)
        distances[0, at] = _ranked(bits, int(constants.NEAR_SHARE * count))
        distances[1, at] = _ranked(bits, int(constants.FAR_SHARE * count))
    return distances
