"""`shoal redrive`: sends dead letters through the pipeline again, each once.

The rows go straight to the shuffle topic, so the sources' other readers see nothing. They carry
their first positions, by which a model refuses to let them overwrite newer records.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from shoal.schemas.errors import Unavailable, UsageError
from shoal.schemas.loading import load_pipeline
from shoal.schemas.mapping import Mapper
from shoal.schemas.outputs.topics import TopicNames
from shoal.schemas.rows import Mapped
from shoal.schemas.settings.pipeline import Pipeline
from shoal.workers.kafka.broker import Broker, giving_up
from shoal.workers.kafka.reading import Fetched
from shoal.workers.kafka.topics import Topics
from shoal.workers.kafka.transactions import CommitFailed, Transactions
from shoal.workers.steps.clock import timed_models, wall_ms
from shoal.workers.steps.map_step import MapStep
from shoal.workers.steps.outgoing import FIRST_FAILED, Letter, Outgoing, Room, dead_letters
from shoal.workers.tables.ledger import Ledger, position_entry


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pipeline", type=Path, help="the mended pipeline file")


def run(args: argparse.Namespace) -> None:
    try:
        counts = _redrive(Broker(load_pipeline(args.pipeline), giving_up()))
    except (CommitFailed, Unavailable) as error:
        raise UsageError(f"Stopped partway, and safe to run again: {error}") from None
    print(f"{counts['sent']} sent again; {counts['failed']} still fail and are dead letters again")
    if counts["timed"]:
        print(f"{counts['timed']} went to time windows, and are late if their buckets have closed")
    if counts["skipped"]:
        print(
            f"{counts['skipped']} cannot be sent again: late, cut, too old or of no source or model"
        )


def _redrive(broker: Broker) -> Counter[str]:
    pipeline, topic = broker.pipeline, TopicNames(broker.pipeline).dead_letters
    topics = Topics(broker)
    spans = topics.spans(topic)
    # One id for every run, so that of two at once only the later commits.
    transactions = Transactions(broker, f"{pipeline.name}.redrive")
    ledger, topic_id = Ledger(pipeline, topics), topics.identity(topic)
    plan = ledger.plan()
    names = plan.manifest.names
    models = {old: now for now, home in plan.homes.items() for old in names.get(home, [home])}
    starts = {p[1]: max(first, ledger.position(p, topic_id)) for p, (first, _) in spans.items()}
    mappers = {name: Mapper(pipeline, name) for name in pipeline.inputs}
    counts: Counter[str] = Counter()
    for batch in topics.read_to_end(topic, starts):
        position = position_entry(pipeline, batch.partition, topic_id, batch.next_offset)
        again = _map_again(pipeline, mappers, models, batch, counts, topics.room)
        transactions.commit([*again, position])
    return counts


def _map_again(
    pipeline: Pipeline,
    mappers: Mapping[str, Mapper],
    models: Mapping[str, str],  # by every name that each has had
    batch: Fetched,
    counts: Counter[str],
    room: Room,
) -> Iterator[Outgoing]:
    groups: dict[tuple[str, int, str | None], list[Letter]] = defaultdict(list)
    for letter in map(Letter, batch.messages):
        # A model remembers a delete for only so long, and an older letter could undo it.
        recent = letter.first_failed_ms > wall_ms() - pipeline.erase_after_ms
        model = models.get(letter.model or "")
        is_wanted = letter.source in mappers and (
            not letter.model or model in pipeline.inputs[letter.source].models
        )
        if letter.as_received and recent and is_wanted:
            groups[letter.source, letter.partition, model].append(letter)
        else:
            counts["skipped"] += 1
    step = MapStep(pipeline)
    for (source, partition, model), letters in groups.items():
        mapped = mappers[source].map(letters, partition, wall_ms())
        # A message that one model refused has already reached the others.
        rows = {name: found for name, found in mapped.rows.items() if model in (None, name)}
        refusals = [r for r in mapped.refusals if model is None or r.model in (None, model)]
        for found in rows.values():
            found.redriven = True
        for refusal in refusals:
            refusal.model = refusal.model or model
        step.take(Mapped(rows), source_partitions=0, now_ms=0)
        failed = len({refusal.offset for refusal in refusals})
        counts.update(sent=len(letters) - failed, failed=failed)
        if rows.keys() & timed_models(pipeline).keys():
            counts["timed"] += len(letters) - failed
        first_failed = {letter.offset(): b"%d" % letter.first_failed_ms for letter in letters}
        again = dead_letters(pipeline, source, partition, refusals, letters, room)
        for refusal, message in zip(refusals, again, strict=True):
            message.headers = [
                *(message.headers or ()),
                (FIRST_FAILED, first_failed[refusal.offset]),
            ]
            yield message
    yield from step.messages()[0]
