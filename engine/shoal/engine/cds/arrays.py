"""Names for the arrays that the package passes around, and aids for the loops over them."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from shoal.engine.jit import inline, kernel

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Places = NDArray[np.int32]
Structs = NDArray[Any]
Struct = Any  # one row of those

# Casts for kernels. An unsigned index is not tested for being negative, which lets loops vectorise.
signed = cast("Callable[[Any], int]", np.int64)
unsigned = cast("Callable[[Any], int]", np.uint64)


@kernel
def by_group(groups: Ints, count: int) -> tuple[Ints, Ints]:
    """The places of each group in turn, and where each group starts. Group -1 is left out."""
    starts = np.zeros(count + 2, np.int64)
    for group in groups:
        starts[group + 2] += group >= 0
    for group in range(count):
        starts[group + 2] += starts[group + 1]
    members = np.empty(starts[-1], np.int64)
    for i in range(len(groups)):
        if groups[i] >= 0:
            members[starts[groups[i] + 1]] = i
            starts[groups[i] + 1] += 1
    return members, starts[:-1]


@inline
def root(parent: Ints, i: int) -> int:
    while parent[i] != i:
        parent[i] = parent[parent[i]]
        i = parent[i]
    return i


@kernel
def ranks_among(ids: Ints, labels: Ints) -> Ints:
    """For each label, its place among these ids, or -1."""
    mask = 15
    while mask < 4 * len(ids):
        mask = 2 * mask + 1
    table, found = np.full(mask + 1, -1), np.empty(len(labels), np.int64)
    for rank in range(len(ids)):
        cell = ids[rank] * 3 & mask
        while table[cell] >= 0:
            cell = cell + 1 & mask
        table[cell] = rank
    for i in range(len(labels)):
        cell = unsigned(labels[i] * 3 & mask)
        while table[cell] >= 0 and ids[unsigned(table[cell])] != labels[i]:
            cell = unsigned(signed(cell) + 1 & mask)
        found[i] = table[cell]
    return found
