"""`shoal init`: samples files or topics, and writes a pipeline that runs as it is."""

import argparse
import logging
import re
from collections.abc import Iterator
from pathlib import Path

from shoal.engine.field_matching.fields import SAMPLE_ROWS
from shoal.schemas.errors import Unavailable, UsageError
from shoal.schemas.loading import parse_pipeline
from shoal.schemas.values.names import suggest
from shoal.workers.cli.init.models import Sampled, propose_models
from shoal.workers.cli.init.sampling import sample_file, sample_topic
from shoal.workers.cli.init.writing import pipeline_text
from shoal.workers.cli.support import inputs
from shoal.workers.cli.support.printing import standard_output
from shoal.workers.cli.support.roles import given_id
from shoal.workers.files.source_file import naming

log = logging.getLogger("shoal")
_SECRET = re.compile(r"password|secret|\.pem$")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="a source, or SOURCE=FILE")
    parser.add_argument("--topic", action="append", default=[], help="a source; may be repeated")
    parser.add_argument("--kafka", metavar="HOST:PORT", help="default: $KAFKA, else localhost:9092")
    parser.add_argument(
        "-X",
        dest="properties",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a Kafka client property; the value may be '${VAR}'",
    )
    parser.add_argument("--schema-registry", metavar="URL")
    parser.add_argument("--name", default="shoal", help="of the pipeline (default: shoal)")
    parser.add_argument(
        "--id", type=inputs.names, default=[], metavar="FIELD", help="as for `shoal resolve`"
    )
    parser.add_argument("--unique", action="store_true", help="no source has duplicates of its own")
    parser.add_argument(
        "--sample",
        type=inputs.positive,
        default=SAMPLE_ROWS,
        metavar="N",
        help="how many of each source's first messages to read (default: %(default)s)",
    )
    parser.add_argument("-o", "--out", type=Path, metavar="FILE", help="default: standard output")
    inputs.add_reading_options(parser)


def run(args: argparse.Namespace) -> None:
    if not args.files and not args.topic:
        raise UsageError("give the files to sample, or --topic")
    if args.out and args.out.exists():
        raise UsageError(f"--out: {args.out} exists already")
    kafka = {"bootstrap.servers": args.kafka or "${KAFKA:-localhost:9092}"}
    for written in args.properties:
        if "=" not in written:
            raise UsageError("-X: write NAME=VALUE")
        kafka.update([written.split("=", 1)])
    connection: dict[str, object] = {"name": args.name, "kafka": kafka}
    if args.schema_registry:
        connection["schema_registry"] = {"url": args.schema_registry}
    sampled = [*_sample_files(args), *_sample_topics(args, connection)]
    if len({one.name for one in sampled}) < len(sampled):
        raise UsageError("two sources have one name; give a file another with SOURCE=FILE")
    if args.id and not any(given_id(args.id, one.records) for one in sampled):
        raise UsageError(f"--id: no source has {' or '.join(args.id)}")
    models = propose_models(sampled)
    for model in models:
        for member in model.members:
            member.is_unique |= args.unique
    registry_url = args.schema_registry
    if registry_url and "@" in registry_url:
        registry_url = _from_environment("SCHEMA_REGISTRY_URL", registry_url)
    for name in filter(_SECRET.search, kafka):
        kafka[name] = _from_environment(f"KAFKA_{name.upper().replace('.', '_')}", kafka[name])
    _write(pipeline_text(args.name, models, kafka, registry_url), args.out)


def _from_environment(variable: str, secret: str) -> str:
    if "${" in secret:
        return secret
    log.warning("Secrets are not written to the pipeline. It reads %s instead.", variable)
    return f"${{{variable}}}"


def _sample_files(args: argparse.Namespace) -> Iterator[Sampled]:
    for name, path in inputs.named_paths(args.files).items():
        file = inputs.open_undescribed(path, inputs.reading_options(args))
        file.peek(args.sample)
        with naming(path):
            yield sample_file(name, file, args.sample, args.id)


def _sample_topics(args: argparse.Namespace, connection: dict[str, object]) -> Iterator[Sampled]:
    # Loading a stand-in checks the name, and fills in the variables as the worker will.
    stand_in = {"sources": {"s": {"topic": "s", "to": "m"}}, "models": {"m": {"type": "entities"}}}
    pipeline = parse_pipeline(connection | stand_in)
    if not args.topic:
        return
    from shoal.workers.kafka.sampler import TopicSampler

    sampler, options = TopicSampler(pipeline), inputs.reading_options(args)
    for topic in args.topic:
        if topic not in sampler.partition_counts:
            known = sorted(name for name in sampler.partition_counts if not name.startswith("__"))
            raise UsageError(f"there is no topic {topic!r}; {suggest(topic, known[:50])}")
        messages = [m for part in sampler.first_messages(topic, args.sample).values() for m in part]
        try:
            yield sample_topic(topic, messages, options, pipeline.schema_registry, args.id)
        except (UsageError, Unavailable) as error:
            raise UsageError(f"topic {topic}: {error}") from None


def _write(text: str, path: Path | None) -> None:
    if path is None:
        standard_output().write(text)
        return
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise UsageError(f"--out: {path}: {error.strerror}") from None
    log.info("Wrote %s", path)
