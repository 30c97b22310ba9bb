"""Turns plain data into settings, naming the exact key at fault.

msgspec's own errors leave out the keys of dictionaries and quote values, so the walk is ours.
A value is only ever shown with `repr`, which is what `Substitution.conceal` looks for.
"""

from contextlib import suppress
from typing import Any

import msgspec
from msgspec import inspect as types

from shoal.schemas.errors import UsageError
from shoal.schemas.settings.model import ModelSettings
from shoal.schemas.settings.pipeline import MODEL_TYPES
from shoal.schemas.values.names import suggest

_WORDS: dict[type, str] = {
    types.StrType: "text",
    types.IntType: "a whole number",
    types.FloatType: "a number",
    types.BoolType: "true or false",
    types.ListType: "a list",
    types.DictType: "a block of keys",
    types.StructType: "a block of keys",
}
_SCALARS: dict[type, type] = {
    types.StrType: str,
    types.IntType: int,
    types.FloatType: float,
    types.BoolType: bool,
}


def convert[T](value: object, target: type[T]) -> T:
    converted: T = _convert(value, types.type_info(target), "")
    return converted


def choices_of(expected: types.Type) -> tuple[types.Type, ...]:
    """The members of a union. A model's block may be of any type of model."""
    if isinstance(expected, types.StructType) and expected.cls is ModelSettings:
        return types.multi_type_info(MODEL_TYPES)
    choices = expected.types if isinstance(expected, types.UnionType) else (expected,)
    return tuple(c.type if isinstance(c, types.Metadata) else c for c in choices)


def _fault(path: str, problem: str) -> UsageError:
    return UsageError(f"{path.lstrip('.') or 'the pipeline'}: {problem}")


def _convert(value: Any, expected: types.Type, path: str) -> Any:
    choices = choices_of(expected)
    for choice in choices:
        match choice, value:
            case (types.NoneType(), None) | (types.AnyType(), _):
                return value
            case types.StructType(), dict():
                return _convert_block(value, _pick_block(value, choices, path), path)
            case types.DictType(value_type=item_type), dict():
                return {k: _convert(item, item_type, f"{path}.{k}") for k, item in value.items()}
            case types.ListType(item_type=item_type), list():
                return [_convert(item, item_type, f"{path}[{i}]") for i, item in enumerate(value)]
            case types.LiteralType(values=allowed), str() | int():
                if value in allowed:
                    return value
                hint = suggest(str(value), map(str, allowed))
                raise _fault(path, f"{value!r} is not allowed; {hint}")
            case types.CustomType(cls=quantity), str() | int() | float():
                try:
                    return quantity.parse(value)  # type: ignore[attr-defined]
                except ValueError as error:
                    raise _fault(path, str(error)) from None
    return _convert_scalar(value, choices, path)


def _convert_scalar(value: object, choices: tuple[types.Type, ...], path: str) -> object:
    scalars = [_SCALARS[type(choice)] for choice in choices if type(choice) in _SCALARS]
    if type(value) in scalars:
        return value
    if str in scalars and type(value) is int:  # a column named 2024
        return str(value)
    if bool in scalars and value in ("yes", "no"):
        return value == "yes"
    for scalar in scalars:  # what came from the environment is text
        with suppress(msgspec.ValidationError):
            return msgspec.convert(value, scalar, strict=False)
    words = dict.fromkeys(
        _WORDS.get(type(choice), "text") for choice in choices if type(choice) is not types.NoneType
    )
    problem = f"{'is empty; it ' if value is None else ''}must be {' or '.join(words)}"
    blocks = [choice for choice in choices if isinstance(choice, types.StructType)]
    if len(blocks) == 1:
        problem += f" ({', '.join(field.encode_name for field in blocks[0].fields)})"
    raise _fault(path, problem)


def _pick_block(
    value: dict[str, Any], choices: tuple[types.Type, ...], path: str
) -> types.StructType:
    blocks = {str(c.tag): c for c in choices if isinstance(c, types.StructType)}
    first = next(iter(blocks.values()))
    if first.tag_field is None:
        return first
    tag = value.get(first.tag_field)
    if not isinstance(tag, str):
        raise _fault(f"{path}.{first.tag_field}", f"is needed; choose from {', '.join(blocks)}")
    if tag not in blocks:
        raise _fault(f"{path}.{first.tag_field}", f"{tag!r} is not allowed; {suggest(tag, blocks)}")
    return blocks[tag]


def _convert_block(value: dict[str, Any], block: types.StructType, path: str) -> object:
    fields = {field.encode_name: field for field in block.fields}
    for key in value:
        if key not in fields and key != block.tag_field:
            raise _fault(f"{path}.{key}", f"unknown key; {suggest(key, fields)}")
    given = {}
    for key, field in fields.items():
        if value.get(key) is not None:
            given[field.name] = _convert(value[key], field.type, f"{path}.{key}")
        elif field.required:
            raise _fault(f"{path}.{key}", "is needed; add it")
    try:
        return block.cls(**given)
    except ValueError as error:  # from the block's own checks
        raise _fault(path, str(error)) from None
