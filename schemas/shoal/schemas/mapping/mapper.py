"""Messages of one source to rows for its models.

- What a message becomes depends on that message alone, never on its batch or on earlier ones.
- A model gets all of a message's rows, or none and one refusal. So a redrive counts nothing twice.
- Nothing is changed by a call that raises `Unavailable`: the same messages can be given again.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from shoal.schemas.errors import UsageError
from shoal.schemas.formats import Document, Refused, make_decoder
from shoal.schemas.formats.decoder import text_or_hex
from shoal.schemas.mapping.batch import Batch, RowMapping, join_id
from shoal.schemas.mapping.decisions import DecisionMapping
from shoal.schemas.mapping.filters import rows_left_out
from shoal.schemas.mapping.frame import Cells
from shoal.schemas.mapping.survey import Survey
from shoal.schemas.messages import PlainMessage
from shoal.schemas.rows import Mapped, Message, Refusal, Rows
from shoal.schemas.settings.entities import FieldKind
from shoal.schemas.settings.pipeline import Pipeline

_SHOWN_CHARS = 300  # of the key and the id of what is refused


class SourceView(msgspec.Struct):
    """What a mapper has seen of its source so far."""

    paths: dict[str, dict[str, str | None]]  # model, then field: its path, or None if not yet found
    kinds: dict[str, FieldKind]  # inferred, by the source's path


class Mapper:
    def __init__(self, pipeline: Pipeline, source_name: str) -> None:
        self.source = source = pipeline.inputs[source_name]
        try:
            self.decoder = make_decoder(source, pipeline.schema_registry)
        except UsageError as error:
            raise UsageError(f"sources.{source_name}: {error}") from None
        self._survey = Survey(is_typed=source.format not in ("csv", "tsv", "xml", "form", "text"))
        self._mappings: dict[str, RowMapping] = {
            name: pipeline.models[name].mapping(pipeline, source_name, name)
            if source_name in pipeline.sources
            else DecisionMapping(source_name)
            for name in source.models
        }

    def map(self, messages: Sequence[Message], partition: int, now_ms: int) -> Mapped:
        """Maps messages of one partition. Raises `Unavailable` while Schema Registry is away."""
        if columns := self.decoder.columns(messages):
            try:
                batch = Batch(self.decoder, messages, columns, None, partition, now_ms)
            except Refused:
                pass  # past a limit: find out which message is
            else:
                return self._map([batch], [])
        return self._map_parsed(messages, self.decoder.parse_all(messages), partition, now_ms)

    def map_documents(
        self,
        documents: Sequence[Document],
        first_offset: int,
        now_ms: int,
        partition: int | None = None,
    ) -> Mapped:
        """Maps what was parsed out of a file, each document as if it were one message.

        `partition` tells apart the positions in several files of one source.
        """
        offsets = range(first_offset, first_offset + len(documents))
        messages = [PlainMessage(None, None, None, None, offset) for offset in offsets]
        return self._map_parsed(messages, documents, partition, now_ms)

    def view(self) -> SourceView:
        paths = {name: mapping.paths() for name, mapping in self._mappings.items()}
        return SourceView(paths, self._survey.kinds)

    def _map_parsed(
        self, messages: Sequence[Message], parsed: Sequence[Any], partition: int | None, now_ms: int
    ) -> Mapped:
        refusals: list[Refusal] = []
        batches = list(self._batches(messages, parsed, partition, now_ms, refusals))
        return self._map(batches, refusals)

    def _map(self, batches: list[Batch], refusals: list[Refusal]) -> Mapped:
        parts: dict[str, list[Rows]] = {}
        for batch in batches:
            left_out = rows_left_out(self.source, batch)
            faults: dict[int, dict[str, tuple[int, Refused]]] = {}  # by message, then model
            for model, mapping in self._mappings.items():
                rows, faults_by_row = mapping.map(batch, left_out)
                if rows is not None:
                    parts.setdefault(model, []).append(rows)
                for row, why in sorted(faults_by_row.items()):
                    faults.setdefault(batch.offsets[row], {}).setdefault(model, (row, why))
            ids = [batch.cells(path) for path in self.source.id_paths] if faults else []
            for by_model in faults.values():
                if len(by_model) == len(self._mappings):
                    refusals.append(_refusal_of_row(batch, ids, *next(iter(by_model.values()))))
                else:
                    refusals += [_refusal_of_row(batch, ids, *by_model[m], m) for m in by_model]
        return Mapped(
            {model: _join(rows) for model, rows in parts.items()},
            sorted(refusals, key=lambda refusal: refusal.offset),
            [notice for batch in batches for notice in self._survey.observe(batch.frame)],
        )

    def _batches(
        self,
        messages: Sequence[Message],
        parsed: Sequence[Any],
        partition: int | None,
        now_ms: int,
        refusals: list[Refusal],
    ) -> Iterator[Batch]:
        """One batch; or, if that is past a limit, halves of it, down to the message at fault."""
        refused: list[Refusal] = []
        documents, origins = parsed, None
        if not self.decoder.are_records(parsed):
            documents, origins, refused = self._unwrap(messages, parsed)
        try:
            batch = Batch(self.decoder, messages, documents, origins, partition, now_ms)
        except Refused as why:
            if len(messages) == 1:
                refusals.append(_refusal(messages[0], why))
                return
        else:
            refusals += refused
            if documents:
                yield batch
            return
        for half in (slice(len(messages) // 2), slice(len(messages) // 2, None)):
            yield from self._batches(messages[half], parsed[half], partition, now_ms, refusals)

    def _unwrap(
        self, messages: Sequence[Message], parsed: Sequence[Any]
    ) -> tuple[list[Document], list[int], list[Refusal]]:
        """The records, the index of each one's message, and the messages that have none."""
        documents, origins, refusals = [], [], []
        plain = self.decoder.are_records([item for item in parsed if type(item) is dict])
        for index, item in enumerate(parsed):
            try:
                found = (item,) if plain and type(item) is dict else self.decoder.unwrap(item)
            except Refused as why:
                refusals.append(_refusal(messages[index], why))
                continue
            for document in found:
                documents.append(document)
                origins.append(index)
        return documents, origins, refusals


def _refusal(message: Message, why: Refused, model: str | None = None) -> Refusal:
    key = text_or_hex(raw)[:_SHOWN_CHARS] if (raw := message.key()) else None
    return Refusal(message.offset(), why.reason, why.cause, why.field, model, key=key)


def _refusal_of_row(
    batch: Batch, ids: list[Cells], row: int, why: Refused, model: str | None = None
) -> Refusal:
    refusal, origins = _refusal(batch.messages[row], why, model), batch.origins
    first, end = bisect_left(origins, origins[row]), bisect_right(origins, origins[row])
    refusal.record = row - first + 1 if end - first > 1 else None
    if ids and all(type(column[row]) in (str, int) for column in ids):
        refusal.id = join_id([column[row] for column in ids])[:_SHOWN_CHARS]
    return refusal


def _join(parts: list[Rows]) -> Rows:
    joined: dict[str, object] = {}
    for name in parts[0].__struct_fields__ if len(parts) > 1 else ():
        pieces = [getattr(part, name) for part in parts]
        if isinstance(pieces[0], np.ndarray):
            joined[name] = np.concatenate(pieces)
        elif isinstance(pieces[0], list):
            joined[name] = list(chain.from_iterable(pieces))
        elif isinstance(pieces[0], dict):
            joined[name] = {key: value for piece in pieces for key, value in piece.items()}
    return msgspec.structs.replace(parts[0], **joined)
