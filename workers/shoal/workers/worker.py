"""The worker's loop: recover what the group assigns, then fetch, process and commit.

- Blocking work and all state belong to one thread. The event loop only passes batches to the agents
  and answers HTTP.
- The phase changes only on the event loop, and only as `_PHASES` says.
- A cycle has a budget of time and of bytes. What does not fit waits for the next.
- Nothing in a cycle waits for input. The worker waits between cycles, and answers questions then.
- A cycle ends with its commit, and a rebalance waits for the cycle. A partition is restored in
  steps, among the cycles of the others.
- A commit is signed as the member for which the state was recovered.
"""

import asyncio
import gc
import logging
import math
import time
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from enum import Enum
from functools import partial
from typing import Any, Literal

from yarl import URL

from shoal.engine.kinds import kind_of
from shoal.schemas.errors import Unavailable
from shoal.schemas.outputs.encoding import Encode
from shoal.schemas.outputs.topics import Partition, TopicNames
from shoal.schemas.settings.pipeline import Pipeline
from shoal.workers import metrics
from shoal.workers.agents.faust_app import App
from shoal.workers.agents.fill_agent import FillAgent, fill_agents
from shoal.workers.agents.map_agent import MapAgent
from shoal.workers.agents.model_agent import ModelAgent
from shoal.workers.home import Home
from shoal.workers.kafka.broker import Broker
from shoal.workers.kafka.probe import Probe
from shoal.workers.kafka.settings import timing_ms
from shoal.workers.kafka.topic_settings import own_topics
from shoal.workers.kafka.topics import Topics
from shoal.workers.kafka.transactions import CommitFailed, GroupMember, Transactions, Work
from shoal.workers.steps.budget import Budget
from shoal.workers.steps.encoders import encoders
from shoal.workers.steps.outgoing import Outgoing
from shoal.workers.tables.ledger import Ledger
from shoal.workers.tables.recovery import Recovery
from shoal.workers.tables.retention import Retention
from shoal.workers.watchdog import Stopping, Watchdog

log = logging.getLogger("shoal")
_FAILURES, _FAILING_S = 5, 600
_CYCLE_S = 0.1
_OVERLOADED_S = 300  # by when a lost worker is back, or the new standbys are warm
_STEP_S = 0.15  # the most that any step takes of a cycle, give or take a batch


class Phase(Enum):
    CONNECTING = "sets up its own topics, and compiles its kernels"
    JOINING = "waits for the group to assign partitions"
    ASSIGNED = "has been assigned partitions"
    RECOVERING = "finds where its partitions stand"
    WORKING = "restores, maps, models and commits"
    STOPPED = "leaves the group"


CONNECTING, JOINING, ASSIGNED, RECOVERING, WORKING, STOPPED = Phase
Event = Literal["connected", "assigned", "revoked", "recovering", "recovered", "failed", "stopped"]
_IN_A_GROUP: dict[Event, Phase] = {"assigned": ASSIGNED, "revoked": JOINING, "stopped": STOPPED}
# The events that each phase can meet, and where they lead. A recovery that ends while the worker
# is JOINING or ASSIGNED was overtaken by a rebalance, and counts for nothing.
_PHASES: dict[Phase, dict[Event, Phase]] = {
    CONNECTING: {"connected": JOINING, "stopped": STOPPED},
    JOINING: {**_IN_A_GROUP, "recovered": JOINING},
    ASSIGNED: {**_IN_A_GROUP, "recovered": ASSIGNED, "failed": ASSIGNED, "recovering": RECOVERING},
    RECOVERING: {**_IN_A_GROUP, "recovered": WORKING},
    WORKING: {**_IN_A_GROUP, "failed": ASSIGNED},
    STOPPED: {"assigned": STOPPED, "revoked": STOPPED},
}


class NotHere(Exception):
    """The state asked for is not on this worker. `url` is its owner's, if one is ready."""

    def __init__(self, url: str | None) -> None:
        self.url = url


class Worker:
    def __init__(self, pipeline: Pipeline, topics: Callable[[Broker], Topics] = Topics) -> None:
        self.pipeline, self._names = pipeline, TopicNames(pipeline)
        self.watchdog = Watchdog(timing_ms(pipeline.kafka, "max.poll.interval.ms") / 1000)
        broker = self._broker = Broker(pipeline, self.watchdog.waiting, self.watchdog.waiting)
        self._topics, self._home, self._probe = topics(broker), Home(pipeline), Probe(broker)
        app = self._app = App(pipeline, self._home.folder)
        budget = self._budget = Budget(broker.timeout_s)
        self.map_agent = MapAgent(broker, self._topics, budget)
        self.model_agent = ModelAgent(
            broker,
            self._topics,
            app.state_table,
            budget,
            self.map_agent.count_refused,
            self._home.transactional_id,
        )
        self._recovery = app.recovery = Recovery(
            app.state_table, broker, self._topics, self._home, self, self.model_agent
        )
        self._fill_agents: list[FillAgent] = []
        self._thread = ThreadPoolExecutor(1, "work")
        self._phase = CONNECTING
        self._assignment: tuple[GroupMember, set[Partition]] = GroupMember(pipeline.name), set()
        self._member = self._assignment[0]  # for which the state was recovered
        self._assigned_at = self._next_cycle_at = 0.0
        self._is_behind = False
        self._failures: deque[tuple[GroupMember, float]] = deque(maxlen=_FAILURES)

    @property
    def ready(self) -> bool:
        """Whether it is in the group, with the state of its partitions restored."""
        return self._phase is WORKING and not self._recovery.is_restoring

    @property
    def doing(self) -> str:
        """What keeps it from being ready."""
        if awaited := self._broker.awaited:
            return f"waits for {awaited}"
        return "restores its state" if self._phase is WORKING else self._phase.value

    @property
    def last_kafka_fault(self) -> str:
        return self._broker.last_fault

    async def ask[T](self, model: str, index: int, question: Callable[[Any], T]) -> T:
        """Asks between cycles, so the answer is of committed state."""
        async with self._app.in_cycle:
            if self._phase is not WORKING:
                raise NotHere(None)
            if index not in self.model_agent.held:
                raise NotHere(self._app.owner_url(index))
            if model not in (models := self.model_agent.held[index].step.models):
                raise NotHere(None)  # this worker's settings do not spread it
            return await self._do(question, models[model])

    def publish(self, messages: list[Outgoing]) -> int:
        """For a question to call, on the work thread. Returns the last message's offset."""
        return max(self._transactions.commit([], last=messages).values())

    def urls(self) -> list[str]:
        """Where each worker of the group answers."""
        is_member = self._phase in (ASSIGNED, RECOVERING, WORKING)
        return list(self._app.assignor.tables_metadata()) if is_member else []

    async def run(self, url: str, before_leaving: Callable[[], Awaitable[None]]) -> None:
        """Works until `watchdog.stop()`. Other workers reach this one at `url`."""
        is_committed = False
        try:
            with suppress(Stopping):
                await self._do(self._connect)
                self._note("connected")
                await self._join(url)
                await self._loop()
                is_committed = True
            await before_leaving()
        except BaseException:
            self.watchdog.exit_code = 1
            raise
        finally:
            self.watchdog.stop()
            self._note("stopped")
            if self._app.started:
                await self._app.stop()  # leaves the group, so that others take over at once
            if is_committed:
                await self._do(self._recovery.save, True)
            await self._do(self._recovery.close)
            await self._do(self._close_fill_agents)
            await self._do(self.map_agent.close)
            await self._do(self.model_agent.close)
            self.watchdog.close()

    def on_revoked(self) -> None:
        self._note("revoked")

    def on_assigned(self, partitions: set[Partition], generation: int) -> None:
        metrics.REBALANCES.inc()
        log.info("Assigned partitions by the group")
        member = GroupMember(self.pipeline.name, generation, self._app.member_id)
        self._assignment, self._assigned_at = (member, partitions), time.monotonic()
        self._note("assigned")

    def _note(self, event: Event) -> None:
        self._phase = _PHASES[self._phase][event]
        log.debug("After %r, the worker %s", event, self._phase.value)

    def _connect(self) -> None:
        missing = own_topics(self.pipeline).keys() - self._topics.partition_counts().keys()
        if missing and self._names.ledger not in missing:  # a refused change must create none
            Ledger(self.pipeline, self._topics).plan()
        self.model_agent.encoders = self._encoders()
        self._topics.prepare()
        transactions = self._transactions = Transactions(self._broker, self._home.transactional_id)
        plan = Ledger(self.pipeline, self._topics).adopt(transactions)
        self.model_agent.first_settings, self._fills = (
            plan.first_settings(),
            bool(plan.manifest.fills),
        )
        self._retention = Retention(
            self.pipeline,
            self._topics,
            transactions,
            self._home,
            partial(self._recovery.save, True),
        )
        with self.watchdog.suspended():  # on a busy machine, one kernel can take minutes
            kinds = (type(kind_of(self.pipeline, name)) for name in self.pipeline.models)
            for kind in dict.fromkeys(kinds):
                kind.rehearse()
            self.map_agent.get_ready()

    def _encoders(self) -> dict[str, Encode]:
        while True:
            try:
                return encoders(self.pipeline)
            except Unavailable as error:
                self._broker.wait(f"the outputs' schemas to be registered: {error}")

    async def _join(self, url: str) -> None:
        app = self._app
        app.conf.canonical_url = URL(url)
        for topic in {source.topic for source in self.pipeline.inputs.values()}:
            app.add_agent(f"map {topic}", topic, partial(self._do, self.map_agent.take))
        app.add_agent("model", self._names.shuffle, partial(self._do, self.model_agent.take))
        await app.start()
        gc.freeze()

    async def _loop(self) -> None:
        checked_at = 0.0
        while not self.watchdog.stopping:
            if time.monotonic() > checked_at + 1:
                checked_at = time.monotonic()
                await self._app.check_membership()
                if self._has_long_been_overloaded():
                    self._assigned_at = checked_at
                    await self._app.ask_for_rebalance()
                if self._phase is JOINING:  # waiting for the broker is no stall
                    await self._do(self._topics.partition_counts)
            if self._phase is JOINING:
                await asyncio.sleep(0.02)
            else:
                await (self._work() if self._phase is WORKING else self._recover())
                self.watchdog.beat()

    def _has_long_been_overloaded(self) -> bool:
        """A standby takes over even if it then has more than its share."""
        if not self.ready or time.monotonic() < self._assigned_at + _OVERLOADED_S:
            return False
        share = math.ceil(self.pipeline.partitions / len(self.urls()))
        return len(self.model_agent.held) > share

    async def _recover(self) -> None:
        self._note("recovering")
        self._member, partitions = self._assignment
        await self._do(self._take_over, partitions)
        self._note("recovered")

    def _take_over(self, partitions: set[Partition]) -> None:
        self._probe.forget()
        self._recovery.recover(partitions)
        self._close_fill_agents()
        for topic in {topic for topic, _ in partitions}:
            while not self._topics.partition_count(topic):
                if self._phase is not RECOVERING:  # it was deleted, and the group has noticed
                    return
                self._broker.wait(f"the topic {topic}, or an assignment without it")
        self.map_agent.own(partitions)
        if self._fills:
            self._fill_agents = fill_agents(self._broker, self._topics, self.map_agent)
        self._say_if_restored()

    def _restore(self) -> bool:
        """Returns whether there is more to do at once."""
        was_restoring = self._recovery.is_restoring
        is_busy = self._recovery.step(time.monotonic() + _STEP_S)
        if was_restoring:
            self._say_if_restored()
        return is_busy

    def _say_if_restored(self) -> None:
        if not self._recovery.is_restoring:
            log.info(
                "Working on %d source partitions and shuffle partitions %s, with standbys %s",
                len(self.map_agent.positions),
                sorted(self.model_agent.held),
                sorted(self._recovery.standbys),
            )

    async def _work(self) -> None:
        await asyncio.sleep(self._next_cycle_at - time.monotonic())
        try:
            async with self._app.in_cycle:
                if self._phase is WORKING:
                    await self._cycle()
        except CommitFailed as failure:
            self._note("failed")  # before any question can see what was not committed
            await self._do(self._start_over, failure)
            await asyncio.sleep(1)  # long enough for a heartbeat to learn of a new generation

    async def _cycle(self) -> None:
        started = time.monotonic()
        is_restoring = self._recovery.is_following and await self._do(self._restore)  # 0. restore
        until = time.monotonic() + _STEP_S
        while self.map_agent.has_room:  # 1. map
            for batch in await self._do(self.map_agent.fetch):
                await self._app.deliver(batch)
            if not self.map_agent.has_more or time.monotonic() >= until:
                break
        until = time.monotonic() + _STEP_S
        if self._fill_agents:
            await self._do(self._fill)
        while batches := await self._do(self.model_agent.fetch):  # 2. model
            for batch in batches:
                await self._app.deliver(batch)
            if time.monotonic() >= until:
                break
        await self._do(self.model_agent.work, time.monotonic() + _STEP_S)
        await self._do(self._commit)  # 3. commit both
        is_busy = is_restoring or self.map_agent.has_more or self._is_behind
        self._next_cycle_at = started + _CYCLE_S * (not is_busy)

    def _fill(self) -> None:
        """History waits for this worker's models, so that live rows do not queue behind it."""
        for agent in list(self._fill_agents):
            if agent.is_done:
                agent.close()
                self._fill_agents.remove(agent)
            elif agent.positions and not self._is_behind:
                for batch in agent.fetch():
                    agent.take(batch)

    def _close_fill_agents(self) -> None:
        while self._fill_agents:
            self._fill_agents.pop().close()

    def _commit(self) -> None:
        agents: list[MapAgent | ModelAgent] = [*self._fill_agents, self.map_agent, self.model_agent]
        shuffle = self._names.shuffle
        watched = [*self.map_agent.positions, *((shuffle, i) for i in self.model_agent.held)]
        standbys = {(self._names.changelog, i): at for i, at in self._recovery.standbys.items()}
        metrics.STANDBYS.set(len(standbys))
        if sighting := self._probe.look([*watched, *standbys]):
            lags = (sighting.ends.get(p, 0) - max(at, 0) for p, at in standbys.items())
            metrics.STANDBY_LAG.set(sum(max(lag, 0) for lag in lags))
            for agent in agents:
                agent.see(sighting)
        work = Work()
        for agent in agents:
            agent.add_to(work)
        self._is_behind, started = self.model_agent.is_behind, time.monotonic()
        try:
            heads = self._send(work) if work.offsets else {}
        finally:
            self._settle_budget(work.size, started)
        self.model_agent.committed(heads)
        for count in work.when_committed:
            count()
        self._recovery.save()
        replicas, held = self._app.state_table.data.replicas, self.model_agent.held
        steps = {index: one.step for index, one in held.items()}
        for index, repeat in self._retention.run_if_due(replicas, steps):
            held[index].messages.append(repeat)  # before anything newer

    def _send(self, work: Work) -> dict[Partition, int]:
        offsets = list(work.offsets.values())
        with metrics.COMMIT.time():
            return self._transactions.commit(work.messages, offsets, self._member, work.heads)

    def _settle_budget(self, sent_bytes: int, started: float) -> None:
        if self._budget.settle(sent_bytes, took_s := time.monotonic() - started):
            self._failures.clear()  # smaller commits may yet hold
            is_throttled = self._broker.throttled_until > started
            why = "a quota throttles this client" if is_throttled else "Kafka is slow or away"
            self._broker.complain(
                f"Publishing {sent_bytes / 1e6:.1f} MB took {took_s:.1f} s, as {why}. "
                f"Commits are now of about {self._budget.bytes / 1e6:.1f} MB",
                why,
            )

    def _start_over(self, failure: CommitFailed) -> None:
        """Drops all that is uncommitted. Failing on and on under one membership is a stall."""
        metrics.COMMIT_FAILURES.inc()
        self._failures.append((self._member, time.monotonic()))
        self.map_agent.release()
        self._recovery.release()
        self.model_agent.release()
        log.warning("A commit failed, so its work will be done again: %s", failure)
        self._topics.wait_for_own()
        (first, first_at), (last, last_at) = self._failures[0], self._failures[-1]
        if len(self._failures) == _FAILURES and first == last and last_at - first_at < _FAILING_S:
            raise CommitFailed(f"{_FAILURES} commits have failed, the last with: {failure}")

    async def _do[T](self, function: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)
