"""`shoal check`: validates a pipeline, and shows what sample messages become.

It exits 2 for what `shoal run` would refuse or pause, and 1 if a sample message is refused.
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from shoal.schemas.errors import Unavailable, UsageError
from shoal.schemas.loading import load_pipeline
from shoal.schemas.mapping import Mapper
from shoal.schemas.outputs.topics import TopicNames
from shoal.schemas.rows import Mapped, Points, Records
from shoal.schemas.settings.pipeline import Pipeline
from shoal.schemas.values.dates import format_time
from shoal.schemas.values.names import suggest
from shoal.workers.cli.support import inputs
from shoal.workers.cli.support.printing import printable, standard_output
from shoal.workers.files.feeding import absent_fields, file_mapper
from shoal.workers.kafka.settings import client_settings
from shoal.workers.kafka.topic_settings import creation_commands
from shoal.workers.steps.clock import wall_ms


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pipeline", type=Path, help="the pipeline file")
    parser.add_argument("files", nargs="*", metavar="SOURCE=FILE", help="sample messages")
    parser.add_argument(
        "--connect", action="store_true", help="say what a run would do, and sample each source"
    )
    parser.add_argument(
        "--topics",
        action="store_true",
        help="print a shell script with which an operator can create Shoal's own topics",
    )
    parser.add_argument(
        "--sample",
        type=inputs.positive,
        default=20,
        metavar="N",
        help="how many of each source's first messages to show (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> int:
    pipeline = load_pipeline(args.pipeline)
    try:
        client_settings(pipeline.kafka)
        for name in pipeline.sources:
            Mapper(pipeline, name)  # reads its schema file
    except UsageError as error:
        raise UsageError(f"{args.pipeline}: {error}") from None
    files = inputs.open_described(pipeline, args.files)
    if args.topics:  # alone, it prints nothing else, so that a shell can run it
        for command in creation_commands(pipeline):
            _say(command)
    else:
        _say(f"{args.pipeline} is valid")
        for name, source in pipeline.sources.items():
            _say(f"  {name}: {source.format} from {source.topic} to {', '.join(source.models)}")
    refused = 0
    for name, file in [(source, file) for source in files for file in files[source]]:
        mapper = file_mapper(pipeline, name, file)
        parsed = file.peek(args.sample)
        _say(f"\n{name}, from {file.path}")
        mapped = mapper.map_documents(parsed, 1, wall_ms())
        refused += _show(pipeline, mapped, "row", range(1, len(parsed) + 1))
        _show_paths(mapper, bool(parsed))
    if args.connect:
        refused += _check_kafka(pipeline, args.sample)
    if refused:
        _say(f"\n{refused} sample message(s) would become dead letters")
    return int(refused > 0)


def _check_kafka(pipeline: Pipeline, sample: int) -> int:
    from shoal.workers.kafka.sampler import TopicSampler
    from shoal.workers.tables.ledger import Ledger

    sampler, names = TopicSampler(pipeline), TopicNames(pipeline)
    counts = sampler.partition_counts
    _say(f"\nKafka at {sampler.address} answers")
    for name, source in pipeline.sources.items():
        if source.topic not in counts:
            known = sorted(topic for topic in counts if not topic.startswith("__"))[:50]
            raise UsageError(
                f"sources.{name}.topic: {source.topic} is missing, or hidden by ACLs"
                + (f"; {suggest(source.topic, known)}" if known else "")
            )
    provision = sampler.topics.check(counts)
    for note in Ledger(pipeline, sampler.topics).plan().notes if names.ledger in counts else ():
        _say(f"  {note}")
    if provision.to_create:
        _say(f"  the worker will create {', '.join(provision.to_create)}")
    for topic, config in provision.to_change.items():
        _say(f"  the worker will set {', '.join(config)} of {topic}")
    refused = 0
    for name, source in pipeline.sources.items():
        _say(f"\n{name}, from {source.topic} ({counts[source.topic]} partition(s))")
        mapper, found = Mapper(pipeline, name), sampler.first_messages(source.topic, sample)
        for partition, messages in found.items():
            try:
                mapped = mapper.map(messages, partition, wall_ms())
            except Unavailable as error:
                raise UsageError(f"schema_registry: {error}") from None
            offsets = [message.offset() for message in messages]
            refused += _show(pipeline, mapped, f"partition {partition} offset", offsets)
        _show_paths(mapper, any(found.values()))
    return refused


def _show(pipeline: Pipeline, mapped: Mapped, label: str, offsets: Sequence[int]) -> int:
    """Prints each message's outcome, and returns how many were refused."""
    outcomes: dict[int, list[str]] = {offset: [] for offset in offsets}
    for model in mapped.rows:
        for offset, row in _rows(pipeline, mapped, model):
            outcomes.get(offset, outcomes[offsets[0]]).append(f"{model} gets {row}")
    for refusal in mapped.refusals:
        by = f" by {refusal.model}" if refusal.model else ""
        outcomes[refusal.offset].append(f"REFUSED{by}: {refusal.cause}")
    for offset, lines in outcomes.items():
        for line in lines or ["gives no row: it is filtered out, a header, or holds no record"]:
            _say(f"  {label} {offset}: {line}")
    return len({refusal.offset for refusal in mapped.refusals})


def _rows(pipeline: Pipeline, mapped: Mapped, model: str) -> Iterator[tuple[int, str]]:
    rows, settings = mapped.rows[model], pipeline.models[model]
    if isinstance(rows, Records):
        for record in rows.rows:
            name = _json(record.id or record.key)
            fields = record.fields
            yield (
                record.offset,
                f"a delete of {name}" if fields is None else f"{name} {_json(fields)}",
            )
    elif isinstance(rows, Points):
        for at, offset in enumerate(rows.offsets.tolist()):
            point = _json(settings.named_values(rows.values[at], rows.names))
            point += f" for {_json(rows.keys[at])}" if rows.keys else ""
            point += "" if rows.times_ms is None else f" at {format_time(int(rows.times_ms[at]))}"
            yield offset, point
    else:
        yield from zip(rows.offsets, map(_json, rows.rows), strict=True)


def _show_paths(mapper: Mapper, has_messages: bool) -> None:
    if not has_messages:
        _say("  no messages")
        return
    for model, absent in absent_fields(mapper).items():
        _say(f"  no value in the sample for {', '.join(absent)} of {model}")


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _say(line: str) -> None:
    print(
        "\n".join(map(printable, line.split("\n", line.startswith("\n")))), file=standard_output()
    )
