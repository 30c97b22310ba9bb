"""`shoal reset`: deletes what a pipeline has stored, so that it starts over."""

import argparse
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from confluent_kafka import OFFSET_BEGINNING, ConsumerGroupState, KafkaError, KafkaException

from shoal.engine.kinds import KINDS
from shoal.schemas.errors import UsageError
from shoal.schemas.loading import load_pipeline
from shoal.schemas.outputs.topics import TopicNames
from shoal.workers.home import pipeline_folder
from shoal.workers.kafka.broker import Broker, giving_up
from shoal.workers.kafka.topics import Topics
from shoal.workers.kafka.transactions import Transactions
from shoal.workers.steps.openings import state_prefix
from shoal.workers.steps.outgoing import Outgoing
from shoal.workers.tables.ledger import Ledger
from shoal.workers.tables.parking import reset_key

Step = tuple[str, Callable[[], object]]
_CHANGES_A_COMMIT = 50_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pipeline", type=Path, help="the pipeline file")
    parser.add_argument("--model", help="only this model, which the pipeline no longer has")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--dry-run", action="store_true", help="only list what would go (default)")
    mode.add_argument("--yes", action="store_true", help="delete it")


def run(args: argparse.Namespace) -> None:
    broker = Broker(load_pipeline(args.pipeline), giving_up())
    reset = _Reset(broker)
    steps = list(reset.one_model(args.model) if args.model else reset.everything())
    if args.yes and reset.workers:
        raise UsageError(f"{reset.workers} worker(s) of this pipeline still run. Stop them first.")
    for what, delete in steps:
        if args.yes:
            delete()
        print(f"{'Deleted' if args.yes else 'Would delete'} {what}")
    if not args.yes:
        print("This was a dry run. Add --yes to delete.")


class _Reset:
    def __init__(self, broker: Broker) -> None:
        self._broker, self._pipeline = broker, broker.pipeline
        self._names = TopicNames(broker.pipeline)
        self._catalog = Topics(broker)
        self._existing = self._catalog.partition_counts()
        if self._names.ledger not in self._existing:
            raise UsageError(
                f"There is no {self._names.ledger} at {broker.address}, so nothing there is known "
                "to be this pipeline's"
            )
        self.workers = self._count_workers()
        self._ledger = Ledger(self._pipeline, self._catalog)
        self._manifest = manifest = self._ledger.manifest
        self._homes = {
            name: home
            for home in manifest.fingerprints
            for name in manifest.names.get(home, [home])
        }

    def everything(self) -> Iterator[Step]:
        """Operators' decisions are input, so they stay and are applied again."""
        names, group = self._names, self._pipeline.name
        if self.workers is not None:
            delete = self._broker.admin.delete_consumer_groups
            yield (
                f"the consumer group {group}",
                lambda: self._ask(lambda: delete([group])[group].result()),
            )
        for model in sorted(self._homes):
            yield from self._topics(*self._topics_of(model, with_inputs=False))
        # The ledger goes last: it names the removed models, should this have to run again.
        yield from self._topics(
            names.metrics, names.dead_letters, names.shuffle, names.changelog, names.ledger
        )
        for store in sorted(pipeline_folder(self._pipeline).glob("worker-*/partition-*")):
            yield f"the local store {store}", partial(shutil.rmtree, store)

    def one_model(self, model: str) -> Iterator[Step]:
        if model in self._pipeline.models:
            raise UsageError(f"--model: remove {model} from the pipeline file first")
        if not (home := self._homes.get(model)):
            raise UsageError(f"--model: there is no state of a model {model}")
        if model != self._manifest.name_of(home):  # it lives on under another name
            yield from self._topics(*self._topics_of(model, with_inputs=True))
            return
        if home in self._ledger.plan().homes.values():
            raise UsageError(f"--model: another model takes over from {model}, so run it first")
        for name in self._manifest.names.get(home, [home]):
            if name not in self._pipeline.models:  # else another model has taken it
                yield from self._topics(*self._topics_of(name, with_inputs=True))
        yield f"the state of {model} in {self._names.changelog}", partial(self._erase, home)

    def _topics_of(self, model: str, with_inputs: bool) -> list[str]:
        """Those of any kind, since a removed model is known only by its name."""
        topics = {suffix: topic for kind in KINDS.values() for suffix, topic in kind.topics.items()}
        wanted = [suffix for suffix, topic in topics.items() if with_inputs or not topic.is_input]
        return [self._names.of_model(model, suffix) for suffix in wanted]

    def _topics(self, *topics: str) -> Iterator[Step]:
        def delete(topic: str) -> None:
            self._ask(lambda: self._broker.admin.delete_topics([topic])[topic].result())

        return ((f"the topic {t}", partial(delete, t)) for t in topics if t in self._existing)

    def _erase(self, home: str) -> None:
        topic, prefix = self._names.changelog, state_prefix(home)
        indexes = [*range(self._existing[topic])]
        keys = {
            (batch.partition[1], key)
            for batch in self._catalog.read_to_end(topic, dict.fromkeys(indexes, OFFSET_BEGINNING))
            for message in batch.messages
            if (key := message.key()).startswith(prefix)
        }
        changes = [Outgoing(topic, key, None, index) for index, key in keys]
        for index, end in self._catalog.ends(self._names.shuffle, indexes).items():
            changes.append(Outgoing(topic, reset_key(home), b"%d" % end, index))
        transactions = Transactions(self._broker, f"{self._pipeline.name}.reset")
        for start in range(0, len(changes), _CHANGES_A_COMMIT):
            transactions.commit(changes[start : start + _CHANGES_A_COMMIT])
        self._ledger.write(transactions, self._manifest.without(home))

    def _count_workers(self) -> int | None:
        """None if there is no such group."""
        name, describe = self._pipeline.name, self._broker.admin.describe_consumer_groups
        try:
            group = self._broker.patiently(
                "describe the group", lambda: describe([name])[name].result()
            )
        except KafkaException as exception:
            if exception.args[0].code() == KafkaError.GROUP_ID_NOT_FOUND:
                return None
            raise
        return None if group.state == ConsumerGroupState.DEAD else len(group.members)

    def _ask(self, call: Callable[[], object]) -> None:
        self._broker.patiently("delete", call)
