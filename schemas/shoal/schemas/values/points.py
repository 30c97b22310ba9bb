"""A point as a row of numbers: those of its `number` fields, a code for each category, each vector
after its count of numbers, and last its weight. Models store these, so none may change."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

import msgspec
import numpy as np
from numpy.typing import NDArray

from shoal.schemas.settings.clusters import VECTOR_WIDTH
from shoal.schemas.values.text import flat_text, is_placeholder

Floats = NDArray[np.float64]
LONGEST_NAME = 100  # characters of a category that are shown


def category_codes(cells: Sequence[object], names: dict[int, str]) -> Floats:
    """Case and outer spaces do not count, and to be missing is a category. Adds to `names`."""
    texts, codes = [cell if type(cell) is str else flat_text(cell) for cell in cells], {}
    for text in set(texts):
        name = "" if is_placeholder(text) else text.strip().casefold()
        codes[text] = int.from_bytes(hashlib.blake2b(name.encode(), digest_size=6).digest())
        names[codes[text]] = name[:LONGEST_NAME]
    return np.fromiter(map(codes.__getitem__, texts), np.float64, len(texts))


def vector_columns(cells: Sequence[object] | Floats) -> Floats:
    """NaN for what is no list of finite numbers, or has no direction."""
    columns = np.zeros((len(cells), 1 + VECTOR_WIDTH))
    for row, cell in zip(columns, cells, strict=True):
        numbers = _numbers(cell)
        row[0], largest = len(numbers), np.abs(numbers).max(initial=0)
        if not 0 < largest < np.inf:
            row[:] = np.nan
            continue
        for start in range(0, len(numbers), VECTOR_WIDTH):
            part = numbers[start : start + VECTOR_WIDTH] / largest
            row[1 : 1 + len(part)] += part * _signs(start)[: len(part)]
    lengths = np.linalg.norm(columns[:, 1:], axis=1, keepdims=True)
    columns[:, 1:] /= np.where(lengths > 0, lengths, 1)
    return columns


def _numbers(cell: object) -> Floats:
    with suppress(TypeError, ValueError, OverflowError, RecursionError):
        if isinstance(cell, str):  # as CSV and pgvector write one
            cell = msgspec.json.decode(f"[{cell.strip().strip('[]{}()')}]")
        if (numbers := np.asarray(cell, np.float64)).ndim == 1:
            return numbers
    return np.zeros(0)


@cache
def _signs(start: int) -> Floats:
    """So that the numbers which fold together cancel in a product, on average."""
    bits = hashlib.shake_128(b"%d" % start).digest(VECTOR_WIDTH // 8)
    return 1 - 2.0 * np.unpackbits(np.frombuffer(bits, np.uint8)) * (start > 0)
