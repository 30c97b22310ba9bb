"""The Faust app. Every use of a name that Faust or aiokafka keeps private is in this module.

Faust does group membership, assignment, agents and the Table. It fetches, produces and commits
nothing: its partitions stay paused, and batches fetched by confluent-kafka enter as its events.
"""

import asyncio
import logging
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, cast

import aiokafka
import faust
from aiokafka.protocol.metadata import MetadataRequest
from faust.app.base import BootStrategy
from faust.assignor import partition_assignor
from faust.stores import STORES
from faust.tables import TableManager
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, ConsumerMessage
from faust.types.transports import TransportT

from shoal.schemas.outputs.topics import TopicNames
from shoal.schemas.settings.pipeline import Pipeline
from shoal.workers.agents.assigning import Assignor
from shoal.workers.kafka.reading import Fetched
from shoal.workers.kafka.settings import member_settings
from shoal.workers.tables.recovery import Recovery
from shoal.workers.tables.table import ReplicaStore, StateTable

BatchHandler = Callable[[Fetched], Awaitable[None]]
STORES.aliases["replicas"] = f"{ReplicaStore.__module__}:{ReplicaStore.__name__}"
# aiokafka has no setting for this, and would have the broker create a source topic that is missing.
aiokafka.client.MetadataRequest = partial(MetadataRequest, allow_auto_topic_creation=False)
cast(Any, partition_assignor).CopartitionedAssignor = Assignor


class _WithoutProducer(BootStrategy):
    enable_kafka_producer = False


class App(faust.App):
    BootStrategy = _WithoutProducer
    recovery: Recovery  # set before it starts
    state_table: StateTable  # its first use of `data` ties it to an event loop, so start first
    member_id = ""  # in the generation that was last assigned

    def __init__(self, pipeline: Pipeline, folder: Path) -> None:
        super().__init__(
            pipeline.name,
            datadir=folder / "faust",
            store="replicas://",
            Table=StateTable,
            TableManager=_Tables,
            web_enabled=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            table_standby_replicas=pipeline.standbys,
            stream_wait_empty=False,
        )
        self.pipeline, self._names = pipeline, TopicNames(pipeline)
        self.in_cycle = asyncio.Lock()  # no partition is revoked while this is held
        changelog = self.topic(self._names.changelog, acks=False)
        # One Table for all models: a second changelog could be assigned to another worker.
        table = self.Table("state", changelog_topic=changelog, partitions=pipeline.partitions)
        self.state_table = cast(StateTable, table)
        for noisy in ("faust", "mode", "aiokafka", __name__, StateTable.__module__):
            logging.getLogger(noisy).setLevel(logging.ERROR)  # subclasses log under their module

    def add_agent(self, name: str, topic: str, handle: BatchHandler) -> None:
        async def agent(stream: AsyncIterable[tuple[Fetched, asyncio.Future[None]]]) -> None:
            async for batch, done in stream:
                try:
                    await handle(batch)
                    done.set_result(None)
                except Exception as error:  # Faust would restart the agent and skip the batch
                    done.set_exception(error)

        self.agent(self.topic(topic, schema=_AsIs(), acks=False), name=name)(cast(Any, agent))

    async def deliver(self, batch: Fetched) -> None:
        """Gives a batch to its topic's agent as one event, and waits until that is done."""
        done: asyncio.Future[None] = self.loop.create_future()
        message = ConsumerMessage(
            *batch.partition, batch.next_offset - 1, 0.0, 0, None, None, cast(Any, (batch, done)),
            None, 0, 0, generation_id=self.consumer_generation_id,
        )  # fmt: skip
        await cast(Any, self.topics).on_message(message)
        await done

    async def check_membership(self) -> None:
        """Tells aiokafka that this member is alive, and raises what its coordinator has met."""
        thread = cast(Any, self.consumer)._thread
        await thread.call_thread(thread._ensure_consumer().getmany, timeout_ms=0)

    async def ask_for_rebalance(self) -> None:
        thread = cast(Any, self.consumer)._thread
        await thread.call_thread(thread._ensure_consumer()._coordinator.request_rejoin)

    def owner_url(self, partition: int) -> str | None:
        for url, topics in self.assignor.tables_metadata().items():
            if partition in topics.get(self._names.changelog, ()):
                return url
        return None

    def _new_transport(self) -> TransportT:
        return _Transport(self.conf.broker_consumer, self)


class _AsIs(faust.Schema[Any, Any]):
    def loads_value(self, app: Any, message: Any, **_: Any) -> Any:
        return message.value


class _Tables(TableManager):
    @property
    def recovery(self) -> Any:
        return cast(App, self.app).recovery

    async def on_start(self) -> None:
        await self._update_channels()

    async def wait_until_recovery_completed(self) -> bool:
        """The app starts without waiting, since the worker's loop runs the recovery."""
        return False


class _Rebalances(driver.ConsumerRebalanceListener):
    async def on_partitions_assigned(self, assigned: Iterable[Any]) -> None:
        consumer = self._thread._ensure_consumer()
        consumer.pause(*assigned)
        await super().on_partitions_assigned(assigned)


class _Thread(driver.AIOKafkaConsumerThread):
    def _create_worker_consumer(self, transport: driver.Transport) -> Any:
        pipeline = cast(App, self.app).pipeline
        return aiokafka.AIOKafkaConsumer(
            group_id=pipeline.name,
            partition_assignment_strategy=[self.app.assignor],
            enable_auto_commit=False,
            rebalance_timeout_ms=60_000,
            request_timeout_ms=65_000,
            metadata_max_age_ms=2000,  # how soon a new source topic or partition is noticed
            **member_settings(pipeline.kafka),
        )


class _Consumer(driver.Consumer):
    RebalanceListener = _Rebalances

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        async with cast(App, self.app).in_cycle:  # Faust clears the agents' queues
            await super().on_partitions_revoked(revoked)

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        app = cast(App, self.app)
        app.member_id = self._thread._ensure_consumer()._coordinator.member_id
        app.flow_control.resume()
        await super().on_partitions_assigned(assigned, generation_id)
        app.on_rebalance_end()

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust would report that it has fetched nothing, which is as intended."""


class _Transport(driver.Transport):
    Consumer = _Consumer
