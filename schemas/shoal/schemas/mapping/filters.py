"""A source's `where`. Values compare as text or as numbers, so every format filters alike."""

from collections import Counter
from collections.abc import Callable

from msgspec.structs import replace

from shoal.schemas.formats.placeholders import UNAVAILABLE
from shoal.schemas.mapping.batch import Batch
from shoal.schemas.mapping.fields import Field
from shoal.schemas.mapping.frame import Cells
from shoal.schemas.mapping.kinds import spell
from shoal.schemas.settings.source import Condition, FieldRule, Scalar, Source
from shoal.schemas.values.dates import parse_iso
from shoal.schemas.values.numbers import parse_number
from shoal.schemas.values.text import as_text


def rows_left_out(source: Source, batch: Batch) -> set[int]:
    """A deletion always passes: it no longer has the values that a condition asks about."""
    dropped: set[int] = set()
    for path, written in source.where.items():
        rule = written if isinstance(written, Condition) else Condition(one_of=_listed(written))
        cells = _typed_cells(source, batch, path, rule) if batch.is_table else batch.cells(path)
        holds = _test(rule, source.decimal)
        dropped.update(row for row, cell in enumerate(cells) if not holds(cell))
    return dropped - batch.deletions - batch.faults.keys()


def _typed_cells(source: Source, batch: Batch, path: str, rule: Condition) -> Cells:
    """Without a schema, only the source's `scale` and the condition say what a value means."""
    rules = source.rules.items()
    own = (name for name, r in rules if r.scale is not None and (r.paths or [name]) == [path])
    scaled = FieldRule(scale=source.rules[name].scale) if (name := next(own, None)) else None
    field = Field(path, replace(source, fields={path: scaled} if scaled else {}))
    cells, choices = batch.cells(path), [*(rule.one_of or ()), *_listed(rule.none_of or [])]
    if scaled:
        return [
            c if n != n else n for c, n in zip(cells, field.numbers(cells).tolist(), strict=True)
        ]
    if choices and all(isinstance(choice, str) and parse_iso(choice) for choice in choices):
        dates = spell(field, "date", cells, batch, {})
        return [date if type(c) is int else c for c, date in zip(cells, dates, strict=True)]
    if rule.min is not None or rule.max is not None:
        for row, cell in enumerate(cells):
            if (
                row not in batch.deletions
                and parse_number(cell) is None
                and field.lacks_scale(cell)
            ):
                batch.faults.setdefault(row, field.fault(cell, "a number"))
    return cells


def rows_in_doubt(source: Source, batch: Batch) -> Counter[int]:
    """For each row, how many conditions ask about a column that Debezium has left out."""
    columns = (cells for cells in map(batch.cells, source.where) if UNAVAILABLE in cells)
    return Counter(
        row for cells in columns for row, cell in enumerate(cells) if cell == UNAVAILABLE
    )


def _test(rule: Condition, decimal: str | None) -> Callable[[object], bool]:
    is_wanted = None if rule.one_of is None else _among(rule.one_of, decimal)
    is_unwanted = None if rule.none_of is None else _among(_listed(rule.none_of), decimal)
    low = float("-inf") if rule.min is None else rule.min
    high = float("inf") if rule.max is None else rule.max

    def holds(cell: object) -> bool:
        if cell == UNAVAILABLE:  # the model knows whether it held before
            return True
        if rule.exists is not None and rule.exists == (cell is None or cell == ""):
            return False
        if (is_wanted and not is_wanted(cell)) or (is_unwanted and is_unwanted(cell)):
            return False
        if rule.min is None and rule.max is None:
            return True
        number = parse_number(cell, decimal)
        return number is not None and low <= number <= high

    return holds


def _listed(written: Scalar | list[Scalar]) -> list[Scalar]:
    return written if isinstance(written, list) else [written]


def _among(choices: list[Scalar], decimal: str | None) -> Callable[[object], bool]:
    texts = set(map(as_text, choices))
    truths = {as_text(choice) for choice in choices if isinstance(choice, bool)}
    numbers = {c for c in choices if type(c) in (int, float) and abs(float(c)) < 2**53}

    def is_among(cell: object) -> bool:
        if cell is None or isinstance(cell, list):
            return any(map(is_among, cell or ()))
        text = cell if isinstance(cell, str) else as_text(cell)
        if text in texts or (truths and text.lower() in truths):
            return True
        return bool(numbers) and parse_number(cell, decimal) in numbers

    return is_among
