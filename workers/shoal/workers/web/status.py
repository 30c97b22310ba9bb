"""How a pipeline is doing. Each worker knows its own share, and the one that is asked adds them up.

Nothing here waits for the work thread, so the page still answers while Kafka is away.
"""

import asyncio
import time
from collections import deque
from typing import Any

import msgspec
from aiohttp import web

from shoal.engine.kinds import kind_of
from shoal.schemas.settings.pipeline import Pipeline
from shoal.workers import metrics
from shoal.workers.web.group import WorkerGroup
from shoal.workers.web.replies import Problem, reply
from shoal.workers.worker import Worker

_RECENT = 20
_RATE_OVER_S = 5
_ERRORS_SHOWN_S = 20  # longer than a call to Kafka takes to fail
_PEER_PATIENCE_S = 2.0


class DeadLetter(msgspec.Struct, order=True):
    time: int
    partition: int
    offset: int
    reason: str
    cause: str


class SourceStatus(msgspec.Struct):
    topic: str
    format: str
    messages: int
    messages_per_second: float
    lag: int
    dead_letters: int
    paused: str | None
    mapping: dict[str, dict[str, str | None]]
    kinds: dict[str, str]
    recent_dead_letters: list[DeadLetter]

    def add(self, other: SourceStatus) -> None:
        self.messages += other.messages
        self.messages_per_second += other.messages_per_second
        self.lag += other.lag
        self.dead_letters += other.dead_letters
        self.paused = self.paused or other.paused
        self.kinds = other.kinds | self.kinds
        for model, paths in other.mapping.items():
            known = self.mapping.setdefault(model, {})
            known |= {field: known.get(field) or path for field, path in paths.items()}
        letters = self.recent_dead_letters + other.recent_dead_letters
        self.recent_dead_letters = sorted(letters, reverse=True)[:_RECENT]


class WorkerStatus(msgspec.Struct):
    url: str
    state: str  # ready, starting, stalled, kafka_errors or unreachable


class ModelStatus(msgspec.Struct, omit_defaults=True):
    type: str
    fields: list[str]
    metrics: dict[int, dict[str, Any]]  # by shuffle partition
    key: str | None = None
    geo: dict[str, str] | None = None


class Status(msgspec.Struct):
    pipeline: str
    version: str
    workers: list[WorkerStatus]
    sources: dict[str, SourceStatus]
    models: dict[str, ModelStatus]

    def add(self, other: Status) -> None:
        self.workers += other.workers
        for name in self.sources.keys() & other.sources.keys():
            self.sources[name].add(other.sources[name])
        for name in self.models.keys() & other.models.keys():
            self.models[name].metrics |= other.models[name].metrics


def reports(worker: Worker) -> list[metrics.Report]:
    return [
        metrics.Report(model, index, figures)
        for index, held in worker.model_agent.held.copy().items()
        for model, figures in held.reports.copy().items()
    ]


class StatusRoutes:
    def __init__(self, group: WorkerGroup) -> None:
        self._group, self._worker = group, group.worker
        self.url = ""  # known once the server listens
        self.routes = [web.get("/api/status", self.status)]
        self._counted = deque([_messages()], maxlen=_RATE_OVER_S + 1)
        self._errors = deque([_kafka_errors()], maxlen=_ERRORS_SHOWN_S)

    async def keep_counting(self) -> None:
        while True:
            was_ready = self._worker.ready
            await asyncio.sleep(1)
            if self._worker.ready and not was_ready:  # a new broker refuses a few first requests
                self._errors.clear()
            self._counted.append(_messages())
            self._errors.append(_kafka_errors())

    async def status(self, request: web.Request) -> web.Response:
        status = self._own()

        async def add(url: str) -> None:
            try:
                found = await self._group.fetch(url, request.rel_url, None, _PEER_PATIENCE_S)
                status.add(msgspec.json.decode(found, type=Status))
            except Problem, msgspec.DecodeError:
                status.workers.append(WorkerStatus(url, "unreachable"))

        if not self._group.is_forwarded(request):
            await asyncio.gather(*(add(url) for url in self._worker.urls() if url != self.url))
        status.workers.sort(key=lambda worker: worker.url)
        return reply(status)

    def _own(self) -> Status:
        worker, pipeline = self._worker, self._worker.pipeline
        (then, before), (now, messages) = self._counted[0], _messages()
        lags, letters = (
            metrics.by_source(metrics.SOURCE_LAG),
            metrics.by_source(metrics.DEAD_LETTERS),
        )
        sources = {}
        for name, source in pipeline.inputs.items():
            count, view = messages.get(name, 0), worker.map_agent.mappers[name].view()
            recent = [
                DeadLetter(time_ms, partition, why.offset, why.reason, why.cause)
                for time_ms, partition, why in worker.map_agent.refused[name].copy()
            ]
            sources[name] = SourceStatus(
                topic=source.topic,
                format=source.format,
                messages=count,
                messages_per_second=round((count - before.get(name, 0)) / max(now - then, 1), 1),
                lag=lags.get(name, 0),
                dead_letters=letters.get(name, 0),
                paused=worker.map_agent.paused.get(name),
                mapping=view.paths,
                kinds=dict(view.kinds),
                recent_dead_letters=recent[::-1],
            )
        models = {name: _model(pipeline, name) for name in pipeline.models}
        for report in reports(worker):
            models[report.model].metrics[report.partition] = msgspec.to_builtins(report.figures)
        own = WorkerStatus(self.url, self._state())
        return Status(pipeline.name, metrics.VERSION, [own], sources, models)

    def _state(self) -> str:
        if not self._worker.watchdog.alive:
            return "stalled"
        if _kafka_errors() > self._errors[0]:
            return "kafka_errors"
        return "ready" if self._worker.ready else "starting"


def _messages() -> tuple[float, dict[str, int]]:
    return time.monotonic(), metrics.by_source(metrics.MESSAGES)


def _kafka_errors() -> float:
    return sum(s.value for family in metrics.KAFKA_ERRORS.collect() for s in family.samples)


def _model(pipeline: Pipeline, name: str) -> ModelStatus:
    kind = kind_of(pipeline, name)
    return ModelStatus(kind.settings_type.type_name(), metrics={}, **kind.summary())
