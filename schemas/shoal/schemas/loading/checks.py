"""Problems that show only when the parts of a pipeline are read together. The first is raised."""

import codecs
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from shoal.schemas.errors import UsageError
from shoal.schemas.settings.model import ModelSettings
from shoal.schemas.settings.pipeline import Pipeline
from shoal.schemas.settings.source import FORMATS_BY_KEY, FieldRule, Source
from shoal.schemas.values.names import fold_name, suggest
from shoal.schemas.values.units import MEASURES

Problems = Iterator[tuple[str, str]]  # a key's path, and what is wrong there

MAX_PARTITIONS = 1000
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,99}")
_NAME_RULE = "use up to 100 letters, digits, - and _"
_PIPELINE_TOPICS = ("metrics", "dead-letters", "shuffle", "changelog", "ledger")
_MODEL_TOPICS = ("clusters", "entities", "links", "events", "labels", "decisions")
_MESSAGE_PATH = re.compile(r"\$(key(\..+)?|header\..+|timestamp|offset|partition)")


def check_pipeline(pipeline: Pipeline) -> None:
    for path, problem in _pipeline_faults(pipeline):
        raise UsageError(f"{path}: {problem}")


def _pipeline_faults(pipeline: Pipeline) -> Problems:
    if not all(map(_NAME.fullmatch, pipeline.name.split("."))) or len(pipeline.name) > 100:
        yield "name", f"{pipeline.name!r} cannot start a topic's name; {_NAME_RULE}"
    if not 1 <= pipeline.partitions <= MAX_PARTITIONS:
        yield "partitions", f"must be from 1 to {MAX_PARTITIONS}"
    if pipeline.standbys < 0:
        yield "standbys", "cannot be negative"
    if pipeline.replication is not None and pipeline.replication < 1:
        yield "replication", "must be at least 1"
    address = re.fullmatch(r"(?:[\w.-]+|\[[\da-fA-F:]+\]):(\d{1,5})", pipeline.http)
    if not address or int(address[1]) > 65535:
        yield "http", "must be HOST:PORT, such as 127.0.0.1:6066"
    if pipeline.http_token == "":
        yield "http_token", "is empty; give a token or remove the key"
    if pipeline.advertise and not re.match(r"https?://[^/]", pipeline.advertise):
        yield "advertise", "must be a URL, such as http://worker-1:6066"
    if pipeline.erase_after_ms <= 0:
        yield "erase_within", "must be longer than 0"
    if registry := pipeline.schema_registry:
        if not all(re.match(r" *https?://[^/]", url) for url in registry.url.split(",")):
            yield "schema_registry.url", "must be a URL, such as http://localhost:8081"
        if (registry.username is None) != (registry.password is None):
            yield "schema_registry", "give both username and password, or neither"
        if registry.token and registry.username:
            yield "schema_registry", "give a token or a username, not both"
    elif pipeline.output.format == "avro":
        yield "output.format", "avro needs a `schema_registry` block"
    if not pipeline.sources:
        yield "sources", "is empty; add a source"
    yield from _model_faults(pipeline)
    for name, source in pipeline.sources.items():
        if not name or re.search(r"[/=\x00-\x1f]", name) or len(name) > 100:
            yield f"sources.{name}", "use up to 100 characters, and neither / nor ="
        if name.endswith(".decisions") and name.removesuffix(".decisions") in pipeline.models:
            yield f"sources.{name}", "is the name of the model's own decisions; rename it"
        for faults in (_routing_faults(pipeline, source), _format_faults(pipeline, source)):
            for key, problem in faults:
                yield f"sources.{name}.{key}", problem


def _model_faults(pipeline: Pipeline) -> Problems:
    for name, model in pipeline.models.items():
        if not _NAME.fullmatch(name):
            yield f"models.{name}", f"cannot be part of a topic's name; {_NAME_RULE}"
        twins = [other for other in pipeline.models if other.lower() == name.lower()]
        if len(twins) > 1:  # brokers keep topics in folders, which may ignore case
            yield f"models.{name}", f"its topics would collide with those of {twins[1]}; rename one"
        if model.was is not None and not _NAME.fullmatch(model.was):
            yield f"models.{name}.was", "is no model's name"
        if model.was and [m.was or n for n, m in pipeline.models.items()].count(model.was) > 1:
            yield f"models.{name}.was", "names the state of another of these models"
        for key, named in model.fields_named.items():
            for field in named if (fields := model.fields_read) else ():
                if field not in fields:
                    yield f"models.{name}.{key}.{field}", f"no such field; {suggest(field, fields)}"


def _routing_faults(pipeline: Pipeline, source: Source) -> Problems:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", source.topic) or source.topic in (".", ".."):
        yield "topic", f"{source.topic!r} is no topic name; use letters, digits, ., - and _"
    own = [*_PIPELINE_TOPICS, *(f"{m}.{end}" for m in pipeline.models for end in _MODEL_TOPICS)]
    # Kafka counts . and _ as the same character when it creates a topic.
    if source.topic.replace("_", ".") in {f"{pipeline.name}.{e}".replace("_", ".") for e in own}:
        yield "topic", "is one of this pipeline's own topics; read it from another pipeline"
    if not 0 < source.pause_above <= 1:
        yield "pause_above", "must be a share above 0, up to 1, which never pauses"
    if not source.models or len(set(source.models)) < len(source.models):
        yield "to", "must name at least one model, each once"
    for model in source.models:
        if model not in pipeline.models:
            yield "to", f"there is no model {model!r}; {suggest(model, pipeline.models)}"
        yield from _default_faults(pipeline.models[model], source)
    fields = [pipeline.models[model].fields_read for model in source.models]
    known = [field for names in fields for field in names]
    for name, rule in source.rules.items():
        if all(fields) and name not in known:
            yield (
                f"fields.{name}",
                f"no model of this source has that field; {suggest(name, known)}",
            )
        for key, problem in _rule_faults(rule):
            yield f"fields.{name}.{key}", problem
    paths = [("id", path) for path in source.id_paths] + [("where", path) for path in source.where]
    paths += [(f"fields.{n}", path) for n, rule in source.rules.items() for path in rule.paths]
    for key, path in paths:
        if not path or (path.startswith("$") and not _MESSAGE_PATH.fullmatch(path)):
            yield (
                key,
                f"{path!r} is no path; write a.b[0], $key, $key.NAME, $header.NAME, "
                "$timestamp, $offset or $partition",
            )
        if source.columns and source.format in ("csv", "tsv") and not path.startswith("$"):
            # A location is the start of two columns' names.
            start = fold_name(path.partition("[")[0])
            if not any(fold_name(column).startswith(start) for column in source.columns):
                yield key, f"{path!r} is not among the `columns`; {suggest(path, source.columns)}"


def _rule_faults(rule: FieldRule) -> Problems:
    if rule.path == []:
        yield "path", "is an empty list; name the paths to join"
    for key, unit in (("unit", rule.unit), ("to_unit", rule.to_unit)):
        if unit is not None and unit not in MEASURES:
            yield key, f"{unit!r} is not a known unit; {suggest(unit, MEASURES)}"
    if rule.to_unit and MEASURES[rule.to_unit] != MEASURES.get(rule.unit or ""):
        yield "to_unit", "needs a `unit` that measures the same thing"
    if rule.format is not None:
        try:
            datetime.strptime(datetime(2001, 2, 3, tzinfo=UTC).strftime(rule.format), rule.format)
            usable = "%" in rule.format
        except ValueError, re.error:
            usable = False
        if not usable:
            yield "format", "must be written in strptime's codes, such as %d.%m.%Y %H:%M"
        if rule.unit or rule.multiply is not None:
            yield "format", "is for times written as text; remove it, or `unit` and `multiply`"
    if rule.timezone is not None:
        try:
            ZoneInfo(rule.timezone)
        except KeyError, ValueError, OSError:
            yield "timezone", "must be an IANA name, such as Europe/Berlin"
    if rule.split == "":
        yield "split", 'must be the text between the items, such as ";"'
    if rule.scale is not None and abs(rule.scale) > 100:
        yield "scale", "must be from -100 to 100"


def _format_faults(pipeline: Pipeline, source: Source) -> Problems:
    for key, formats in FORMATS_BY_KEY.items():
        if getattr(source, key) is not None and source.format not in formats:
            yield key, f"applies only to {', '.join(formats)}; remove it or change `format`"
    if source.columns is not None and len(set(source.columns)) < max(len(source.columns), 1):
        yield "columns", "must name each column once"
    if source.delimiter is not None and not re.fullmatch(r'[^"\r\n]', source.delimiter):
        yield "delimiter", 'must be one character, such as ";"'
    if source.encoding is not None and not _is_charset(source.encoding):
        yield "encoding", "is not a known text encoding; try utf-8, cp1252 or utf-16"
    if source.pattern is not None:
        from shoal.schemas.formats.text import compile_pattern

        try:
            compile_pattern(source.pattern)
        except UsageError as error:
            yield "pattern", str(error)
    if source.schema is not None and not Path(source.schema).is_file():
        yield "schema", "there is no such file; a relative path starts at the pipeline's folder"
    if source.validate and not (source.format == "json" and pipeline.schema_registry):
        yield "validate", "needs `format: json` and a `schema_registry` block"
    if source.format in ("avro", "protobuf") and not (source.schema or pipeline.schema_registry):
        yield "format", "needs a `schema` file here, or a `schema_registry` block"


def _is_charset(name: str) -> bool:
    try:
        "a".encode(name)
    except LookupError, ValueError:
        return False
    # These can give text that is not Unicode.
    return not re.search("escape|utf-7|punycode|idna", codecs.lookup(name).name)


def _default_faults(model: ModelSettings, source: Source) -> Problems:
    for name, rule in source.rules.items():
        if rule.default is not None and (problem := model.default_problem(name, rule.default)):
            yield f"fields.{name}.default", problem
