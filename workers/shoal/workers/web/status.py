"""How a pipeline is doing. Each worker knows its own share, and the one that is asked adds them up.

Nothing here waits for the work thread, so the page still answers while Kafka is away.
"""

import asyncio
import time
from collections import deque
from contextlib import suppress
from operator import attrgetter
from typing import Any

import msgspec
from aiohttp import web
from yarl import URL

from shoal.engine.kinds import kind_of
from shoal.schemas.settings.pipeline import Pipeline
from shoal.workers import metrics
from shoal.workers.kafka.topic_settings import erase_period_ms
from shoal.workers.steps.clock import wall_ms
from shoal.workers.steps.recent_letters import RECENT_LETTERS, DeadLetter
from shoal.workers.web.access import refuse_other_sites
from shoal.workers.web.group import Unreachable, WorkerGroup
from shoal.workers.web.replies import Problem, reply
from shoal.workers.web.roster import Roster
from shoal.workers.worker import Worker

_RATE_OVER_S = 5
_ERRORS_SHOWN_S = 20  # longer than a call to Kafka takes to fail
_PEER_PATIENCE_S = 2.0
_LEAVING = "/api/leaving"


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
        self.recent_dead_letters = sorted(letters, key=attrgetter("time"), reverse=True)[
            :RECENT_LETTERS
        ]


class WorkerStatus(msgspec.Struct):
    url: str
    state: str  # ready, starting, stalled, kafka_errors or unreachable
    cause: str = ""  # of any state but ready, as the rest of a sentence about the worker
    since: int | None = None  # for one that is unreachable


class ModelStatus(msgspec.Struct, omit_defaults=True):
    type: str
    fields: list[str]
    metrics: dict[int, dict[str, Any]]  # by shuffle partition
    key: str | None = None
    geo: dict[str, str] | None = None
    find: str | None = None
    labels: str | None = None


class Status(msgspec.Struct):
    pipeline: str
    version: str
    workers: list[WorkerStatus]
    sources: dict[str, SourceStatus]
    models: dict[str, ModelStatus]
    lost_workers: dict[str, int] = {}  # by address, and when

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
        self.routes = [web.get("/api/status", self.status), web.post(_LEAVING, self.leaving)]
        self._roster = Roster()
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
            self._peers()

    def _peers(self) -> set[str]:
        self._roster.see(self._worker.urls(), wall_ms())
        return self._roster.members - {self.url}

    async def status(self, request: web.Request) -> web.Response:
        status = self._own()

        async def add(url: str) -> None:
            try:
                found = await self._group.fetch(url, request.rel_url, None, _PEER_PATIENCE_S)
                status.add(msgspec.json.decode(found, type=Status))
                self._roster.note_answer(url)
            except (Problem, msgspec.DecodeError) as error:
                cause = error.cause if isinstance(error, Unreachable) else "is no peer of this one"
                if since := self._roster.note_silence(url, wall_ms()):
                    status.workers.append(WorkerStatus(url, "unreachable", cause, since))

        if not self._group.is_forwarded(request):
            await asyncio.gather(*map(add, self._peers()))
        status.workers.sort(key=lambda worker: worker.url)
        status.lost_workers = self._roster.lost
        return reply(status)

    async def say_leaving(self) -> None:
        """So that the others do not count this worker as lost."""

        async def tell(url: str) -> None:
            with suppress(Problem):
                path = URL(_LEAVING).with_query(url=self.url)
                await self._group.fetch(url, path, b"{}", _PEER_PATIENCE_S)

        await asyncio.gather(*map(tell, self._peers()))

    async def leaving(self, request: web.Request) -> web.Response:
        """For other workers."""
        refuse_other_sites(request)
        self._peers()
        self._roster.note_leaving(request.query.get("url", ""), wall_ms())
        return reply({})

    def _own(self) -> Status:
        worker, pipeline = self._worker, self._worker.pipeline
        (then, before), (now, messages) = self._counted[0], _messages()
        lags, letters = (
            metrics.by_source(metrics.SOURCE_LAG),
            metrics.by_source(metrics.DEAD_LETTERS),
        )
        sources, oldest_ms = {}, wall_ms() - erase_period_ms(pipeline)  # keys are erased too
        for name, source in pipeline.inputs.items():
            count, view = messages.get(name, 0), worker.map_agent.mappers[name].view()
            recent = [one for one in worker.map_agent.refused[name].copy() if one.time > oldest_ms]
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
        own = WorkerStatus(self.url, *self._state())
        return Status(pipeline.name, metrics.VERSION, [own], sources, models)

    def _state(self) -> tuple[str, str]:
        worker = self._worker
        if not worker.watchdog.alive:
            return "stalled", "has stalled"
        if _kafka_errors() > self._errors[0]:
            return "kafka_errors", f"has trouble with Kafka: {worker.last_kafka_fault}"
        return ("ready", "") if worker.ready else ("starting", worker.doing)


def _messages() -> tuple[float, dict[str, int]]:
    return time.monotonic(), metrics.by_source(metrics.MESSAGES)


def _kafka_errors() -> float:
    return sum(s.value for family in metrics.KAFKA_ERRORS.collect() for s in family.samples)


def _model(pipeline: Pipeline, name: str) -> ModelStatus:
    kind = kind_of(pipeline, name)
    return ModelStatus(kind.settings_type.type_name(), metrics={}, **kind.summary())
