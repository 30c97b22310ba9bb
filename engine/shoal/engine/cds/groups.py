"""Sorting a batch's rows by key and time bucket."""

import numpy as np

from shoal.engine.cds.arrays import Ints

Group = tuple[str, int, int, int]  # key, time bucket, first place, and the place after the last


def grouped(
    rows: int, keys: list[str] | None, indexes: Ints | None, left_out: list[int]
) -> tuple[Ints | None, list[Group]]:
    """An order of the rows, or None for their own, and its runs. Within a run, order is kept."""
    if rows == len(left_out):
        return np.zeros(0, np.int64), []
    names = list(dict.fromkeys(keys)) if keys else [""]
    first, last = (0, 0) if indexes is None else (int(indexes.min()), int(indexes.max()))
    if len(names) == 1 and first == last and not left_out:
        return None, [(names[0], first, 0, rows)]
    codes = np.zeros(rows, np.int64)
    if keys and len(names) > 1:
        code_of = dict(zip(names, range(len(names)), strict=True))
        codes = np.fromiter(map(code_of.__getitem__, keys), np.int64, rows)
    buckets = np.zeros(rows, np.int64) if indexes is None else indexes
    if len(names) * (last - first + 1) <= 2**16:  # which NumPy sorts in linear time
        order = (
            (codes * (last - first + 1) + (buckets - first)).astype(np.uint16).argsort(stable=True)
        )
    else:
        order = np.lexsort((buckets, codes))
    if left_out:
        order = order[~np.isin(order, left_out)]
    codes, buckets = codes[order], buckets[order]
    cuts = np.flatnonzero((codes[1:] != codes[:-1]) | (buckets[1:] != buckets[:-1])) + 1
    starts, ends = [0, *cuts.tolist()], [*cuts.tolist(), len(order)]
    owners = map(names.__getitem__, codes[starts].tolist())
    return order, list(zip(owners, buckets[starts].tolist(), starts, ends, strict=True))
