"""The outputs' types in the terms that Avro and Kafka Connect share.

Neither has a type for any value, and a sink's columns cannot change with each message. So a shape
also makes each value fit it.
"""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import UNSET, inspect

from shoal.schemas.values.text import as_text

Type = Literal["string", "int64", "double", "boolean", "array", "map", "struct"]


def _same(value: object) -> object:
    return value


class Shape(NamedTuple):
    type: Type
    fit: Callable[[Any], Any] = _same  # never given None
    is_optional: bool = False
    item: Shape | None = None  # of an array or a map
    fields: Mapping[str, Shape] = {}
    name: str = ""  # of a struct


# By a struct's field: the fields that take its place, each of which is given its value.
Replacements = Mapping[tuple[type, str], Mapping[str, Shape]]


def written(value: object) -> str:
    """Any value as text. That of a list or an object is its JSON."""
    return msgspec.json.encode(value).decode() if isinstance(value, list | dict) else as_text(value)


TEXT, DOUBLE = Shape("string", written), Shape("double")
_PLAIN = {
    inspect.StrType: Shape("string"),
    inspect.IntType: Shape("int64"),
    inspect.FloatType: DOUBLE,
    inspect.BoolType: Shape("boolean"),
}


def optional(shape: Shape) -> Shape:
    return shape._replace(is_optional=True)


def after(read: Callable[[Any], Any], shape: Shape) -> Shape:
    """The shape of what `read` makes of a value."""
    return shape._replace(fit=lambda value: _fitted(shape, read(value)))


def array_of(item: Shape) -> Shape:
    fit = _same if item.fit is _same else lambda items: [_fitted(item, one) for one in items]
    return Shape("array", fit, item=item)


def map_of(item: Shape) -> Shape:
    def fit(entries: dict[str, Any]) -> dict[str, Any]:
        return {name: _fitted(item, value) for name, value in entries.items()}

    return Shape("map", _same if item.fit is _same else fit, item=item)


def struct_of(
    name: str, fields: Mapping[str, Shape], reads: Mapping[str, str] | None = None
) -> Shape:
    """Of a dictionary or a struct. `reads` has the fields whose values go by other names there."""
    plan = [(field, (reads or {}).get(field, field), shape) for field, shape in fields.items()]

    def fit(value: Any) -> dict[str, Any]:
        get = (value if isinstance(value, dict) else msgspec.structs.asdict(value)).get
        return {field: _fitted(shape, get(own)) for field, own, shape in plan}

    return Shape("struct", fit, fields=fields, name=name)


def shape_of(struct: type, replacements: Replacements | None = None) -> Shape:
    return _shape(inspect.type_info(struct), replacements or {})


def _fitted(shape: Shape, value: object) -> Any:
    return None if value is None or value is UNSET else shape.fit(value)


def _shape(hint: inspect.Type, replacements: Replacements) -> Shape:
    match hint:
        case inspect.StructType():
            return _struct(hint, replacements)
        case inspect.UnionType(types=(one, inspect.NoneType()) | (inspect.NoneType(), one)):
            return optional(_shape(one, replacements))
        case inspect.ListType() | inspect.VarTupleType():
            return array_of(_shape(hint.item_type, replacements))
        case inspect.TupleType() if len(set(map(type, hint.item_types))) == 1:
            return after(list, array_of(_shape(hint.item_types[0], replacements)))
        case inspect.DictType():
            return map_of(_shape(hint.value_type, replacements))
        case inspect.LiteralType():
            return TEXT
    return _PLAIN.get(type(hint), optional(TEXT))


def _struct(hint: inspect.StructType, replacements: Replacements) -> Shape:
    fields, reads = dict[str, Shape](), dict[str, str]()
    if hint.tag_field:  # it is no attribute, so it is read beside one that is always there
        fields[hint.tag_field] = after(lambda _: hint.tag, TEXT)
        reads[hint.tag_field] = hint.fields[0].name
    for field in hint.fields:
        shape = _shape(field.type, replacements)
        can_be_unset = not field.required and field.default is field.default_factory
        own = {field.encode_name: optional(shape) if can_be_unset else shape}
        fields |= (given := replacements.get((hint.cls, field.name), own))
        reads |= dict.fromkeys(given, field.name)
    return struct_of(hint.cls.__name__, fields, reads)
