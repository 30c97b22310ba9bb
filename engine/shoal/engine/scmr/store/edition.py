"""The settings that shape stored state, and how they read a record that others stored."""

from collections.abc import Collection, Mapping
from typing import Any
from zlib import crc32

import msgspec

from shoal.schemas.settings.entities import EMBEDDING_MODEL, EntitySettings, MergeRule
from shoal.schemas.values.names import fold_name
from shoal.schemas.values.text import flat_text

_SPELLING = 2  # the version of the way from values to blocks
# By source, and then by field: the paths that it is read from. Several are joined.
Paths = Mapping[str, Mapping[str, list[str]]]


def _digest(*settings: object) -> int:
    return crc32(msgspec.json.encode(settings, order="sorted"))


class Edition(msgspec.Struct, kw_only=True):
    spelling: int = 1  # a digest of all that turns values into blocks; 1 is format 1's
    embedder: int = 0  # of the embedding model; 0 is the default one
    embedded: list[str] = []
    rules: int = 0  # of the other settings that place records
    unique: list[str] = []
    read: dict[str, list[str]] = {}  # each field that is read, and its aliases; empty if all are
    paths: dict[str, dict[str, list[str]]] = {}
    former_names: dict[str, dict[str, list[str]]] = {}  # by source: of fields with the same paths
    priority: list[str] = []
    merge: dict[str, MergeRule] = {}
    audience: str = (
        ""  # the model's name and the outputs' format, unless they are the first and JSON
    )

    def view(self, source: str, stored: dict[str, Any]) -> dict[str, Any]:
        """A stored record, as nearly as may be as the mapping would now give it."""
        if not self.read:
            return stored
        held, found = {fold_name(name): value for name, value in stored.items()}, {}
        for field, aliases in self.read.items():
            paths = self.paths.get(source, {}).get(field, [])
            names = [field, *self.former_names.get(source, {}).get(field, ())]
            names += paths if len(paths) == 1 else aliases
            if values := [held[key] for key in map(fold_name, names) if key in held]:
                found[field] = values[0]
            elif parts := [held[key] for key in map(fold_name, paths) if key in held]:
                found[field] = " ".join(map(flat_text, parts))
        return found


def edition_of(
    settings: EntitySettings,
    unique: Collection[str],
    paths: Paths | None,
    audience: str,
    former: Edition,
) -> Edition:
    """Only a pipeline has `paths`, and only there do `fields` leave others out."""
    read = [] if paths is None else settings.fields_read
    embedded = [name for name, kind in settings.fields.items() if kind == "embedding"]
    embedder = _digest(settings.embedding_model) ^ _digest(EMBEDDING_MODEL) if embedded else 0
    former_names = {
        source: {
            field: sorted(
                {*former.former_names.get(source, {}).get(field, ())}
                | {name for name, old in former.paths.get(source, {}).items() if old == wanted}
                - {field}
            )
            for field, wanted in fields.items()
        }
        for source, fields in (paths or {}).items()
    }
    reading = settings.fields, sorted(read), settings.scope, settings.synonyms, embedder
    return Edition(
        spelling=_digest(_SPELLING, *reading),
        embedder=embedder,
        embedded=embedded,
        rules=_digest(sorted(settings.must_agree), settings.threshold),
        unique=sorted(unique),
        read={field: settings.aliases.get(field, []) for field in read},
        paths={source: dict(fields) for source, fields in (paths or {}).items()},
        former_names=former_names,
        priority=settings.priority,
        merge=settings.merge,
        audience=audience,
    )
