"""The base of every model's settings. `shoal.engine.model` says how to add a kind of model."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar

from shoal.schemas.settings.base import Settings
from shoal.schemas.settings.source import Scalar

if TYPE_CHECKING:
    from shoal.schemas.mapping.batch import RowMapping
    from shoal.schemas.outputs.shapes import Replacements
    from shoal.schemas.settings.pipeline import Pipeline
    from shoal.schemas.values.points import Floats


class ModelSettings(Settings, frozen=True, kw_only=True, tag_field="type"):
    """A block under `models`, and what it asks of the model's sources. Its tag is its `type`."""

    takes_decisions: ClassVar[bool] = False  # from the topic NAME.MODEL.decisions

    aliases: dict[str, list[str]] = {}
    was: str | None = None  # its first name, under which its state is stored
    fill: bool = False  # whether it reads what its topics held before it began

    @classmethod
    def type_name(cls) -> str:
        return str(cls.__struct_config__.tag)

    @property
    def fields_read(self) -> list[str]:
        """Empty if the model takes whatever its sources hold."""
        raise NotImplementedError

    @property
    def fields_named(self) -> dict[str, list[str]]:
        """By setting, the fields that it speaks of, which the model must read."""
        return {"aliases": list(self.aliases)}

    def default_problem(self, field: str, default: Scalar) -> str | None:
        """What is wrong with a source's `default` for a field, if anything."""
        return None

    def named_values(self, row: Floats, names: Mapping[int, str]) -> dict[str, object]:
        """One row of `Points.values`, as a person would read it. `names` are those of codes."""
        return dict(zip(self.fields_read, row.tolist(), strict=False))

    def output_shapes(self) -> Replacements:
        """For formats with schemas: the types of what its outputs hold of its own fields."""
        return {}

    def mapping(self, pipeline: Pipeline, source: str, model: str) -> RowMapping:
        """Turns a source's messages into rows. Mapping builds on settings, so import it here."""
        raise NotImplementedError
