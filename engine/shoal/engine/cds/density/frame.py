"""Where cells lie for clustering: on axes that have no units, and in no order of the fields'.

It is a function of the cells. Fields that tell nothing get no axis, and many axes are turned into
the few directions in which they vary by more than noise.
"""

from typing import NamedTuple

import numpy as np

from shoal.engine.cds import constants
from shoal.engine.cds.arrays import Floats, Structs, unsigned
from shoal.engine.cds.density.scale import AXIS, axes_of, slope, warped
from shoal.engine.cds.density.search import FARTHEST
from shoal.engine.cds.space import Space
from shoal.engine.jit import kernel, loose_kernel
from shoal.engine.threads import one_thread

_USUAL = 4.0  # spreads; what lies farther out must not steer a correlation
_CHANCE = 3.5  # standard errors of one
_LOTS = 6180.3  # to a spread: cells draw their own, but the same in any unit
_NO_TURN = np.zeros((0, 0))
_UNMOVED = np.zeros(0)


class Frame(NamedTuple):
    axes: Structs
    turn: Floats = _NO_TURN  # a row for each direction, which ends with the centre's place along it
    kept: Floats = _UNMOVED  # of each direction's length

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self)

    def place(self, points: Floats) -> Floats:
        return self.turned(_place(self.axes, points, _UNMOVED))

    def turned(self, placed: Floats) -> Floats:
        """The last direction is the distance from all the others."""
        return _turn(placed, self.turn, self.kept) if len(self.turn) else placed


def all_axes(space: Space, cells: Floats, masses: Floats) -> Structs:
    """Those of every field that varies. There is always one."""
    numbers = axes_of(cells[:, : space.numbers])
    if space.cell_size:  # which has set the units
        numbers["softness"], numbers["is_flag"], numbers["spread"] = 0, False, 1
        numbers["centre"], numbers["step"] = cells[len(cells) // 2, : space.numbers], 1
    elif space.geo:
        place = numbers[:3]
        place["softness"], place["step"], place["is_flag"], place["shape"] = 0, 0, False, -1
        place["centre"] = np.median(cells[:, :3], axis=0)
        offsets = np.sqrt(((cells[:, :3] - place["centre"]) ** 2).sum(axis=1))
        place["spread"] = max(np.quantile(offsets, 0.6), 1.0)
    varying = numbers[numbers["spread"] > 0]
    parts = [varying[varying["shape"].argsort(stable=True)]]
    parts += (_category_axes(cells, masses, column) for column in space.categories)
    parts += (_vector_axes(cells, columns) for columns in space.vectors)
    axes = np.concatenate(parts, dtype=AXIS) if len(parts) > 1 else parts[0]
    if not len(axes):
        axes = axes_of(cells[:, :1])
        axes["spread"] = np.abs(axes["centre"]) + 1e-290
    return axes


def frame_of(
    axes: Structs, cells: Floats, masses: Floats, with_categories: bool
) -> tuple[Frame, Floats]:
    """Also returns the cells' positions. Idle categories are left out unless they are asked for."""
    placed = _place(axes, cells, masses)
    doubted = axes["is_flag"] & (np.isnan(axes["code"]) | (not with_categories))
    if len(cells) > 1 and doubted.any() and (told := _telling(placed, masses, axes, doubted)).any():
        axes, placed = axes[told], placed.compress(told, axis=1)
    frame = _with_directions(axes, placed) if len(axes) > constants.UNSHRUNK_AXES else Frame(axes)
    return frame, frame.turned(placed)


def _category_axes(cells: Floats, masses: Floats, column: int) -> Structs:
    codes, places = np.unique(cells[:, column], return_inverse=True)
    shares = np.bincount(places, masses) / masses.sum()
    common = codes[(shares >= constants.CATEGORY_SHARE) & (len(codes) > 1)]
    axes = np.zeros(len(common), AXIS)
    axes["column"], axes["code"], axes["is_flag"] = column, common, True
    axes["spread"] = 0.5**0.5  # so that two values lie as far apart as those of a flag
    return axes


def _vector_axes(cells: Floats, columns: range) -> Structs:
    vectors, axes = cells[:, columns.start : columns.stop], np.zeros(len(columns), AXIS)
    variances = vectors.var(axis=0)
    axes["column"], axes["code"], axes["centre"] = columns, np.nan, vectors.mean(axis=0)
    axes["spread"] = np.sqrt(variances.sum() / constants.VECTOR_AXES)
    return axes.compress(variances > 1e-20)


def _telling(placed: Floats, masses: Floats, axes: Structs, doubted: np.ndarray) -> np.ndarray:
    """Whether each axis is no flag, or goes with where other fields lie or how far out they do."""
    with one_thread():
        table = _weighed(placed, masses)
        together = table.T @ table[:, np.flatnonzero(doubted)]
    others = axes["column"][:, None] != axes["column"][doubted]
    squares = np.maximum(together[: len(axes)] ** 2, together[len(axes) :] ** 2) * others
    told = ~doubted
    told[doubted] = (squares * (squares > _CHANCE**2 / masses.sum())).sum(0) >= constants.TELLING
    return told


@kernel
def _weighed(placed: Floats, masses: Floats) -> np.ndarray:
    """Columns whose products are correlations: of each axis, and then of its size."""
    n, d = placed.shape
    table, sums, squares = np.empty((n, 2 * d), np.float32), np.zeros(2 * d), np.zeros(2 * d)
    for i in range(n):
        for j in range(d):
            table[i, j] = min(max(placed[i, j], -_USUAL), _USUAL)
            table[i, d + j] = abs(table[i, j])
        for j in range(2 * d):
            sums[j] += masses[i] * table[i, j]
            squares[j] += masses[i] * table[i, j] ** 2
    means = sums / masses.sum()
    scales = 1 / np.sqrt(np.maximum(squares - sums * means, 0) + 1e-5 * masses.sum())
    for i in range(n):
        share = np.sqrt(masses[i])
        for j in range(2 * d):
            table[i, j] = (table[i, j] - means[j]) * scales[j] * share
    return table


def _with_directions(axes: Structs, placed: Floats) -> Frame:
    """Noise alone spreads the variances of directions between two edges (Marchenko and Pastur)."""
    n, d = placed.shape
    usual = placed.clip(-_USUAL, _USUAL)
    usual -= (centre := usual.mean(axis=0))
    with one_thread():
        variances, directions = np.linalg.eigh(usual.T @ usual)
    count = min(n - 1, d)
    ratio = (count / max(n - 1, d)) ** 0.5
    noise = variances[d - count + count // 4] / (1 - 0.7 * ratio) ** 2 if count else np.inf
    edge = max(1.1 * noise * (1 + ratio) ** 2, 1e-6 * variances[-1])
    chosen = np.flatnonzero(variances > edge)[::-1][: constants.DIRECTIONS]
    if not len(chosen):
        return Frame(axes)
    turn = directions[:, chosen]
    return Frame(
        axes, np.vstack((turn, centre @ turn)).T.copy(), np.sqrt(1 - noise / variances[chosen])
    )


@loose_kernel
def _turn(placed: Floats, turn: Floats, kept: Floats) -> Floats:
    (n, d), count = placed.shape, len(kept)
    positions = np.empty((n, count + 1))
    for i in range(n):
        rest = 0.0
        for j in range(d):
            rest += placed[i, j] ** 2
        for k in range(count):
            along = 0.0
            for j in range(d):
                along += placed[i, j] * turn[k, j]
            positions[i, k], rest = (along - turn[k, d]) * kept[k], rest - along**2
        positions[i, count] = constants.REST * np.sqrt(max(rest, 0.0))
    return positions


@kernel
def _place(axes: Structs, points: Floats, masses: Floats) -> Floats:
    """With `masses`, a rounded cell lies where the mean of its points might, or the rows of a
    lattice would be clusters."""
    placed = np.empty((len(points), len(axes)))
    lots = np.zeros(len(masses), np.uint64)
    is_rounded = len(masses) > 0 and (axes["step"] > 0).any()
    for j in range(len(axes)):
        axis = axes[j]
        column, is_code, inverse = unsigned(axis.column), axis.code == axis.code, 1 / axis.spread
        for i in range(len(points)):
            value = points[i, column]
            value = 1.0 * (value == axis.code) if is_code else warped(axis, value) - axis.centre
            placed[i, j] = min(max(value * min(inverse, 1e300), -FARTHEST), FARTHEST)
        for i in range(len(points) if is_rounded else 0):
            lots[i] = _mixed(lots[i] + unsigned(np.int64(placed[i, j] * _LOTS + 0.3)))
    for j in range(len(axes) if is_rounded else 0):
        axis = axes[j]
        for i in range(len(points) if axis.step else 0):
            share = (_mixed(lots[i] + unsigned(j)) >> unsigned(40)) / 2**24 - 0.5
            step = axis.step * slope(axis, points[i, axis.column]) / axis.spread
            placed[i, j] += share * step / np.sqrt(max(masses[i], 1.0))
    return placed


@kernel
def _mixed(bits: np.uint64) -> np.uint64:
    bits = (bits + np.uint64(1) ^ bits >> np.uint64(31)) * np.uint64(0x2545F4914F6CDD1D)
    return (bits ^ bits >> np.uint64(29)) * np.uint64(0x2545F4914F6CDD1D)
