"""The routes of a model of clusters."""

import asyncio
from typing import TYPE_CHECKING

import msgspec
from aiohttp import web

from shoal.schemas.outputs.clusters import KeySummary, Label
from shoal.schemas.rows import Points
from shoal.schemas.settings.clusters import ClusterSettings, ClusterWindow
from shoal.workers.steps.routing import partitions_of
from shoal.workers.web.bodies import mapped_body
from shoal.workers.web.group import WorkerGroup
from shoal.workers.web.replies import Problem, limit, reply, whole_number

if TYPE_CHECKING:
    from shoal.engine.cds.model import ClusterModel


class ClusterRoutes:
    def __init__(self, group: WorkerGroup) -> None:
        self._group = group
        self.routes = [
            web.get("/api/models/{model}/keys", self.keys),
            web.get("/api/models/{model}/clusters", self.clusters),
            web.get("/api/models/{model}/history", self.history),
            web.get("/api/models/{model}/outliers", self.outliers),
            web.post("/api/models/{model}/predict", self.predict),
        ]

    async def keys(self, request: web.Request) -> web.Response:
        group, most = self._group, limit(request, 100)
        name, _ = group.model(request, ClusterSettings)

        async def of_partition(index: int) -> list[KeySummary]:
            here = group.asked(name, index, lambda model: model.keys(most))
            path = request.rel_url.update_query(partition=index)
            found = await group.here_or_there(request, path, here)
            return msgspec.json.decode(found, type=list[KeySummary])

        indexes = partitions_of(group.pipeline, name)
        if group.is_forwarded(request):
            indexes = [whole_number(request, "partition", range(indexes[0], indexes[-1] + 1), -1)]
        keys = [key for part in await asyncio.gather(*map(of_partition, indexes)) for key in part]
        return reply(sorted(keys, key=lambda found: (-found.points, found.key))[:most])

    async def clusters(self, request: web.Request) -> web.Response:
        key, missing = self._key(request), "No bucket has closed, or no live points have this key"
        return await self._group.answer(request, key, lambda model: model.snapshot(key), missing)

    async def history(self, request: web.Request) -> web.Response:
        key, missing = self._key(request), "No point has had this key"
        return await self._group.answer(request, key, lambda model: model.history(key), missing)

    async def outliers(self, request: web.Request) -> web.Response:
        key, most = self._key(request), limit(request, 20)
        return await self._group.answer(request, key, lambda model: model.outliers(key, most))

    async def predict(self, request: web.Request) -> web.Response:
        name, settings = self._group.model(request, ClusterSettings)
        # A point that is not counted needs no time.
        timeless = msgspec.structs.replace(settings, window=ClusterWindow(points=1), labels=None)
        points = await mapped_body(request, self._group.pipeline, name, timeless)
        assert isinstance(points, Points)
        key, point = points.keys[0] if points.keys else "", points.values[0].tolist()

        def label(model: ClusterModel) -> Label | None:
            try:
                return model.predict(key, point)
            except ValueError as error:  # degrees that name no place
                raise Problem(400, str(error)) from None

        return await self._group.answer(request, key, label, "No live points have this key")

    def _key(self, request: web.Request) -> str:
        _, settings = self._group.model(request, ClusterSettings)
        if settings.key and "key" not in request.query:
            raise Problem(400, f"Add ?key= with a value of `{settings.key}`")
        return request.query["key"] if settings.key else ""
