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
from shoal.schemas.rows import Mapped
from shoal.schemas.settings.pipeline import Pipeline
from shoal.workers.agents.work import now_ms
from shoal.workers.kafka.broker import Broker, giving_up
from shoal.workers.kafka.ledger import Ledger, position_entry
from shoal.workers.kafka.reading import Fetched, read_between
from shoal.workers.kafka.topics import Topics
from shoal.workers.kafka.transactions import CommitFailed, Transactions
from shoal.workers.steps.map_step import MapStep
from shoal.workers.steps.names import Names
from shoal.workers.steps.outgoing import Letter, Outgoing, dead_letters


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pipeline", type=Path, help="the mended pipeline file")


def run(args: argparse.Namespace) -> None:
    try:
        counts = _redrive(Broker(load_pipeline(args.pipeline), giving_up()))
    except (CommitFailed, Unavailable) as error:
        raise UsageError(f"Stopped partway, and safe to run again: {error}") from None
    print(f"{counts['sent']} sent again; {counts['failed']} still fail and are dead letters again")
    if counts["skipped"]:
        print(f"{counts['skipped']} cannot be sent again: late, cut short, or of a removed source")


def _redrive(broker: Broker) -> Counter[str]:
    pipeline, topic = broker.pipeline, Names(broker.pipeline).dead_letters
    spans = Topics(broker).spans(topic)
    # One id for every run, so that of two at once only the later commits.
    transactions = Transactions(broker, f"{pipeline.name}.redrive")
    ledger = Ledger(broker, transactions)
    ledger.check()
    if unknown := pipeline.models.keys() - ledger.manifest.routes.keys():
        raise UsageError(f"Start the workers with this pipeline first: they lack {min(unknown)}")
    starts = {p: max(first, ledger.positions.get(p, 0)) for p, (first, _) in spans.items()}
    ends = {p: end for p, (_, end) in spans.items() if end > starts[p]}
    mappers = {name: Mapper(pipeline, name) for name in pipeline.inputs}
    counts: Counter[str] = Counter()
    for batch in read_between(broker, starts, ends):
        messages = list(_map_again(pipeline, mappers, batch, counts))
        transactions.commit(
            messages, last=[position_entry(pipeline, batch.partition, batch.next_offset)]
        )
    return counts


def _map_again(
    pipeline: Pipeline, mappers: Mapping[str, Mapper], batch: Fetched, counts: Counter[str]
) -> Iterator[Outgoing]:
    groups: dict[tuple[str, int, str | None], list[Letter]] = defaultdict(list)
    for letter in map(Letter, batch.messages):
        if letter.as_received and letter.source in mappers:
            groups[letter.source, letter.partition, letter.model].append(letter)
        else:
            counts["skipped"] += 1
    step = MapStep(pipeline)
    for (source, partition, model), letters in groups.items():
        mapped = mappers[source].map(letters, partition, now_ms())
        # A message that one model refused has already reached the others.
        rows = {name: found for name, found in mapped.rows.items() if model in (None, name)}
        refusals = [r for r in mapped.refusals if model is None or r.model in (None, model)]
        for found in rows.values():
            found.redriven = True
        for refusal in refusals:
            refusal.model = refusal.model or model
        step.take(Mapped(rows), source_partitions=0)
        failed = len({refusal.offset for refusal in refusals})
        counts.update(sent=len(letters) - failed, failed=failed)
        yield from dead_letters(pipeline, source, partition, refusals, letters)
    yield from step.messages()
