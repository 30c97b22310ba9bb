"""Files named on the command line, and the options that say how to read them."""

import argparse
import codecs
import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from shoal.schemas.errors import UsageError
from shoal.schemas.formats.text import compile_pattern
from shoal.schemas.settings.pipeline import Pipeline
from shoal.schemas.settings.source import FORMATS_BY_KEY, Format
from shoal.schemas.values.names import fold_name, suggest
from shoal.workers.files.guessing import FlatRecord, flat_records, guess_source
from shoal.workers.files.opening import STANDARD_INPUT, Input, stem
from shoal.workers.files.source_file import SourceFile, naming

_JSON_LINES = (".jsonl", ".ndjson", ".jsonl.gz", ".ndjson.gz")


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading", "Needed only where the data leaves it open.")
    group.add_argument("--format", choices=get_args(Format), metavar="FORMAT", help="%(choices)s")
    group.add_argument("--delimiter", type=_delimiter, metavar="CHAR", help="between CSV cells")
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="a point or a comma")
    group.add_argument("--encoding", type=_encoding, metavar="NAME", help="if the guess is wrong")
    group.add_argument("--columns", type=names, metavar="A,B", help="for CSV with no header")
    group.add_argument("--records", metavar="PATH", help="where a JSON or XML envelope lists them")
    group.add_argument("--pattern", type=_pattern, help="for text lines, such as '{sku}: {title}'")
    group.add_argument("--schema", metavar="FILE", help="a .proto or .avsc file")
    group.add_argument("--message", metavar="NAME", help="which message of the .proto file")


def reading_options(args: argparse.Namespace) -> dict[str, Any]:
    keys = ("format", *FORMATS_BY_KEY)
    return {name: value for name in keys if (value := getattr(args, name)) is not None}


def names(written: str) -> list[str]:
    found = [name.strip() for name in written.split(",")]
    if not all(found) or len(set(found)) < len(found):
        raise argparse.ArgumentTypeError("give different names, separated by commas")
    return found


def positive(written: str) -> int:
    if not written.isdecimal() or not int(written):
        raise argparse.ArgumentTypeError("give a whole number above 0")
    return int(written)


def _delimiter(written: str) -> str:
    mark = "\t" if written in ("\\t", "tab") else written
    if not re.fullmatch(r'[^"\r\n]', mark):
        raise argparse.ArgumentTypeError("give one character, or `tab`")
    return mark


def _pattern(written: str) -> str:
    try:
        compile_pattern(written)
    except UsageError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return written


def _encoding(written: str) -> str:
    try:
        "".encode(codecs.lookup(written).name)
    except LookupError, ValueError:
        raise argparse.ArgumentTypeError("unknown; try cp1252, latin-1 or utf-16") from None
    return written


def named_paths(arguments: Sequence[str]) -> dict[str, str]:
    """Each file by its source's name: the file's stem, or the NAME of `NAME=FILE`."""
    found: dict[str, str] = {}
    for argument in arguments:
        name, _, path = argument.partition("=")
        if not path or not name or "/" in name or Path(argument).exists():
            name, path = stem(argument), argument
        name = re.sub(r"[=\x00-\x1f]", "_", name.encode(errors="replace").decode())[:100]
        if name in found:
            raise UsageError(
                f"{found[name]} and {path} would both be the source {name}; name one as NAME={path}"
            )
        found[name] = path
    _check_one_standard_input(list(found.values()))
    return found


def open_undescribed(path: str, options: dict[str, Any]) -> SourceFile:
    with naming(path):
        file = Input(path, options.get("encoding"), options.get("decimal"))
        source = guess_source(file, options)
    if source.records and "records" not in options:
        logging.getLogger("shoal").info("%s: reading the records at %s", path, source.records)
    return SourceFile(file, source, is_exact=True)


def open_described(pipeline: Pipeline, arguments: Sequence[str]) -> dict[str, list[SourceFile]]:
    """The files of each source, from `SOURCE=FILE` arguments."""
    pairs = [argument.partition("=")[::2] for argument in arguments]
    for name, path in pairs:
        if not path:
            raise UsageError(f"{name}: write SOURCE=FILE; {suggest('', pipeline.sources)}")
        if name not in pipeline.inputs:
            raise UsageError(f"there is no source {name!r}; {suggest(name, pipeline.sources)}")
    _check_one_standard_input([path for _, path in pairs])
    files: dict[str, list[SourceFile]] = {}
    for name, path in pairs:
        source = pipeline.inputs[name]
        # As in a topic, a JSON message that is not UTF-8 is a dead letter.
        is_topic_json = source.format in ("json", "debezium") and path.endswith(_JSON_LINES)
        with naming(path):
            file = Input(path, "utf-8" if is_topic_json else source.encoding, source.decimal)
        opened = SourceFile(file, source, pipeline.schema_registry)
        opened.respell()
        files.setdefault(name, []).append(opened)
    return files


def _check_one_standard_input(paths: list[str]) -> None:
    if paths.count(STANDARD_INPUT) > 1:
        raise UsageError("standard input can be read only once")


def sample_of(file: SourceFile, rows: int) -> list[FlatRecord]:
    parsed = file.peek(rows)
    with naming(file.path):
        return flat_records(parsed, file.source)


def fields_of(sample: Sequence[FlatRecord]) -> list[str]:
    return list(dict.fromkeys(path for record in sample for path in record))


def require_field(wanted: str, sample: Sequence[FlatRecord], where: str) -> None:
    known = fields_of(sample)
    if sample and fold_name(re.sub(r"\[-?\d*\]", "", wanted)) not in map(fold_name, known):
        raise UsageError(f"{where}: it has no values for {wanted!r}; {suggest(wanted, known[:50])}")
