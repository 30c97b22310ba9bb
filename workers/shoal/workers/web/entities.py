"""The routes of a model of entities."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import msgspec
from aiohttp import web

from shoal.schemas.outputs.entities import Entity
from shoal.schemas.rows import Member, Records
from shoal.schemas.settings.entities import EntitySettings
from shoal.workers.web.bodies import mapped_body
from shoal.workers.web.group import NOT_YET, WorkerGroup
from shoal.workers.web.replies import Problem, limit, whole_number

if TYPE_CHECKING:
    from shoal.engine.scmr.model import EntityModel


class EntityRoutes:
    def __init__(self, group: WorkerGroup) -> None:
        self._group = group
        self.routes = [
            web.get("/api/models/{model}/entities", self.search),
            web.get("/api/models/{model}/entities/{id}", self.entity),
            web.get("/api/models/{model}/records/{source}/{id:(?s:.+)}", self.entity_of),
            web.get("/api/models/{model}/explain", self.explain),
            web.post("/api/models/{model}/matches", self.matches),
        ]

    async def search(self, request: web.Request) -> web.Response:
        text, most = request.query.get("q", ""), limit(request, 20)
        offset = whole_number(request, "offset", range(10**9), 0)

        def page(model: EntityModel) -> object:
            return model.search(text, most, offset) if model.prepare_search(text) else NOT_YET

        return await self._answer(request, page)

    async def entity(self, request: web.Request) -> web.Response:
        id, most = request.match_info["id"], limit(request, 20)
        return await self._answer(
            request,
            lambda model: _with_records(model, model.entity(model.successor(id) or ""), most),
            "There is no such entity, and none that it merged into",
        )

    async def entity_of(self, request: web.Request) -> web.Response:
        source, id = request.match_info["source"], request.match_info["id"]
        most = limit(request, 20)
        return await self._answer(
            request,
            lambda model: _with_records(model, model.entity_of(source, id), most),
            "There is no such record",
        )

    async def explain(self, request: web.Request) -> web.Response:
        left, right = _member(request, "left"), _member(request, "right")
        return await self._answer(
            request, lambda model: model.explain(left, right), "One of the records is not known"
        )

    async def matches(self, request: web.Request) -> web.Response:
        name, settings = self._group.model(request, EntitySettings)
        records = await mapped_body(request, self._group.pipeline, name, settings)
        most = limit(request, 5)
        assert isinstance(records, Records)
        fields = records.rows[0].fields or {}
        return await self._answer(request, lambda model: model.matches(fields, most))

    async def _answer(
        self, request: web.Request, question: Callable[[EntityModel], object], missing: str = ""
    ) -> web.Response:
        self._group.model(request, EntitySettings)
        return await self._group.answer(request, "", question, missing)


def _with_records(model: EntityModel, entity: Entity | None, most: int) -> object:
    if entity is None:
        return None
    members = [entity.center, *(member for member in entity.members if member != entity.center)]
    records = [model.record(member.source, member.id) for member in members[:most]]
    return msgspec.structs.asdict(entity) | {"records": records}


def _member(request: web.Request, name: str) -> Member:
    source, slash, id = request.query.get(name, "").partition("/")
    if not slash:
        raise Problem(400, f"`{name}` must be SOURCE/ID")
    return Member(source, id)
