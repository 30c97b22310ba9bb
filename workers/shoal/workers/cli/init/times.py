"""Times in a sample that are written as numbers, as Debezium writes them without a schema."""

from collections.abc import Iterable
from typing import Any

from shoal.schemas.values import hints
from shoal.schemas.values.dates import DAY_MS, format_time, is_date, parse_time_ms
from shoal.workers.cli.support.roles import columns_of
from shoal.workers.files.guessing import FlatRecord

_DAYS = range(-45_000, 45_000)  # since 1970: the years 1847 to 2093
_SMALL = range(2200)  # days of a month, counts of days, and years
_SHARED = 0.2  # of a column's values are another source's dates, which is past chance
_EARLIEST_AUDIT_MS = 9e11  # 1998


def written_days(samples: Iterable[list[FlatRecord]]) -> set[str]:
    values = (value for records in samples for record in records for value in record.values())
    return {value for value in values if type(value) is str and len(value) == 10 and is_date(value)}


def spell_dates(records: list[FlatRecord], days: set[str]) -> None:
    """Rewrites the columns that count days since 1970, if their names or other sources say so."""
    for path, values in columns_of(records).items():
        are_days = all(type(value) is int and value in _DAYS for value in values)
        if not are_days or all(value in _SMALL for value in values):
            continue
        spelled = {value: format_time(value * DAY_MS) for value in values}
        if hints.DAY.fits(path) or len(days & set(spelled.values())) > _SHARED * len(spelled):
            for record in records:
                if path in record:
                    record[path] = spelled[record[path]]


def is_audit_time(values: list[Any]) -> bool:
    return all(
        (type(value) is str and is_date(value)) or (parse_time_ms(value) or 0) > _EARLIEST_AUDIT_MS
        for value in values[:100]
    )
