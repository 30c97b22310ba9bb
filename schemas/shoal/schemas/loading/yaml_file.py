"""YAML as plain data, with no duplicate keys and none of YAML 1.1's surprising scalars."""

import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml

from shoal.schemas.errors import UsageError

_TAG = "tag:yaml.org,2002:"


class _Loader(yaml.SafeLoader):
    """Leaves `no`, `on`, `007`, `1:30` and dates as the text that they are."""

    yaml_implicit_resolvers: dict[Any, Any] = {}

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        lines: dict[str, int] = {}
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                line = key.start_mark.line + 1
                if key.value in lines:
                    raise UsageError(
                        f"line {line}: the key {key.value!r} is already given on line "
                        f"{lines[key.value]}; remove or rename one"
                    )
                lines[key.value] = line
        return super().construct_mapping(node, deep)


for _name, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"0|-?[1-9](?:[0-9]{0,30}|[0-9]{0,2}(?:_[0-9]{3}){1,9})",
    "float": r"-?(?:(?:0|[1-9][0-9]*)?\.[0-9]+(?:[eE][-+]?[0-9]+)?|[1-9][eE][-+]?[0-9]{1,2})",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(_TAG + _name, re.compile(f"(?:{_pattern})$"), None)


def read_yaml(path: Path) -> object:
    try:
        return yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise UsageError(f"cannot be read: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        # PyYAML quotes the line and its tokens, which may be a password.
        problem = re.sub(r""" ?(['"])(?!<)[^'"]{3,}\1""", "", error.problem or "")
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UsageError(
            f"line {line}: not valid YAML: {problem}; check the indentation, and quote "
            "values that hold ${...} or punctuation"
        ) from None
    except UsageError:
        raise
    except yaml.YAMLError, RecursionError, ValueError, LookupError, AttributeError:
        raise UsageError("is not a YAML text file") from None
