"""A model of `type: entities`."""

from typing import TYPE_CHECKING, ClassVar, Literal

from shoal.schemas.settings.base import Duration, Settings
from shoal.schemas.settings.model import ModelSettings

if TYPE_CHECKING:
    from shoal.schemas.mapping.batch import RowMapping
    from shoal.schemas.outputs.shapes import Replacements
    from shoal.schemas.settings.pipeline import Pipeline

EMBEDDING_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
FieldKind = Literal[
    "text",
    "name",
    "identifier",
    "category",
    "number",
    "date",
    "duration",
    "location",
    "list",
    "embedding",
    "person",
    "organization",
    "address",
    "email",
    "phone",
]  # stored by position, so a new one goes last
MergeRule = Literal["priority", "latest", "commonest", "longest", "all"]


class EntityWindow(Settings, frozen=True, kw_only=True):
    """What stays in memory. Entities untouched for longer solidify to disk."""

    records: int | None = None
    duration: Duration | None = None

    def __post_init__(self) -> None:
        if (self.records is None) == (self.duration is None):
            raise ValueError("a window needs either `records` or `duration`")
        if self.records is not None and self.records < 1:
            raise ValueError("a window needs at least one record")
        if self.duration is not None and self.duration < 1:
            raise ValueError("a window needs a duration above zero")


class EntitySettings(ModelSettings, frozen=True, kw_only=True, tag="entities"):
    """The records that describe one real thing."""

    takes_decisions: ClassVar[bool] = True

    fields: dict[str, FieldKind] = {}
    scope: str | None = None
    window: EntityWindow = EntityWindow(records=300_000)
    synonyms: dict[str, list[str]] = {}  # a word or phrase, and the others that mean the same
    must_agree: list[str] = []  # records that differ in one of these fields never share an entity
    priority: list[str] = []  # the sources whose values the merged record prefers, best first
    merge: dict[str, MergeRule] = {}  # how the merged record chooses a field's value
    threshold: float = 0.5  # the probability above which records match
    embedding_model: str = EMBEDDING_MODEL

    def __post_init__(self) -> None:
        meanings: dict[str, str] = {}
        for meaning, others in self.synonyms.items():
            for phrase in (meaning, *others):
                if not any(character.isalnum() for character in phrase):
                    raise ValueError(f"the synonym {phrase!r} has no letter or digit")
                if meanings.setdefault(phrase.casefold(), meaning) != meaning:
                    raise ValueError(f"the synonym {phrase!r} is given two meanings")
        if len(set(self.priority)) < len(self.priority):
            raise ValueError("`priority` names a source twice")
        if not 0 < self.threshold < 1:
            raise ValueError("`threshold` is a probability: above 0, and below 1")

    @property
    def fields_read(self) -> list[str]:
        others = filter(None, (self.scope, *self.must_agree))
        return list(dict.fromkeys([*self.fields, *others])) if self.fields else []

    @property
    def fields_named(self) -> dict[str, list[str]]:
        return super().fields_named | {"merge": list(self.merge)}

    def output_shapes(self) -> Replacements:
        from shoal.schemas.outputs.model_fields import of_entities

        return of_entities(self)

    def mapping(self, pipeline: Pipeline, source: str, model: str) -> RowMapping:
        from shoal.schemas.mapping.records import RecordMapping

        return RecordMapping(pipeline, source, model, self)
