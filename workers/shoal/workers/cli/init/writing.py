"""Writes a proposal as a pipeline file, with comments that say what was assumed."""

import json
import re
from collections.abc import Iterator, Mapping

from shoal.schemas.settings.source import FORMATS_BY_KEY
from shoal.schemas.values.kinds import infer_kind, mailboxes_in
from shoal.schemas.values.names import fold_name, snake_case
from shoal.workers.cli.init.models import ModelSource, ProposedModel
from shoal.workers.cli.support import roles

_PLAIN = re.compile(r"(?!(?:true|false|null)$)[^\W\d][\w.-]*|\$[\w.]+", re.IGNORECASE)
_COMMENT_COLUMN = 40


def pipeline_text(
    name: str, models: list[ProposedModel], kafka: Mapping[str, str], registry_url: str | None
) -> str:
    """`kafka` and `registry_url` may hold `${VAR}`. No value of any record is written."""
    lines = [
        "# Proposed by `shoal init` from samples. Read it through, then:",
        "#   shoal check FILE SOURCE=FILE...              what sample messages become",
        "#   shoal replay FILE SOURCE=FILE... --out DIR   the whole pipeline on files",
        "#   shoal run FILE                               the worker",
        _line(f"name: {_text(name)}", "the consumer group, and the prefix of Shoal's topics"),
        _line("kafka:", "librdkafka's property names"),
        *(f"  {_quoted(key)}: {_quoted(value)}" for key, value in kafka.items()),
    ]
    if registry_url:
        lines += ["schema_registry:", f"  url: {_quoted(registry_url)}"]
    lines += ["", "sources:"]
    for model in models:
        for member in model.members:
            lines += [f"  {line}" for line in _source(member, model)]
    lines += ["", "models:"]
    for model in models:
        body = _clusters(model.members) if model.members[0].is_numeric else _entities(model.members)
        lines += [f"  {model.name}:", *(f"    {line}" for line in body)]
    return "\n".join(map(_aligned, lines)) + "\n"


def _source(member: ModelSource, model: ProposedModel) -> Iterator[str]:
    sampled, source = member.sampled, member.sampled.source
    yield _line(
        f"{_quoted(sampled.name)}:", f"from {len(sampled.records)} records of {sampled.origin}"
    )
    yield f"  topic: {_text(source.topic)}"
    yield f"  format: {source.format}"
    for key in FORMATS_BY_KEY:
        if (value := getattr(source, key)) is not None:
            yield f"  {key}: {_text(value)}"
    if not member.is_numeric:
        yield _line(f"  id: {_text(source.id)}" if source.id else "  # id: FIELD", sampled.id_note)
        if member.is_unique:
            yield _line("  unique: true", "it holds no duplicates of its own")
        else:
            yield _line("  # unique: true", "if this source holds no duplicates of its own")
    rules = list(_rules(member))
    if rules:
        is_used = any(not rule.startswith("#") for rule in rules)
        yield _line(
            "  fields:" if is_used else "  # fields:", "model field: path; the rest map by name"
        )
        yield from (f"    {rule}" for rule in rules)
    yield f"  to: {model.name}"


def _rules(member: ModelSource) -> Iterator[str]:
    for path, field in member.fields.items():
        if (fold_name(field) != fold_name(path) or "[" in path) and not path.startswith("$"):
            yield f"{_quoted(field)}: {_text(path)}"
    for path, (field, confidence) in member.doubtful.items():
        yield _line(f"# {_quoted(field)}: {_text(path)}", f"perhaps: confidence {confidence:.2f}")


def _clusters(members: list[ModelSource]) -> Iterator[str]:
    first = members[0]
    yield _line("type: clusters", "its sources are numeric")
    yield f"fields: {_text(list(first.fields.values()))}"
    if geo := roles.find_geo(first.paths, first.sampled.records):
        latitude, longitude = (_text(first.fields[path]) for path in (geo.latitude, geo.longitude))
        yield f"geo: {{latitude: {latitude}, longitude: {longitude}}}"
        if len(first.fields) == 2:
            yield _line("find: hotspots", "the crowded places; without it, whole groups")
        else:
            yield _line(
                "# find: hotspots", f"crowded places, with fields: [{latitude}, {longitude}]"
            )
    yield _line("window: {points: 10000, buckets: 10}", "the latest points")
    others = {path: values for path, values in first.columns.items() if path not in first.paths}
    for path in [path for path in others if roles.is_time(path, others[path])][:1]:
        window = f"# window: {{duration: 10m, buckets: 10, time: {_text(snake_case(path))}}}"
        yield _line(window, "or the latest event time")
    for path in [path for path in others if roles.is_category(others[path])][:1]:
        yield _line(f"# key: {_text(snake_case(path))}", "for one clustering a value")


def _entities(members: list[ModelSource]) -> Iterator[str]:
    yield _line("type: entities", "its sources describe things")
    yield _line("fields:", "only these are read; each kind was inferred")
    values: dict[str, list[object]] = {}
    for member in members:
        for path, field in member.fields.items():
            values.setdefault(field, []).extend(member.columns[path][:100])
    mailboxes = mailboxes_in(values.values())
    for field in values:
        yield f"  {_quoted(field)}: {infer_kind(values[field], field, mailboxes)}"
    for path in dict.fromkeys(path for member in members for path in member.audit_times):
        yield _line(f"  # {_quoted(snake_case(path))}: date", "tells of the row, not of the thing")


def _line(setting: str, comment: str) -> str:
    return f"{setting}\0{''.join(c if c.isprintable() else ' ' for c in comment)}"


def _aligned(line: str) -> str:
    setting, _, comment = line.partition("\0")
    return f"{setting:{_COMMENT_COLUMN - 2}}  # {comment}" if comment else setting


def _text(value: str | list[str]) -> str:
    """A value that the loader reads back as it is, with nothing filled in."""
    if isinstance(value, list):
        return f"[{', '.join(map(_text, value))}]"
    return _quoted(value.replace("${", "$${"))


def _quoted(text: str) -> str:
    if _PLAIN.fullmatch(text):
        return text
    escaped = json.dumps(text, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in escaped)
