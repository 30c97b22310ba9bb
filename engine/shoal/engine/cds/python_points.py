"""Points as a caller in Python gives them: rows of the model's fields, and then of its weight."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from shoal.engine.cds.arrays import Floats
from shoal.schemas.settings.clusters import ClusterSettings
from shoal.schemas.values.points import category_codes, vector_columns


def values_from(settings: ClusterSettings, points: Any, names: dict[int, str]) -> Floats:
    """As `Points.values`. A row without its weight has 1. Adds to the categories' `names`."""
    numbers, fields = settings.named("number"), list(settings.fields)
    if not len(points):
        return np.empty((0, settings.width))
    if isinstance(points, Sequence) and isinstance(points[0], Mapping):
        raise ValueError("points must be rows of values in the order of `fields`, and not dicts")
    if len(numbers) == settings.width:
        return _finite(_table(np.asarray(points, np.float64), fields), fields)
    cells = dict(zip([*fields, ""], _columns(settings, points), strict=False))
    columns = [_finite(np.array(cells[name], np.float64)[:, None], [name]) for name in numbers]
    columns += (category_codes(list(cells[name]), names) for name in settings.named("category"))
    for name in settings.named("vector"):
        columns.append(vector_columns(cells[name]))
        if len(bad := np.flatnonzero(np.isnan(columns[-1][:, 0]))):
            raise ValueError(f"{name} is no list of finite numbers, or is all 0, in row {bad[0]}")
    if settings.weight:
        weights = np.array(cells.get("", np.ones(len(points))), np.float64)[:, None]
        columns.append(_finite(weights, [settings.weight]))
        if weights.min() < 0:
            raise ValueError(f"{settings.weight} is under 0 in row {weights.argmin()}")
    return np.column_stack(columns)


def _columns(settings: ClusterSettings, points: Any) -> list[Any]:
    """A table of numbers that is wider than the fields has its one vector spread out."""
    fields, spare, vectors = list(settings.fields), bool(settings.weight), settings.named("vector")
    rows = points.to_numpy() if hasattr(points, "to_numpy") else points
    if not hasattr(rows[0], "__len__") or isinstance(rows[0], str):
        raise ValueError("points must be rows of values")
    extra = len(rows[0]) - len(fields) - spare
    if extra > 0 and len(vectors) == 1:
        table, at = np.asarray(rows), fields.index(vectors[0])
        return [*table.T[:at], table[:, at : at + extra + 1], *table.T[at + extra + 1 :]]
    for length in set(map(len, rows)):
        _check_length(length, fields, spare)
    return list(zip(*rows, strict=True))


def _table(values: Floats, fields: Sequence[str]) -> Floats:
    if values.ndim != 2:
        raise ValueError(f"points must be rows of numbers, not of shape {values.shape}")
    _check_length(values.shape[1], fields, 0)
    return values


def _check_length(length: int, fields: Sequence[str], spare: int) -> None:
    if length not in (len(fields), len(fields) + spare):
        raise ValueError(f"a point must have {len(fields) + spare} values, not {length}")


def _finite(values: Floats, fields: Sequence[str]) -> Floats:
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        raise ValueError(f"{fields[column]} is not a finite number in row {row}")
    return values
