"""The route that takes decisions."""

import time
from codecs import BOM_UTF8
from typing import TYPE_CHECKING, Any

import msgspec
from aiohttp import web

from shoal.schemas.mapping import Mapper
from shoal.schemas.messages import PlainMessage
from shoal.schemas.rows import Decision, Decisions
from shoal.schemas.settings.entities import EntitySettings
from shoal.schemas.settings.pipeline import Pipeline
from shoal.schemas.values.names import suggest
from shoal.workers.kafka.transactions import CommitFailed
from shoal.workers.steps.outgoing import decision_messages
from shoal.workers.web.access import refuse_other_sites
from shoal.workers.web.group import NOT_YET, WorkerGroup
from shoal.workers.web.replies import MAX_LIMIT, Problem

if TYPE_CHECKING:
    from shoal.engine.scmr.model import EntityModel

_WAIT_S = 5.0  # for decisions to come round to their model; less than a request's patience


class DecisionRoutes:
    def __init__(self, group: WorkerGroup) -> None:
        self._group = group
        self.routes = [web.post("/api/models/{model}/decisions", self.decide)]

    async def decide(self, request: web.Request) -> web.Response:
        """They go by the decisions topic, like any others, and so outlast a reset."""
        refuse_other_sites(request)
        group, (name, _) = self._group, self._group.model(request, EntitySettings)
        decisions = _read(await request.read(), group.pipeline, name)
        offset, deadline = None, 0.0

        def outcome(model: EntityModel) -> object:
            nonlocal offset, deadline
            if offset is None:
                _check_sources(decisions, group.pipeline, name, model)
                try:
                    offset = group.worker.publish(
                        decision_messages(group.pipeline, name, decisions)
                    )
                except CommitFailed:
                    raise Problem(
                        503, "Kafka may not have the decisions. Send them again"
                    ) from None
                deadline = time.monotonic() + _WAIT_S
            is_applied = model.decided_through >= offset
            if not is_applied and time.monotonic() < deadline:
                return NOT_YET
            if is_applied:
                _check_that_they_hold(decisions, model)
            return {"decisions": len(decisions), "applied": is_applied}

        return await group.answer(request, "", outcome)


def _read(body: bytes, pipeline: Pipeline, model: str) -> list[Decision]:
    try:
        parts: list[Any] = msgspec.json.Decoder().decode_lines(body.removeprefix(BOM_UTF8))
    except msgspec.DecodeError, UnicodeError, RecursionError:
        raise Problem(
            400, "The body must be JSON: a decision, a list of them, or one a line"
        ) from None
    items = [item for part in parts for item in (part if isinstance(part, list) else [part])]
    if not 0 < len(items) <= MAX_LIMIT:
        raise Problem(400, f"Send from 1 to {MAX_LIMIT} decisions")
    messages = [
        PlainMessage(msgspec.json.encode(item), offset=n) for n, item in enumerate(items, 1)
    ]
    mapped = Mapper(pipeline, f"{model}.decisions").map(messages, 0, 0)
    for refusal in mapped.refusals:
        raise Problem(400, f"Decision {refusal.offset}: {refusal.cause}")
    if not isinstance(rows := mapped.rows.get(model), Decisions):
        raise Problem(400, "The body holds no decision")
    for number, decision in zip(rows.offsets, rows.rows, strict=True):
        if decision.left == decision.right:
            raise Problem(400, f"Decision {number} names one record twice")
    return rows.rows


def _check_sources(
    decisions: list[Decision], pipeline: Pipeline, name: str, model: EntityModel
) -> None:
    """A misspelt source would make a ruling that waits for ever."""
    sources = [source for source, settings in pipeline.sources.items() if name in settings.models]
    for side in (side for decision in decisions for side in (decision.left, decision.right)):
        if side.source not in sources and not (
            model.record(side.source, side.id) or model.expects(side.source, side.id)
        ):
            raise Problem(
                400, f"There is no source {side.source!r}; {suggest(side.source, sources)}"
            )


def _check_that_they_hold(decisions: list[Decision], model: EntityModel) -> None:
    last = {frozenset((one.left, one.right)): (n, one) for n, one in enumerate(decisions, 1)}
    if refused := [str(number) for number, one in last.values() if not model.holds(one)]:
        raise Problem(
            409,
            f"Decision {', '.join(refused)} contradicts earlier ones; forget one of those first. "
            "Any others hold",
        )
