"""Gets Shoal's own topics from a broker that may refuse settings, or refuse to create topics.

No service is known by name. Validate-only requests show what this one takes, and nothing is made
or changed until every topic is known to be usable.
"""

import logging
import time
from bisect import bisect_left
from collections.abc import Callable, Collection
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, ResourceType
from confluent_kafka.cimpl import NewTopic
from msgspec.structs import replace

from shoal.schemas.errors import UsageError
from shoal.schemas.outputs.topics import TopicNames
from shoal.schemas.settings.base import Deadline
from shoal.workers.kafka.broker import CALL_TIMEOUT_S, Broker, Denied
from shoal.workers.kafka.topic_settings import Setting, own_topics

log = logging.getLogger("shoal")
Config = dict[str, str]
_SPREADS_WITHIN_S = 10.0  # a change, from the controller to every broker
_DEADLINES = [  # that a refusal may name
    *(Deadline.parse(f"{minutes}m") for minutes in range(1, 120)),
    *(Deadline.parse(f"{hours}h") for hours in range(2, 72)),
    *(Deadline.parse(f"{days}d") for days in range(3, 366)),
]
_WITHOUT_ONE = "To run without a deadline, set `erase_within: none`."


class _Unmet(NamedTuple):
    topic: str
    setting: Setting
    why: str


def describe_config(broker: Broker, topic: str) -> Config:
    resource = ConfigResource(ResourceType.TOPIC, topic)
    try:
        found = broker.patiently(
            f"describe {topic}",
            lambda: broker.admin.describe_configs([resource])[resource].result(),
        )
    except KafkaException as exception:
        raise UsageError(f"Cannot describe {topic}: {exception.args[0].str()}") from None
    return {key: entry.value for key, entry in found.items() if entry.value is not None}


class Provision:
    """What a start would create and change. Raises if that would not be enough."""

    def __init__(self, broker: Broker, existing: Collection[str]) -> None:
        self._broker, self._pipeline = broker, broker.pipeline
        self._topics, self._shuffle = (
            own_topics(broker.pipeline),
            TopicNames(broker.pipeline).shuffle,
        )
        self._found = {t: describe_config(broker, t) for t in self._topics if t in existing}
        self._unmet: list[_Unmet] = []
        agreed = {name: self._agree(name, topic.settings) for name, topic in self._topics.items()}
        self._refuse_unmet(self._can_meet)
        self.to_create = {t: config for t, config in agreed.items() if t not in self._found}
        self.to_change = {t: config for t, config in agreed.items() if t in self._found and config}
        if self._shuffle in self._found and "cleanup.policy" not in agreed[self._shuffle]:
            self._check_purging()

    def carry_out(self) -> None:
        for topic, config in self.to_change.items():
            log.info("Setting %s of %s", ", ".join(config), topic)
        for topic, config in (self.to_create | self.to_change).items():
            if refusal := self._ask(topic, config, validate_only=False):
                raise UsageError(f"Cannot set up {topic}: {refusal}")

    def confirm(self) -> None:
        """Call once the topics exist. A service may accept a setting, and then ignore it."""
        deadline = time.monotonic() + _SPREADS_WITHIN_S
        while True:
            touched = self.to_create | self.to_change
            self._found |= {topic: describe_config(self._broker, topic) for topic in touched}
            self._unmet = [
                _Unmet(
                    name, setting, f"it has {self._found[name].get(setting.key, 'no such setting')}"
                )
                for name in touched
                for setting in self._topics[name].settings
                if not setting.is_met_by(self._found[name])
            ]
            if not self._unmet or time.monotonic() > deadline:
                break
            self._broker.wait(f"the settings of {self._unmet[0].topic} to take effect")
        self._refuse_unmet(lambda topic, setting: setting.is_met_by(self._found[topic]))
        if self._shuffle in touched:
            self._check_purging()

    def _agree(self, topic: str, settings: list[Setting]) -> Config:
        """The best values that the broker takes, of those that the topic lacks."""
        found = self._found.get(topic, {})
        lacking = [s for s in settings if found.get(s.key) != str(s.choices[0])]
        best = {setting.key: str(setting.choices[0]) for setting in lacking}
        if not best or not self._ask(topic, best):
            return best
        if topic not in self._found and (refusal := self._ask(topic, {})):
            raise UsageError(
                f"Cannot create {topic}: {refusal.rstrip('.')}. An operator can make Shoal's "
                "topics with the commands that `shoal check PIPELINE --topics` prints."
            )
        agreed: Config = {}
        for setting in lacking:
            is_enough = bool(setting.accepts) and setting.key in found and setting.is_met_by(found)
            for value in map(str, setting.choices[: 1 if is_enough else None]):
                if value == found.get(setting.key):
                    break
                if not (refusal := self._ask(topic, agreed | {setting.key: value})):
                    agreed[setting.key] = value
                    break
            else:
                if not setting.is_met_by(found):
                    has = f"it has {found[setting.key]}, and " if setting.key in found else ""
                    self._unmet.append(_Unmet(topic, setting, f"{has}Kafka says: {refusal}"))
        return agreed

    def _can_meet(self, topic: str, setting: Setting) -> bool:
        is_met = setting.is_met_by(self._found.get(topic, {}))
        return is_met or not self._ask(topic, {setting.key: str(setting.choices[0])})

    def _refuse_unmet(self, can_meet: Callable[[str, Setting], bool]) -> None:
        if not self._unmet:
            return
        topic, setting, why = min(self._unmet, key=lambda unmet: unmet.setting.is_for_deadline)
        need = f"{topic} needs {setting.key}={setting.choices[-1]}, but {why.rstrip('.')}."
        if not setting.is_for_deadline:
            raise UsageError(need)
        at = bisect_left(_DEADLINES, True, key=partial(self._can_keep, can_meet))
        shortest = (
            f"The shortest that it can keep is {_DEADLINES[at].written()}."
            if at < len(_DEADLINES)
            else "It can promise no deadline."
        )
        raise UsageError(f"{self._cannot_keep()}: {need} {shortest} {_WITHOUT_ONE}")

    def _can_keep(self, can_meet: Callable[[str, Setting], bool], deadline: Deadline) -> bool:
        topics = own_topics(replace(self._pipeline, erase_within=deadline))
        return deadline > self._pipeline.erase_within and all(
            can_meet(unmet.topic, setting)
            for unmet in self._unmet
            for setting in topics[unmet.topic].settings
            if setting.key == unmet.setting.key
        )

    def _cannot_keep(self) -> str:
        return f"erase_within: this Kafka cannot keep {self._pipeline.erase_within.written()}"

    def _check_purging(self) -> None:
        """Asks to delete what comes before offset 0, which is nothing."""

        def purge_nothing() -> Future[object]:
            before = [TopicPartition(self._shuffle, 0, 0)]
            asked = self._broker.admin.delete_records(before, request_timeout=CALL_TIMEOUT_S)
            self._broker.admin.list_topics(self._shuffle, timeout=CALL_TIMEOUT_S)  # for a next try
            return next(iter(asked.values()))

        if self._pipeline.erase_within.is_set and (
            refusal := self._refusal(f"purge {self._shuffle}", purge_nothing)
        ):
            raise UsageError(
                f"{self._cannot_keep()}: it does not let Shoal delete used rows from "
                f"{self._shuffle} ({refusal}). {_WITHOUT_ONE}"
            )

    def _ask(self, topic: str, config: Config, validate_only: bool = True) -> str | None:
        """Creates or changes a topic. Returns the broker's refusal, if any."""
        admin = self._broker.admin
        if topic in self._found:
            change = partial(ConfigEntry, incremental_operation=AlterConfigOpType.SET)
            entries = [change(key, value) for key, value in config.items()]
            old = ConfigResource(ResourceType.TOPIC, topic, incremental_configs=entries)
            return self._refusal(
                f"configure {topic}",
                lambda: admin.incremental_alter_configs([old], validate_only=validate_only)[old],
            )
        replicas = self._pipeline.replication or -1
        new = NewTopic(topic, self._topics[topic].partitions, replicas, config=config)
        return self._refusal(
            f"create {topic}",
            lambda: admin.create_topics([new], validate_only=validate_only)[topic],
        )

    def _refusal(self, purpose: str, request: Callable[[], Future[object]]) -> str | None:
        try:
            self._broker.patiently(purpose, lambda: request().result())
        except Denied:
            return "the ACLs do not allow it"
        except KafkaException as exception:
            if exception.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:  # by another worker
                return str(exception.args[0].str())
        return None
