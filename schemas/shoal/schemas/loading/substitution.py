"""Fills in `${VAR}`, `${VAR:-default}` and `${file:PATH}`. `$${` is a literal `${`.

Values are filled in after the YAML is parsed, so they can never add keys to it.
"""

import os
import re
from pathlib import Path

from shoal.schemas.errors import UsageError

MAX_VALUES = 100_000  # YAML aliases can make a small file stand for a huge one
_MAX_NESTING = 16
_REFERENCE = re.compile(r"\$\$\{|\$\{(?:file:([^-}][^}]*)\}|([A-Za-z_]\w*)(?::-([^}]*))?\})?")


class Substitution:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._written: dict[str, str] = {}  # by what it became
        self._values = 0

    def apply(self, value: object, path: tuple[str, ...] = ()) -> object:
        self._values += 1
        if self._values > MAX_VALUES or len(path) > _MAX_NESTING:
            raise UsageError("the pipeline is too large or too deep; look for a YAML alias loop")
        if isinstance(value, dict):
            return {str(key): self.apply(item, (*path, str(key))) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.apply(item, (*path, str(index))) for index, item in enumerate(value)]
        if not isinstance(value, str) or "${" not in value:
            return value
        filled = _REFERENCE.sub(lambda found: self._look_up(found, ".".join(path)), value)
        self._written[filled] = value
        return filled

    def conceal(self, message: str) -> str:
        """Puts back what the file says wherever a message quotes a filled-in value."""
        for filled, written in self._written.items():
            message = message.replace(repr(filled), repr(written))
        return message

    def _look_up(self, found: re.Match[str], path: str) -> str:
        file, variable, default = found.groups()
        if found[0] == "$${":
            return "${"
        if file:
            try:
                return (self._folder / file).read_text(encoding="utf-8").rstrip("\r\n")
            except (OSError, ValueError) as error:
                why = getattr(error, "strerror", "it is not UTF-8 text")
                raise UsageError(f"{path}: cannot read the file {file}: {why}") from None
        if not variable:
            raise UsageError(
                f"{path}: write ${{VAR}}, ${{VAR:-default}} or ${{file:PATH}}; "
                "a plain ${ is written $${"
            )
        if default is not None:
            return os.environ.get(variable) or default
        if variable not in os.environ:
            raise UsageError(
                f"{path}: the environment variable {variable} is not set; "
                f"set it, or write ${{{variable}:-default}}"
            )
        return os.environ[variable]
