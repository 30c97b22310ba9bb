"""The shapes of what outputs hold of a model's own fields. They follow from its settings alone."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from anyascii import anyascii

from shoal.schemas.outputs.clusters import Label
from shoal.schemas.outputs.entities import Entity
from shoal.schemas.outputs.shapes import (
    DOUBLE,
    TEXT,
    Replacements,
    Shape,
    after,
    array_of,
    map_of,
    optional,
    struct_of,
)
from shoal.schemas.settings.clusters import ClusterSettings
from shoal.schemas.settings.entities import EntitySettings, FieldKind
from shoal.schemas.values.places import parse_place
from shoal.schemas.values.text import flat_text

Read = Callable[[Any], Any]  # gives None for a value that does not fit


def _number(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and type(value) is not bool else None


def _place(value: object) -> dict[str, float] | None:
    found = parse_place(flat_text(value))
    return found and {"lat": found[0], "lon": found[1]}


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


_BY_KIND: dict[FieldKind | None, tuple[Read, Shape]] = {
    "number": (_number, DOUBLE),
    "duration": (_number, DOUBLE),
    "location": (_place, struct_of("Place", {"lat": DOUBLE, "lon": DOUBLE})),
    "list": (_listed, array_of(TEXT)),
}


def _typed(kind: FieldKind | None, keeps_all: bool) -> tuple[Read, Shape]:
    read, shape = _BY_KIND.get(kind, (lambda value: value, TEXT))
    if not keeps_all or kind == "list":
        return read, shape

    def read_all(values: object) -> list[object] | None:
        items = list(map(read, _listed(values)))
        return None if None in items else items

    return read_all, array_of(shape)


def column_names(fields: Iterable[str]) -> dict[str, str]:
    """Each field by a name that Avro allows. Those that have one already keep it."""
    fields = list(fields)
    names = {field: field for field in fields if re.fullmatch(r"[A-Za-z_]\w*", field, re.ASCII)}
    for field in sorted(set(fields) - names.keys()):
        name = re.sub(r"\W|^(?=\d)|^$", "_", anyascii(field), flags=re.ASCII)
        while name in names.values():
            name += "_"
        names[field] = name
    return {names[field]: field for field in fields}


def of_entities(model: EntitySettings) -> Replacements:
    origins = {"origins": map_of(after(_listed, array_of(TEXT)))}
    if not model.fields:
        return {(Entity, "record"): {"record": map_of(TEXT)}, (Entity, "origins"): origins}
    rules = {name.casefold(): rule for name, rule in model.merge.items()}
    typed = {
        field: _typed(model.fields.get(field), rules.get(field.casefold()) == "all")
        for field in model.fields_read
    }

    def unfit(record: dict[str, Any]) -> dict[str, Any]:
        return {n: v for n, v in record.items() if n not in typed or typed[n][0](v) is None}

    names = column_names(typed)
    fields = {name: optional(after(*typed[field])) for name, field in names.items()}
    record = {"record": struct_of("Record", fields, names), "unfit": after(unfit, map_of(TEXT))}
    return {(Entity, "record"): record, (Entity, "origins"): origins}


def of_clusters(model: ClusterSettings) -> Replacements:
    shapes = dict.fromkeys(model.named("number"), DOUBLE)
    shapes |= dict.fromkeys(model.named("category"), TEXT)
    names = column_names(field for field in model.fields if field in shapes)
    point = struct_of("Point", {n: optional(shapes[field]) for n, field in names.items()}, names)
    named = after(lambda values: dict(zip(model.fields, values, strict=True)), point)
    return {(Label, "point"): {"point": optional(named)}}
