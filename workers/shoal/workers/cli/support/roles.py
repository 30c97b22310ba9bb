"""What the fields of a sample are for: naming a record, timing it, or measuring it."""

import re
from collections.abc import Sequence
from itertools import pairwise, starmap
from typing import Any

from shoal.schemas.settings.clusters import Geo
from shoal.schemas.values import hints
from shoal.schemas.values.dates import parse_time_ms
from shoal.schemas.values.kinds import infer_kind
from shoal.schemas.values.names import fold_name, snake_case
from shoal.schemas.values.numbers import is_number, parse_number, split_currency
from shoal.schemas.values.spelling import are_serial_dates
from shoal.workers.files.guessing import FlatRecord

ValuesByPath = dict[str, list[Any]]
_GEOJSON = Geo(latitude="geometry.coordinates[1]", longitude="geometry.coordinates[0]")
_EPOCH_S = (9e8, 4.1e9)  # the years 1998 to 2099
_LONGEST_CYCLE = 60  # months, days, hours, weeks and minutes count up too, and start again


def columns_of(sample: Sequence[FlatRecord]) -> ValuesByPath:
    columns: ValuesByPath = {}
    for record in sample:
        for path, value in record.items():
            columns.setdefault(path, []).append(value)
    return columns


def given_id(names: Sequence[str], sample: Sequence[FlatRecord]) -> str | None:
    """The first of the names that a user gave which this source has, as the source spells it."""
    paths = {fold_name(path): path for record in sample for path in record}
    return next((paths[fold_name(name)] for name in names if fold_name(name) in paths), None)


def find_id(sample: Sequence[FlatRecord], has_updates: bool = False) -> str | None:
    """A field that names each record. Only one called `id` may be missing from some.

    A wrong id makes one record replace another. So values that merely differ within the sample
    are not enough: the field must also be named like an id, count the rows, or lead with codes.
    """
    ranked, columns = [], columns_of(sample)
    only_measures = not has_updates and not any(starmap(describes, columns.items()))
    for position, (path, values) in enumerate(columns.items()):
        texts = {str(value) for value in values}
        name = snake_case(path)
        is_usual = name == "id" and 2 * len(values) > len(sample)
        if (len(values) < len(sample) and not is_usual) or isinstance(values[0], list):
            continue
        if len(texts) < len(values) and not (has_updates and name == "id"):
            continue
        if not all(re.fullmatch(r"\S{1,200}", text) for text in texts):
            continue
        are_codes = all(re.fullmatch(r"(?!-?\d+[.,]\d+$).*\d.*", text) for text in texts)
        # A barcode or a phone number says more as a field that sources share.
        are_codes &= (name == "code" or not hints.SHARED_CODE.fits(path)) and not is_time(
            path, values
        )
        if only_measures and is_number(values[0]):
            are_codes = False  # whole-number coordinates can all differ too
        rank = (
            name == "id",
            hints.ID.fits(path) or hints.COUNTER.fits(path),
            are_codes and len(values) >= 10 and all(step > 0 for step in _steps(values) or [0]),
            are_codes and (position == 0 or (len(values) >= 100 and not is_number(values[0]))),
        )
        if any(rank):
            ranked.append((rank, -position, path))
    return max(ranked)[2] if ranked else None


def is_time(path: str, values: list[Any]) -> bool:
    first = values[:100]
    if not all(map(is_number, first)):
        return infer_kind(first) == "date"
    # Zero stands for "never".
    seconds = [(parse_time_ms(value) or 0) / 1000 for value in first if parse_number(value) != 0]
    in_range = bool(seconds) and all(_EPOCH_S[0] < second < _EPOCH_S[1] for second in seconds)
    is_named_so = hints.TIME.fits(path) or (
        (hints.AUDIT.fits(path) or hints.EVENT.fits(path) or hints.DAY.fits(path))
        and not hints.ID.fits(path)
    )
    return (in_range and is_named_so) or are_serial_dates(path, first)


def numeric_fields(sample: Sequence[FlatRecord]) -> tuple[list[str], dict[str, str]]:
    """The fields that measure something, and why each of the others does not."""
    fields, left_out = [], {}
    for path, values in columns_of(sample).items():
        if why := _why_no_measure(path, values, len(sample)):
            left_out[path] = why
        elif isinstance(values[0], list):
            fields += [f"{path}[{index}]" for index in range(len(values[0]))]
        else:
            fields.append(path)
    return fields, left_out


def _why_no_measure(path: str, values: list[Any], rows: int) -> str | None:
    first = values[:200]
    if isinstance(values[0], list):
        vectors = all(isinstance(v, list) and len(v) == len(values[0]) for v in first)
        return None if vectors and all(map(is_number, values[0])) else "lists"
    if is_time(path, values):
        return "a time"
    if 2 * sum(map(is_number, first)) <= len(first):
        return "not numbers"
    if 2 * len(values) <= rows:
        return "mostly empty"
    if len({split_currency(v)[1] for v in values if type(v) is str} - {""}) > 1:
        return "several currencies"
    if all(number.is_integer() for number in map(parse_number, first) if number is not None):
        if hints.ID.fits(path) or hints.SHARED_CODE.fits(path) or hints.COUNTER.fits(path):
            return "an id"
        if _counts_rows(values):
            return "the row's number"
        if hints.LABEL.fits(path):
            return "a label"
    return None


def _steps(values: list[Any]) -> list[float]:
    numbers = map(parse_number, values)
    return [b - a for a, b in pairwise(numbers) if a is not None and b is not None]


def _counts_rows(values: list[Any]) -> bool:
    steps, distinct = _steps(values), set(map(parse_number, values))
    if len(distinct) < len(values) and max(filter(None, distinct), default=0) <= _LONGEST_CYCLE:
        return False
    return len(steps) >= 9 and steps.count(1) >= 0.9 * (len(values) - 1)


def find_geo(fields: Sequence[str], sample: Sequence[FlatRecord]) -> Geo | None:
    """Fields that are named for latitude and longitude, and hold degrees."""
    if {_GEOJSON.latitude, _GEOJSON.longitude} <= set(fields) and all(
        abs(parse_number(value_at(record, _GEOJSON.latitude)) or 0) <= 90 for record in sample
    ):
        return _GEOJSON
    columns = {fold_name(path): values for path, values in columns_of(sample).items()}

    def find(names: tuple[str, ...], limit: int) -> str | None:
        found = [field for field in fields if snake_case(field).rpartition("_")[2] in names]
        values = columns.get(fold_name(found[0]), []) if len(found) == 1 else []
        inside = sum(abs(parse_number(value) or 0) <= limit for value in values)
        return found[0] if values and inside >= 0.99 * len(values) else None

    latitude = find(hints.LATITUDES, 90)
    longitude = find(hints.LONGITUDES, 360)
    return Geo(latitude=latitude, longitude=longitude) if latitude and longitude else None


def is_category(values: list[Any]) -> bool:
    distinct = set(map(str, values))
    return len(distinct) <= min(200, max(1, len(values) // 5))


def describes(path: str, values: list[Any]) -> bool:
    """Whether a field that is no measure tells things apart, as a title does and a tag does not."""
    if hints.DESCRIBING.fits(path) or hints.SHARED_CODE.fits(path):
        return not is_category(values) or hints.PLAINLY_DESCRIBING.fits(path)
    if hints.ID.fits(path) or is_time(path, values) or is_category(values):
        return False
    return 2 * sum(map(is_number, values[:200])) <= len(values[:200])


def value_at(record: FlatRecord, path: str) -> object:
    """For the paths that `numeric_fields` gives."""
    if path in record or not (indexed := re.fullmatch(r"(.*)\[(\d+)\]", path)):
        return record.get(path)
    items, index = record.get(indexed[1]), int(indexed[2])
    return items[index] if isinstance(items, list) and index < len(items) else None
