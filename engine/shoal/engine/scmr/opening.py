"""Keeps an entity model's indexes in step with its store, until the model opens on them."""

from typing import Any

from shoal.engine.model import Model, Opening, Place
from shoal.engine.scmr.model import EntityModel
from shoal.engine.scmr.rebuilding import stored_progress
from shoal.engine.scmr.spreading.directory import SECTION, has_directory
from shoal.engine.scmr.spreading.home import HomePart
from shoal.engine.scmr.spreading.part import Part
from shoal.engine.scmr.store.catalog import Catalog
from shoal.engine.scmr.store.edition import Edition, Paths, edition_of
from shoal.engine.scmr.store.indexes import Indexes
from shoal.engine.scmr.store.saved_index import SavedIndex
from shoal.engine.stores import Changes, Local, Section, Store, within
from shoal.schemas.settings.entities import EntitySettings

_MOST_LAG = 50_000  # changes, whose old entries wait in memory


class EntityOpening(Opening):
    def __init__(
        self,
        settings: EntitySettings,
        unique: set[str],
        store: Store,
        local: Local | None,
        place: Place,
        *,
        paths: Paths | None = None,
        audience: str = "",
        tables: frozenset[str] = frozenset(),
        **of_model: Any,
    ) -> None:
        self._settings, self._unique, self._store, self._local = settings, unique, store, local
        self._place, self._paths, self._audience = place, paths, audience
        self._tables, self._of_model = tables, of_model
        self._begin()

    def _edition(self) -> Edition:
        former = stored_progress(self._store).edition
        return edition_of(self._settings, self._unique, self._paths, self._audience, former)

    def _begin(self) -> None:
        edition, local = self._edition(), self._local
        self._indexes = Indexes(
            self._settings, self._store, edition, local and local.within("part")
        )
        saved = local and SavedIndex(local.within("directory"), 0)
        self._names = Catalog(Section(self._store, SECTION), edition, saved)
        self._names.load_index()
        self._is_outdated = False

    def follow(self, changes: Changes) -> None:
        while self._indexes.catalog.lag + self._names.lag > _MOST_LAG:
            self.catch_up()
        self._indexes.follow(changes)
        self._names.follow(within(changes, SECTION))
        self._is_outdated = not self._indexes.catalog.has_begun

    def catch_up(self) -> bool:
        if self._is_outdated:  # it began on a store that has since been filled
            self._begin()
        return self._indexes.catch_up() or bool(self._names.catch_up())

    def save(self, urgently: bool) -> None:
        self._indexes.save(urgently)
        if self._names.is_index_due(urgently):
            self._names.save_index()

    def open(self) -> Model[Any]:
        """Once spread, a model keeps its directory."""
        if self._edition() != self._indexes.catalog.edition:  # its last owner had other settings
            self._begin()
        while self.catch_up():
            pass
        place, given = self._place, (self._settings, self._unique, self._store)
        rest: dict[str, Any] = self._of_model | {"indexes": self._indexes}
        if place.partition != place.home:
            return Part(*given, place, **rest)
        if has_directory(self._store) or (self._settings.scope and place.partitions > 1):
            return HomePart(*given, place, names=self._names, tables=set(self._tables), **rest)
        return EntityModel(*given, **rest)
