"""What each field of two records does for their match.

The prior weighs fields together, and one that others make needless would seem to count for nothing.
So a field's evidence is the mean of what it is worth alone, against chance, and of what it adds to
all the others. For that, an agreeing field is left out of one record, and a differing one is made
to agree.
"""

from typing import Any, NamedTuple

from msgspec.structs import replace

from shoal.engine.scmr.compare.features import PARTLY, Field
from shoal.engine.scmr.compare.folding import words_in
from shoal.engine.scmr.compare.network import FIELD_ODDS_SCALE
from shoal.engine.scmr.compare.profiles import COLUMN, FIELD_COUNT
from shoal.engine.scmr.probes import compare
from shoal.engine.scmr.store.entries import Entry
from shoal.engine.scmr.store.memory import Memory
from shoal.engine.scmr.store.ontology import FIELD_KINDS
from shoal.schemas.outputs.entities import FieldComparison
from shoal.schemas.values.text import flat_text

_FOUND = 0.5  # the share of an unpaired field's words that make it worth showing where they are
_READ_CHARACTERS = 1000


class _Met(NamedTuple):
    """A field's counterpart in the other record."""

    name: str
    similarity: float
    agrees: bool
    alone: float  # log-odds


def log_odds(memory: Memory, slots: tuple[int, int], entries: list[Entry]) -> float:
    """Of two records, if they were these entries."""
    with memory.borrowing(entries) as starts:
        return compare(memory.s, *slots, *starts)


def _words(value: object) -> set[bytes]:
    return words_in(flat_text(value)[:_READ_CHARACTERS])


def _counterparts(
    memory: Memory, slots: tuple[int, int], entries: list[Entry], names: list[dict[int, str]]
) -> tuple[float, list[dict[str, _Met]]]:
    s, w = memory.s, memory.work
    with memory.borrowing(entries) as starts:
        odds = compare(s, *slots, *starts)
        sides = [w["sides"][row, : s.arena[at + FIELD_COUNT]] for row, at in enumerate(starts)]
        named = [[names[row][s.arena[at + COLUMN]] for at in sides[row]["at"]] for row in (0, 1)]
    met: list[dict[str, _Met]] = [{}, {}]
    twins = [(i, j) for i, j in enumerate(sides[0]["twin"]) if j >= 0 and sides[1]["twin"][j] == i]
    for (i, j), paired in zip(twins, w["paired"][: w["paired_count"]], strict=False):
        likeness, weight = paired["features"][[Field.LIKENESS, Field.FELLEGI_SUNTER]].tolist()
        verdict = likeness, bool(paired["level"] >= PARTLY), weight / FIELD_ODDS_SCALE
        met[0][named[0][i]] = _Met(named[1][j], *verdict)
        met[1][named[1][j]] = _Met(named[0][i], *verdict)
    for row in (0, 1):
        ours, theirs = entries[row].fields or {}, entries[1 - row].fields or {}
        for name, tally in zip(named[row], sides[row]["words"], strict=True):
            if name not in met[row] and (share := float(tally["near"] / tally["mass"])) >= _FOUND:
                words = _words(ours[name])
                shared = {other: len(words & _words(theirs[other])) for other in named[1 - row]}
                if any(shared.values()):
                    holder = max(shared, key=shared.__getitem__)
                    met[row][name] = _Met(holder, share, True, float(tally["near"]))
    return odds, met


def _with(entry: Entry, name: str, value: object) -> Entry:
    fields = (entry.fields or {}) | {name: value}
    embeddings = {n: vector for n, vector in (entry.embeddings or {}).items() if n != name}
    return replace(entry, fields=fields, embeddings=embeddings)


def compare_fields(
    memory: Memory, slots: tuple[int, int], entries: list[Entry]
) -> list[FieldComparison]:
    """Where one record lacks a field, its side shows the value that this one was compared with."""
    ontology = memory.ontology
    records = [entry.fields or {} for entry in entries]
    layouts = [ontology.layout(entry.source, entry.fields or ()) for entry in entries]
    names = [dict(zip(*pair, strict=True)) for pair in zip(layouts, records, strict=True)]
    odds, met = _counterparts(memory, slots, entries, names)
    found: dict[str, FieldComparison] = {}
    for row in (0, 1):
        for column, (name, value) in zip(layouts[row], records[row].items(), strict=True):
            field, kind = ontology.field_name(column) or name, memory.s.columns["kind"][column]
            absent: Any = ("right", "left")[row]  # unless it turns up there
            shown = found.setdefault(
                field, FieldComparison(field, FIELD_KINDS[kind], None, None, None, 0.0, absent)
            )
            shown.lacking = absent if shown.lacking == absent else None
            setattr(shown, ("left", "right")[row], value)
            if shown.similarity is None and (other := met[row].get(name)):
                theirs = records[1 - row][other.name]
                setattr(shown, absent, theirs)
                tried = list(entries)
                tried[row] = _with(entries[row], name, None if other.agrees else theirs)
                gain = odds - log_odds(memory, slots, tried)
                shown.similarity = min(round(other.similarity, 4), 1.0)
                signed = max if other.agrees else min
                shown.evidence = (signed(gain, 0.0) + signed(other.alone, 0.0)) / 2
    return list(found.values())
