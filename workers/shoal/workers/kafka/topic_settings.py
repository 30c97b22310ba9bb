"""Shoal's own topics: which they are, what each needs, and what is merely better."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from shoal.engine.kinds import model_topics
from shoal.schemas.outputs.topics import Keeping, TopicNames
from shoal.schemas.settings.pipeline import Pipeline
from shoal.workers.steps.outgoing import MAX_PUBLISHED_BYTES

# Holds the largest parcel, state entry or output that the limits on input allow. None can be cut.
SMALLEST_MESSAGE_LIMIT = 1_000_000
_SMALLEST_RENTED_SEGMENT = 50 * 2**20  # Confluent Cloud's
# Taken for a setting that a broker does not show. No deadline ever rests on such a guess.
KAFKA_DEFAULTS = {
    "cleanup.policy": "delete",
    "delete.retention.ms": "86400000",
    "max.message.bytes": "1048588",
    "retention.bytes": "-1",
}


class Setting(NamedTuple):
    key: str
    choices: tuple[object, ...]  # the best first
    accepts: Callable[[str], bool] | None = None  # None if the topic can do without it
    is_for_deadline: bool = False

    def is_met_by(self, config: Mapping[str, str]) -> bool:
        value = config.get(self.key) or KAFKA_DEFAULTS.get(self.key)
        return not self.accepts or (value is not None and self.accepts(value))


class OwnTopic(NamedTuple):
    partitions: int
    settings: list[Setting]


def erase_period_ms(pipeline: Pipeline) -> int:
    """The unit of every deadline below. No chain of them is longer than `erase_within`."""
    return pipeline.erase_after_ms // 8


def own_topics(pipeline: Pipeline) -> dict[str, OwnTopic]:
    names, period_ms = TopicNames(pipeline), erase_period_ms(pipeline)

    def exactly(key: str, value: object) -> Setting:
        return Setting(key, (value,), lambda found: found == str(value))

    def within(key: str, periods: int) -> Setting:
        most = periods * period_ms
        if not pipeline.erase_within.is_set:
            return Setting(key, (most,))
        return Setting(key, (most,), lambda found: 0 <= int(found) <= most, is_for_deadline=True)

    compact, delete = exactly("cleanup.policy", "compact"), exactly("cleanup.policy", "delete")
    rolls, small_segments = within("segment.ms", 1), Setting("segment.bytes", (2**27,))
    erasing = [
        rolls,
        Setting("min.compaction.lag.ms", (0,)),
        within("max.compaction.lag.ms", 2),
        Setting("delete.retention.ms", (2 * period_ms,)),
    ]
    by_keeping: dict[Keeping, list[Setting]] = {
        "as the broker does": [],
        "compacted": [compact, *erasing, small_segments],
        "expiring": [delete, rolls, within("retention.ms", 6)],
        "for ever": [delete, exactly("retention.ms", -1), exactly("retention.bytes", -1)],
    }
    topics = {
        # Made first, since it marks the others as ours. It holds no record's values, but it is
        # read whole at each start, and only closed segments are compacted.
        names.ledger: [
            compact,
            *(Setting(setting.key, setting.choices) for setting in erasing),
            Setting("segment.bytes", (2**23, _SMALLEST_RENTED_SEGMENT)),
        ],
        names.shuffle: [*by_keeping["for ever"], rolls, small_segments],
        names.changelog: by_keeping["compacted"],
        names.dead_letters: by_keeping["expiring"],
        names.metrics: [],
    }
    of_models = model_topics(pipeline)
    topics |= {name: by_keeping[topic.keeping] for name, topic in of_models.items()}
    # One partition keeps rulings in order, and the ledger in one place.
    single = {names.ledger, *(name for name, topic in of_models.items() if topic.is_input)}
    size = Setting(
        "max.message.bytes",
        (MAX_PUBLISHED_BYTES + 2**16, 2**20, SMALLEST_MESSAGE_LIMIT),
        lambda found: int(found) >= SMALLEST_MESSAGE_LIMIT,
    )
    return {
        name: OwnTopic(1 if name in single else pipeline.partitions, [*settings, size])
        for name, settings in topics.items()
    }


def creation_commands(pipeline: Pipeline) -> Iterator[str]:
    """For an operator's shell. They hold only what is needed, since a service may refuse more."""
    replicas = f" --replication-factor {pipeline.replication}" if pipeline.replication else ""
    yield "set -e"
    for name, topic in own_topics(pipeline).items():
        needed = (f" --config {s.key}={s.choices[-1]}" for s in topic.settings if s.accepts)
        yield (
            f'kafka-topics.sh "$@" --create --if-not-exists --topic {name} '
            f"--partitions {topic.partitions}{replicas}{''.join(needed)}"
        )
