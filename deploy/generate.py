"""Rewrites what is made from the code: the JSON Schemas, and tables in the docs.

python -m deploy.generate
"""

import re
from pathlib import Path

from shoal.schemas.outputs.dead_letters import DEAD_LETTER_HEADERS
from shoal.schemas.outputs.json_schemas import schema_files
from shoal.workers.metrics import catalogue

ROOT = Path(__file__).parents[1]


def current() -> dict[Path, str]:
    """What each file should hold."""
    metrics = [
        (f"`{entry.name}`", entry.type, ", ".join(entry.labels), entry.meaning)
        for entry in catalogue()
    ]
    headers = [(f"`{name}`", meaning) for name, meaning in DEAD_LETTER_HEADERS.items()]
    files = {ROOT / "deploy/schemas" / name: text for name, text in schema_files().items()}
    for page, title, rows in (("monitoring", "Metric", metrics), ("outputs", "Header", headers)):
        path = ROOT / f"docs/{page}.md"
        files[path] = _with_rows(path.read_text(), title, rows)
    return files


def _with_rows(page: str, first_title: str, rows: list[tuple[str, ...]]) -> str:
    (table,) = re.finditer(rf"^\| {first_title} \|.*\n.*\n((?:\|.*\n)*)", page, re.MULTILINE)
    body = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    return page[: table.start(1)] + body + page[table.end(1) :]


if __name__ == "__main__":
    for path, text in current().items():
        path.write_text(text)
