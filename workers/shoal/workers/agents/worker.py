"""The worker's loop: take over what the group assigns, then fetch, process and commit.

Blocking work and all state belong to one thread. The event loop only passes batches to the agents
and answers HTTP. A cycle ends with its commit, and a rebalance waits for the cycle.
"""

import asyncio
import gc
import logging
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from shoal.schemas.outputs.topics import Partition, TopicNames
from shoal.schemas.settings.pipeline import Pipeline
from shoal.workers import metrics
from shoal.workers.agents.faust_app import App
from shoal.workers.agents.models import Models
from shoal.workers.agents.probe import Probe
from shoal.workers.agents.sources import Sources
from shoal.workers.agents.upkeep import Upkeep
from shoal.workers.agents.watchdog import Stopping, Watchdog
from shoal.workers.agents.work import Work
from shoal.workers.home import Home
from shoal.workers.kafka.broker import Broker
from shoal.workers.kafka.ledger import Ledger
from shoal.workers.kafka.settings import timing_ms
from shoal.workers.kafka.topics import Topics
from shoal.workers.kafka.transactions import CommitFailed, GroupMember, Transactions
from shoal.workers.steps.routing import partition_of

log = logging.getLogger("shoal")
T = TypeVar("T")
_FAILURES, _FAILING_S = 5, 600
_CYCLE_S = 0.1
_STEP_S = 0.15  # the most that either step takes of a cycle, give or take a batch


class NotHere(Exception):
    """The state asked for is not on this worker. `url` is its owner's, if one is ready."""

    def __init__(self, url: str | None) -> None:
        self.url = url


class Worker:
    def __init__(self, pipeline: Pipeline, topics: Callable[[Broker], Topics] = Topics) -> None:
        self.pipeline, self._names = pipeline, TopicNames(pipeline)
        self.watchdog = Watchdog(timing_ms(pipeline.kafka, "max.poll.interval.ms") / 1000)
        self._broker = Broker(pipeline, self.watchdog.waiting, self.watchdog.waiting)
        self._topics, self._home = topics(self._broker), Home(pipeline)
        self.sources, self._probe = Sources(self._broker, self._topics), Probe(self._broker)
        self.models: Models | None = None
        self._thread = ThreadPoolExecutor(1, "work")
        self._in_cycle = asyncio.Lock()
        self._assigned: tuple[GroupMember, set[Partition]] | None = None
        self._owning_as: GroupMember | None = None
        self._failures: deque[tuple[GroupMember | None, float]] = deque(maxlen=_FAILURES)

    @property
    def ready(self) -> bool:
        """Whether it is in the group, with the state of its partitions restored."""
        return self._assigned is not None and self._assigned[0] == self._owning_as

    async def ask(self, model: str, key: str, question: Callable[[Any], T]) -> T:
        """Puts a question to the model that holds `key`."""
        return await self.ask_partition(model, partition_of(self.pipeline, model, key), question)

    async def ask_partition(self, model: str, index: int, question: Callable[[Any], T]) -> T:
        """Asks between cycles, so the answer is of committed state."""
        async with self._in_cycle:
            if not (self.ready and self.models):
                raise NotHere(None)
            if index not in self.models.table:
                raise NotHere(self._app.owner_url(index))
            return await self._do(question, self.models.table[index].step.models[model])

    def urls(self) -> list[str]:
        """Where each worker of the group answers."""
        return list(self._app.assignor.tables_metadata()) if self._assigned else []

    async def run(self, url: str) -> None:
        """Works until `watchdog.stop()`. Other workers reach this one at `url`."""
        self._app = App(self.pipeline, self._home.folder, url, self)
        try:
            with suppress(Stopping):
                await self._start()
                await self._loop()
        except BaseException:
            self.watchdog.exit_code = 1
            raise
        finally:
            self.watchdog.stop()
            self._assigned = None
            if self._app.started:
                await self._app.stop()  # leaves the group, so that others take over at once
            await self._do(self._close)
            self.watchdog.close()

    async def on_revoked(self) -> None:
        async with self._in_cycle:
            self._assigned = None

    def on_assigned(self, member: GroupMember, partitions: set[Partition]) -> None:
        metrics.REBALANCES.inc()
        self._assigned = member, partitions

    async def _start(self) -> None:
        models = self.models = await self._do(self._connect)
        for topic in {source.topic for source in self.pipeline.inputs.values()}:
            self._app.add_agent(f"map {topic}", topic, partial(self._do, self.sources.take))
        self._app.add_agent("model", self._names.shuffle, partial(self._do, models.take))
        await self._app.start()
        # Batches are many short-lived objects with no cycles, which the default collects too often.
        gc.freeze()
        gc.set_threshold(100_000, 20, 100)

    def _connect(self) -> Models:
        self._topics.prepare()
        transactions = self._transactions = Transactions(self._broker, self._home.transactional_id)
        Ledger(self.pipeline, self._topics).adopt(transactions)
        self._upkeep = Upkeep(self.pipeline, self._topics, transactions, self._home)
        table, refused = self._app.held, self.sources.count_refused
        return Models(self._broker, self._topics, self._home, table, refused)

    async def _loop(self) -> None:
        assert self.models
        fetched_at = checked_at = 0.0
        while not self.watchdog.stopping:
            if time.monotonic() > checked_at + 1:
                checked_at = time.monotonic()
                await self._app.check_membership()
                if self._assigned is None:  # waiting for the broker is no stall
                    await self._do(self._topics.partition_counts)
            try:
                if self._assigned is None:
                    await asyncio.sleep(0.02)
                    continue
                if not self.ready:
                    await self._do(self._take_over, self.models, *self._assigned)
                async with self._in_cycle:
                    if self.ready:
                        fetched_at = await self._cycle(self.models, fetched_at)
            except CommitFailed as failure:
                await self._do(self._start_over, self.models, failure)
                await asyncio.sleep(1)  # long enough for a heartbeat to learn of a new generation
            self.watchdog.beat()

    def _take_over(self, models: Models, member: GroupMember, partitions: set[Partition]) -> None:
        models.own(partitions)
        self.sources.own(partitions)
        self._owning_as = member
        log.info(
            "Working on %d source partitions and shuffle partitions %s",
            len(self.sources.positions),
            sorted(models.table),
        )

    async def _cycle(self, models: Models, last_fetched_at: float) -> float:
        started = time.monotonic()
        due = last_fetched_at + _CYCLE_S
        while True:  # 1. map
            batches = await self._do(self.sources.fetch, max(0.0, due - time.monotonic()))
            for batch in batches:
                await self._app.deliver(batch)
            fetched_at = time.monotonic()
            backlog = sum(len(batch.messages) for batch in batches) >= self.sources.most_a_fetch
            if fetched_at >= (started + _STEP_S if backlog else due):
                break
        while batches := await self._do(models.fetch):  # 2. model
            for batch in batches:
                await self._app.deliver(batch)
            if time.monotonic() >= fetched_at + _STEP_S:
                break
        await self._do(self._commit, models)  # 3. commit both
        return fetched_at

    def _commit(self, models: Models) -> None:
        watched = [*self.sources.positions, *((self._names.shuffle, i) for i in models.table)]
        if sighting := self._probe.look(watched):
            self.sources.see(sighting)
            models.see(sighting)
        work = Work()
        self.sources.add_to(work)
        models.add_to(work)
        if work.offsets:
            offsets = list(work.offsets.values())
            with metrics.COMMIT.time():
                heads = self._transactions.commit(
                    work.messages, offsets, self._owning_as, work.heads
                )
            models.committed(heads)
            for count in work.when_committed:
                count()
        self._upkeep.run_if_due(models.table)

    def _start_over(self, models: Models, failure: CommitFailed) -> None:
        """Drops all that is uncommitted. Failing on and on under one membership is a stall."""
        metrics.COMMIT_FAILURES.inc()
        self._failures.append((self._owning_as, time.monotonic()))
        self._owning_as = None
        self.sources.release()
        models.release()
        log.warning("A commit failed, so its work will be done again: %s", failure)
        self._topics.wait_for_own()
        (first, first_at), (last, last_at) = self._failures[0], self._failures[-1]
        if len(self._failures) == _FAILURES and first == last and last_at - first_at < _FAILING_S:
            raise CommitFailed(f"{_FAILURES} commits have failed, the last with: {failure}")

    def _close(self) -> None:
        self.sources.close()
        if self.models:
            self.models.close()

    async def _do(self, function: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)
