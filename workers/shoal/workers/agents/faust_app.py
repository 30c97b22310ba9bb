"""The Faust app. Every use of a name that Faust or aiokafka keeps private is in this module.

Faust does group membership, assignment, agents and the Table. It fetches, produces and commits
nothing: its partitions stay paused, and batches fetched by confluent-kafka enter as its events.
"""

import asyncio
import logging
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, MutableMapping
from pathlib import Path
from typing import Any, Protocol, cast

import aiokafka
import faust
from faust.app.base import BootStrategy
from faust.tables import TableManager
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, ConsumerMessage
from faust.types.transports import TransportT

from shoal.schemas.outputs.topics import Partition, TopicNames
from shoal.schemas.settings.pipeline import Pipeline
from shoal.workers.kafka.reading import Fetched
from shoal.workers.kafka.settings import member_settings
from shoal.workers.kafka.transactions import GroupMember

BatchHandler = Callable[[Fetched], Awaitable[None]]


class Listener(Protocol):
    async def on_revoked(self) -> None: ...
    def on_assigned(self, member: GroupMember, partitions: set[Partition]) -> None: ...


class _WithoutProducer(BootStrategy):
    enable_kafka_producer = False


class App(faust.App):
    BootStrategy = _WithoutProducer

    def __init__(self, pipeline: Pipeline, folder: Path, url: str, listener: Listener) -> None:
        super().__init__(
            pipeline.name,
            datadir=folder / "faust",
            canonical_url=url,
            TableManager=_Tables,
            web_enabled=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            table_standby_replicas=0,
            stream_wait_empty=False,
        )
        self.pipeline, self.listener = pipeline, listener
        self._names = TopicNames(pipeline)
        changelog = self.topic(self._names.changelog, acks=False)
        # One Table for all models: a second changelog could be assigned to another worker.
        table = self.Table("state", changelog_topic=changelog, partitions=pipeline.partitions)
        self.held: MutableMapping[int, Any] = cast(Any, table.data).data
        for noisy in ("faust", "mode", "aiokafka", __name__):  # subclasses log under this module
            logging.getLogger(noisy).setLevel(logging.ERROR)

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
    """Leaves recovery to the listener: Faust's own reads uncommitted changes."""

    async def on_start(self) -> None:
        await self._update_channels()

    async def on_rebalance(self, *_: Any, **__: Any) -> None:
        pass

    def on_partitions_revoked(self, revoked: set[TP]) -> None:
        pass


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
            metadata_max_age_ms=30_000,  # how soon an added source partition is noticed
            **member_settings(pipeline.kafka),
        )


class _Consumer(driver.Consumer):
    RebalanceListener = _Rebalances

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        await cast(App, self.app).listener.on_revoked()  # before Faust clears the agents' queues
        await super().on_partitions_revoked(revoked)

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        app = cast(App, self.app)
        member_id = self._thread._ensure_consumer()._coordinator.member_id
        await super().on_partitions_assigned(assigned, generation_id)
        app.flow_control.resume()
        app.on_rebalance_end()
        member = GroupMember(app.pipeline.name, generation_id, member_id)
        app.listener.on_assigned(member, {(topic, index) for topic, index in assigned})

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust would report that it has fetched nothing, which is as intended."""


class _Transport(driver.Transport):
    Consumer = _Consumer
