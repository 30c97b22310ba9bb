"""Checks JSON against a local JSON Schema, or the registered one that a message names.

A `$ref` leads to the registry's references or to files beside the local one, never to the network.
"""

import json
from os.path import normpath
from pathlib import Path
from typing import Any

import referencing
from jsonschema import Draft7Validator, SchemaError, validators
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT7

from shoal.schemas.formats import framing
from shoal.schemas.formats.decoder import Refused, unusable_schema
from shoal.schemas.formats.registry import Registry, SchemaText
from shoal.schemas.rows import Message
from shoal.schemas.settings.pipeline import SchemaRegistry
from shoal.schemas.settings.source import Source


class Validation:
    def __init__(self, source: Source, registry: SchemaRegistry | None) -> None:
        self._registry = Registry(
            registry if source.validate else None, "JSON", _validator, source.topic
        )
        self._local = None
        if source.schema:
            try:
                self._local = _validator(_read_with_references(Path(source.schema)))
            except (Refused, OSError, ValueError) as error:
                raise unusable_schema(error) from None

    def check(self, parsed: object, value: bytes, message: Message) -> None:
        framed = framing.header(message, "value") or value
        validator = self._local
        if validator is None or (self._registry and framing.prefix_length(framed)):
            validator = self._registry.get(framing.split(framed)[0])
        try:
            error = next(validator.iter_errors(parsed), None)
        except Unresolvable:
            raise Refused("its JSON Schema refers to a schema that is not at hand") from None
        except ArithmeticError, ValueError:
            raise Refused("the message holds a number that its JSON Schema cannot check") from None
        if error:
            path = list(error.absolute_path)
            if error.validator == "required":
                path.append(next(n for n in error.validator_value if n not in error.instance))
            field = ".".join(map(str, path))[:200] or None
            cause = f"{field or 'the message'} breaks its JSON Schema's `{error.validator}`"
            raise Refused(cause, "field", field)


def _validator(schema: SchemaText) -> Any:
    try:
        contents = json.loads(schema.text)
        kind = validators.validator_for(contents, Draft7Validator)
        kind.check_schema(contents)
        resources = {
            name: referencing.Resource.from_contents(json.loads(text), DRAFT7)
            for name, text in schema.references.items()
        }
    except ValueError, TypeError, SchemaError:
        raise Refused("it is not a valid JSON Schema") from None

    def retrieve(uri: str) -> referencing.Resource[Any]:
        """Finds a reference by its name, after a `$id` has made that name into a URL."""
        return next(found for name, found in resources.items() if uri.endswith(f"/{name}"))

    known: Any = referencing.Registry(retrieve=retrieve)  # type: ignore[call-arg]
    return kind(contents, registry=known.with_resources(resources.items()))


def _read_with_references(path: Path) -> SchemaText:
    texts: dict[str, str] = {}

    def read(name: Path) -> str:
        def follow(node: dict[str, Any]) -> None:
            target = node.get("$ref")
            if isinstance(target, str) and "://" not in target and target.partition("#")[0]:
                other = Path(normpath(name.parent / target.partition("#")[0]))
                if other.as_posix() not in texts:
                    read(other)

        text = texts[name.as_posix()] = (path.parent / name).read_text("utf-8-sig")
        json.loads(text, object_hook=follow)
        return text

    return SchemaText(read(Path(path.name)), texts)
