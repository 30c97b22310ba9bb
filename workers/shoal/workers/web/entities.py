"""The routes of a model of entities. Each puts together the answers of its partitions."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from itertools import chain, zip_longest
from typing import Any

from aiohttp import web

from shoal.schemas.outputs.entities import StoredRecord
from shoal.schemas.rows import Member, Records
from shoal.schemas.settings.entities import EntitySettings
from shoal.workers.web import partitions as asking
from shoal.workers.web.bodies import mapped_body
from shoal.workers.web.group import PATIENCE_S, RETRY_S, WorkerGroup
from shoal.workers.web.partitions import MOST_QUESTIONS, Found, Partitions
from shoal.workers.web.replies import Problem, limit, offset, reply, whole_number


class EntityRoutes:
    def __init__(self, group: WorkerGroup) -> None:
        self._group, self._partitions = group, Partitions(group)
        self.routes = [
            web.get("/api/models/{model}/entities", self.search),
            web.get("/api/models/{model}/entities/{id}", self.entity),
            web.get("/api/models/{model}/records/{source}/{id:(?s:.+)}", self.entity_of),
            web.get("/api/models/{model}/explain", self.explain),
            web.post("/api/models/{model}/matches", self.matches),
            web.get("/api/models/{model}/review", self.review),
            web.get("/api/models/{model}/learned", self.learned),
            *self._partitions.routes,
        ]

    async def search(self, request: web.Request) -> web.Response:
        text, most, skipped = request.query.get("q", ""), limit(request, 20), offset(request)
        indexes, ask = self._partitions.indexes(request), self._partitions.ask
        if len(indexes) == 1:
            return reply(await ask(request, indexes[0], asking.Page(text, most, skipped), list))
        if text.startswith("e") and text[1:2].isdigit():  # it may be an id from before a move
            found = await self._follow_id(request, text.strip(), 0)
            text = found.value["id"] if found.value else text
        ranks = await self._partitions.ask_all(
            request, asking.Ranks(text, skipped + most), list[int]
        )
        ranked = zip(indexes, ranks, strict=True)
        order = sorted((rank, at, index) for index, own in ranked for at, rank in enumerate(own))
        wanted = [(index, at) for _, at, index in order[skipped : skipped + most]]

        async def share_of(index: int) -> dict[tuple[int, int], Any]:
            places = [place for place in wanted if place[0] == index]
            page = await ask(request, index, asking.Page(text, len(places), places[0][1]), list)
            return dict(zip(places, page, strict=False))

        shares = await asyncio.gather(*map(share_of, {index for index, _ in wanted}))
        entities = {place: entity for share in shares for place, entity in share.items()}
        return reply([entities[place] for place in wanted if place in entities])

    async def entity(self, request: web.Request) -> web.Response:
        id, page = request.match_info["id"], (limit(request, 20), offset(request))
        missing = "There is no such entity, and none that it merged into"
        return reply(await _once_found(lambda: self._follow_id(request, id, *page), missing))

    async def _follow_id(self, request: web.Request, id: str, most: int, skipped: int = 0) -> Found:
        """The partition on which it merged away knows into what, but not where that is now."""
        tried = set()
        while True:
            tried.add(id)
            answers = await self._partitions.ask_all(request, asking.ById(id, most, skipped), Found)
            for found in (answer for answer in answers if answer.value):
                return found
            if not (later := {answer.id for answer in answers} - tried):
                return Found(None, any(answer.is_elsewhere for answer in answers))
            id = later.pop()

    async def entity_of(self, request: web.Request) -> web.Response:
        record = Member(request.match_info["source"], request.match_info["id"])
        question = asking.ByRecord(record, limit(request, 20), offset(request))
        return reply(
            await _once_found(
                lambda: self._partitions.find(request, question), "There is no such record"
            )
        )

    async def explain(self, request: web.Request) -> web.Response:
        left, right = _member(request, "left"), _member(request, "right")

        async def explained() -> Found:
            if (found := await self._partitions.find(request, asking.Explain(left, right))).value:
                return found
            if not (
                found := await self._partitions.find(request, asking.ByRecord(right, None))
            ).value:
                return found
            return await self._partitions.find(
                request, asking.Explain(left, right, StoredRecord(**found.value))
            )

        return reply(await _once_found(explained, "One of the records is not known"))

    async def matches(self, request: web.Request) -> web.Response:
        name, settings = self._group.model(request, EntitySettings)
        records = await mapped_body(request, self._group.pipeline, name, settings)
        assert isinstance(records, Records)
        question = asking.Matches(records.rows[0].fields or {}, limit(request, 5))
        found = chain.from_iterable(await self._partitions.ask_all(request, question, list))
        return reply(sorted(found, key=lambda match: -match["probability"])[: question.most])

    async def review(self, request: web.Request) -> web.Response:
        """The partitions take turns."""
        most = whole_number(request, "limit", range(1, MOST_QUESTIONS + 1), 5)
        lists = await self._partitions.ask_all(request, asking.Review(most), list)
        turns = (sorted(filter(None, turn), key=_sureness) for turn in zip_longest(*lists))
        return reply(list(chain.from_iterable(turns))[:most])

    async def learned(self, request: web.Request) -> web.Response:
        events = chain.from_iterable(
            await self._partitions.ask_all(request, asking.Learned(), list)
        )
        return reply(sorted(events, key=lambda event: -event["time"])[: limit(request, 20)])


def _sureness(question: dict[str, float]) -> float:
    return abs(question["probability"] - 0.5)


async def _once_found(find: Callable[[], Awaitable[Found]], missing: str) -> object:
    """What is between two partitions is waited for."""
    deadline = time.monotonic() + PATIENCE_S
    while not (found := await find()).value:
        if not found.is_elsewhere:
            raise Problem(404, missing)
        if time.monotonic() > deadline:
            raise Problem(503, "It may be on its way to another partition")
        await asyncio.sleep(RETRY_S)
    return found.value


def _member(request: web.Request, name: str) -> Member:
    source, slash, id = request.query.get(name, "").partition("/")
    if not slash:
        raise Problem(400, f"`{name}` must be SOURCE/ID")
    return Member(source, id)
