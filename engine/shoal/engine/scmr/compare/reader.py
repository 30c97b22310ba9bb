"""Puts records' profiles in the arena, with the sources and columns that this model knows."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from shoal.engine.scmr.compare.profiles import name_columns
from shoal.engine.scmr.compare.speller import Speller
from shoal.engine.scmr.state import State, grow
from shoal.engine.scmr.store.entries import Entry
from shoal.engine.scmr.store.ontology import MAX_SOURCES, Ontology


def read_profiles(
    s: State,
    speller: Speller,
    ontology: Ontology,
    entries: Sequence[Entry],
    spelled: Sequence[bytes | None] = (),
) -> NDArray[np.int64]:
    """Returns where each starts. `spelled` has those that a map agent has made."""
    starts, end = np.zeros(len(entries), np.int64), max(int(s.work["arena"][0]), 1)
    lacking = np.ones(len(entries), np.bool_)
    if given := list(filter(None, spelled)):
        lacking = np.array([not profile for profile in spelled])
        cells = np.frombuffer(b"".join(given), np.int32)
        grow(s.arena, end + len(cells))
        s.arena[end : end + len(cells)] = cells
        *starts[~lacking], end = accumulate((len(p) // cells.itemsize for p in given), initial=end)
    if len(given) < len(entries):
        rest = [entries[at] for at in np.flatnonzero(lacking).tolist()] if given else entries
        starts[lacking], end = speller.write(rest, s.arena, end)
    s.work["arena"] = end
    columns: list[int] = []
    for entry in entries:
        layout = ontology.layout(entry.source, entry.fields or ())
        columns += ontology.sources.get(entry.source, MAX_SOURCES - 1), len(layout), *layout
    name_columns(s.arena, starts, np.array(columns, np.int32))
    return starts
