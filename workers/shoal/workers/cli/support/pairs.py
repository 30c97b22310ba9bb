"""Two records side by side, in a terminal."""

from typing import Any

from shoal.schemas.outputs.entities import Explanation, Question, StoredRecord
from shoal.schemas.rows import Member
from shoal.workers.cli.support.printing import print_table, printable, standard_output

_VALUE_CHARS = 36


def name_of(record: Member | StoredRecord) -> str:
    return f"{record.source}/{record.id}"


def print_explanation(explanation: Explanation) -> None:
    left, right = name_of(explanation.left), name_of(explanation.right)
    verdict = "are one entity" if explanation.matched else "are not one entity"
    print(printable(f"{left} and {right} {verdict}. {explanation.reason}"), file=standard_output())
    print(f"Probability {explanation.probability:.3f}, threshold {explanation.threshold:.3f}\n")
    rows = [
        [
            field.field,
            field.kind,
            _shown(field.left),
            _shown(field.right),
            "" if field.similarity is None else f"{field.similarity:.2f}",
            f"{field.evidence:+.2f}",
        ]
        for field in explanation.fields
    ]
    print_table([["field", "kind", left, right, "similarity", "evidence"], *rows])


def _shown(value: Any) -> str:
    text = "" if value is None else str(value)
    return text if len(text) <= _VALUE_CHARS else text[: _VALUE_CHARS - 1] + "…"


def print_question(question: Question) -> None:
    """Values are wrapped and not cut, as the difference may lie at their ends."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    def cells(*values: object) -> list[Text]:
        return [Text("" if value is None else printable(str(value)[:1000])) for value in values]

    titles = cells("", "", name_of(question.left), name_of(question.right))
    table = Table(*(Column(title, overflow="fold") for title in titles), box=None, pad_edge=False)
    for field in question.fields:
        differs = field.similarity is not None and field.similarity < 1
        row = cells("≠" * differs, field.field, field.left, field.right)
        table.add_row(*row, style="bold" if differs else None)
    Console(file=standard_output()).print(table)
