"""Puts a question to every partition of an entity model, wherever it is."""

import asyncio
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
from aiohttp import web
from yarl import URL

from shoal.schemas.outputs.entities import Entity, StoredRecord
from shoal.schemas.rows import Member
from shoal.schemas.settings.entities import EntitySettings
from shoal.workers.steps.routing import partitions_of
from shoal.workers.web.group import NOT_YET, WorkerGroup
from shoal.workers.web.replies import MAX_LIMIT, MAX_OFFSET, Problem, reply

if TYPE_CHECKING:
    from shoal.engine.scmr.model import EntityModel

MOST_QUESTIONS = 100
Limit = Annotated[int, msgspec.Meta(ge=0, le=MAX_LIMIT)]
Offset = Annotated[int, msgspec.Meta(ge=0, le=MAX_OFFSET)]


class Found(msgspec.Struct):
    value: Any = None
    is_elsewhere: bool = False  # it is known to be on another partition, or on its way
    id: str = ""  # that the one asked for had become


def _with_records(model: EntityModel, entity: Entity | None, most: int, offset: int) -> object:
    if entity is None:
        return None
    records = model.records_of(entity.id, most, offset)
    aligned = {record.source: model.aligned_fields(record.source) for record in records}
    return msgspec.structs.asdict(entity) | {"records": records, "aligned": aligned}


class ById(msgspec.Struct, tag=True):
    id: str
    most: Limit
    offset: Offset = 0

    def ask(self, model: EntityModel) -> Found:
        entity = model.entity(model.successor(self.id) or "")
        return Found(
            _with_records(model, entity, self.most, self.offset),
            model.is_moving,
            model.last_known_as(self.id),
        )


class ByRecord(msgspec.Struct, tag=True):
    record: Member
    most: Limit | None  # of its entity's records; None for the record alone
    offset: Offset = 0

    def ask(self, model: EntityModel) -> Found:
        name = self.record.source, self.record.id
        if self.most is None:
            return Found(model.record(*name), model.expects(*name))
        entity = _with_records(model, model.entity_of(*name), self.most, self.offset)
        return Found(entity, model.expects(*name))


class Explain(msgspec.Struct, tag=True):
    left: Member
    right: Member
    known: StoredRecord | None = None  # the right one, if it is not beside the left

    def ask(self, model: EntityModel) -> Found:
        found = model.explain(self.left, self.right)
        if self.known and not found:
            found = model.explain_across(self.left, self.known)
        return Found(found, bool(self.known) and model.expects(self.left.source, self.left.id))


class Ranks(msgspec.Struct, tag=True):
    text: str
    most: Annotated[int, msgspec.Meta(ge=0)]

    def ask(self, model: EntityModel) -> object:
        return model.ranks(self.text, self.most) if model.prepare_search(self.text) else NOT_YET


class Page(msgspec.Struct, tag=True):
    text: str
    most: Limit
    offset: Offset

    def ask(self, model: EntityModel) -> object:
        is_ready = model.prepare_search(self.text)
        return model.search(self.text, self.most, self.offset) if is_ready else NOT_YET


class Matches(msgspec.Struct, tag=True):
    fields: dict[str, Any]
    most: Limit

    def ask(self, model: EntityModel) -> object:
        return model.matches(self.fields, self.most)


class Review(msgspec.Struct, tag=True):
    most: Annotated[int, msgspec.Meta(ge=1, le=MOST_QUESTIONS)]

    def ask(self, model: EntityModel) -> object:
        return model.review(self.most)


class Learned(msgspec.Struct, tag=True):
    def ask(self, model: EntityModel) -> object:
        latest = reversed(model.moved_by_learning)
        return [msgspec.to_builtins(event) | {"time": time_ms} for time_ms, event in latest]


Question = ById | ByRecord | Explain | Ranks | Page | Matches | Review | Learned


class Partitions:
    def __init__(self, group: WorkerGroup) -> None:
        self._group, self._unheeded = group, set[asyncio.Future[Any]]()
        self.routes = [web.post(r"/api/models/{model}/partitions/{index:\d{1,9}}", self.answer)]

    def indexes(self, request: web.Request) -> list[int]:
        return partitions_of(self._group.pipeline, self._group.model(request, EntitySettings)[0])

    async def ask_all[T](self, request: web.Request, question: Question, type: type[T]) -> list[T]:
        asked = (self.ask(request, index, question, type) for index in self.indexes(request))
        return await asyncio.gather(*asked)

    async def find(self, request: web.Request, question: Question) -> Found:
        """The first answer that has a value, as a record is on one partition."""
        asked = [
            asyncio.create_task(self.ask(request, index, question, Found))
            for index in self.indexes(request)
        ]
        # The others go on: to cancel one would close its connection.
        self._unheeded.add(everyone := asyncio.gather(*asked, return_exceptions=True))
        everyone.add_done_callback(self._unheeded.discard)
        async for task in asyncio.as_completed(asked):
            if not task.exception() and task.result().value:
                return task.result()
        answers = [task.result() for task in asked]  # one that failed may have had it
        return Found(None, any(answer.is_elsewhere for answer in answers))

    async def ask[T](
        self, request: web.Request, index: int, question: Question, type: type[T]
    ) -> T:
        return msgspec.json.decode(await self._ask(request, index, question), type=type)

    async def _ask(self, request: web.Request, index: int, question: Question) -> bytes:
        name = request.match_info["model"]
        path, here = (
            URL(f"/api/models/{name}/partitions/{index}"),
            self._group.asked(name, index, question.ask),
        )
        return await self._group.here_or_there(request, path, here, msgspec.json.encode(question))

    async def answer(self, request: web.Request) -> web.Response:
        """For other workers."""
        self._group.model(request, EntitySettings)
        try:
            question = msgspec.json.decode(await request.read(), type=Question)
        except msgspec.DecodeError, UnicodeError, RecursionError:
            raise Problem(400, "This route is for the pipeline's own workers") from None
        return reply(
            msgspec.Raw(await self._ask(request, int(request.match_info["index"]), question))
        )
