"""What an entity model publishes, and what its queries return."""

from typing import Any, Literal

import msgspec

from shoal.schemas.rows import Member


class Entity(msgspec.Struct, gc=False):
    """One real thing: its records, and one record merged from them.

    `origins` names the record that gave each merged value, as SOURCE/ID, and `sources` its source.
    A field that keeps all its values has a list of origins, one for each. `density` is the mean
    similarity of the members to `center`, from 0 to 1. `size` counts every member: an entity too
    large for one message lists only the first of them, and the links topic has them all.
    """

    id: str
    version: int
    size: int
    members: list[Member]
    record: dict[str, Any]
    sources: dict[str, str]
    density: float
    center: Member
    origins: dict[str, str | list[str]] = {}


class Link(msgspec.Struct, gc=False):
    """The entity that one record belongs to, and how sure that is: 1 for a record on its own."""

    source: str
    id: str
    entity: str
    probability: float = 1.0


class EntityEvent(msgspec.Struct, gc=False, omit_defaults=True):
    """A step in an entity's life, or a field newly aligned with another.

    `merged`: the entities in `others` ended, and `entity` survives with their records.
    `split`: `entity` keeps its id, and the entities in `others` are new parts of it.
    `mapped`: `field` of `source` was found to hold what other sources call `to`.

    A merge or a split moves `moved` records, of which `records` lists the first hundred. Its
    `reason` is what set it off, and `cause` the record that was written, deleted or ruled on.
    """

    type: Literal["born", "merged", "split", "ended", "solidified", "mapped"]
    entity: str | None = None
    others: tuple[str, ...] = ()
    source: str | None = None
    field: str | None = None
    to: str | None = None
    moved: int = 0
    records: list[Member] = []
    reason: Literal["upsert", "delete", "decision", "learning", "settings"] | None = None
    cause: Member | None = None


class EntityMetrics(msgspec.Struct):
    """Counts and sizes of an entity model.

    `purity` is the mean density of the entities with several records. `capped_blocks` counts the
    times that a block was too large to compare in full. `state_bytes` is the size of the arrays
    that are in no file. `undecided` counts the records that wait to be decided again, or for a
    rebuild. A spread model has these for each partition.
    """

    records: int
    records_in_memory: int
    entities: int
    merges: int
    splits: int
    purity: float
    largest_entity: int
    capped_blocks: int
    state_bytes: int
    undecided: int = 0


class StoredRecord(msgspec.Struct):
    """One record as it last arrived."""

    source: str
    id: str
    entity: str
    fields: dict[str, Any]


class Match(msgspec.Struct):
    """An entity that a record might belong to.

    `probability` is that of a match. `membership` is the entity's share of the record's similarity
    to all its candidates. `matches` says whether the probability is enough to join it.
    """

    entity: Entity
    probability: float
    membership: float
    matches: bool


class FieldComparison(msgspec.Struct):
    """One field of two records. `similarity` is null where it was compared with nothing.

    A record that is `lacking` the field shows the value of its own that this one was compared with.
    `evidence` is in log-odds: what an agreeing field adds, or what a difference costs.
    """

    field: str
    kind: str
    left: Any
    right: Any
    similarity: float | None
    evidence: float
    lacking: Literal["left", "right"] | None = None


class Question(msgspec.Struct):
    """Two records that are worth a decision. `matched` says whether they now share an entity."""

    left: StoredRecord
    right: StoredRecord
    probability: float
    matched: bool
    fields: list[FieldComparison]


class Explanation(msgspec.Struct):
    """Why two records do or do not share an entity. `matched` is the verdict."""

    left: Member
    right: Member
    matched: bool
    reason: str
    probability: float
    threshold: float
    similarity: float
    fields: list[FieldComparison]
