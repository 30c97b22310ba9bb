"""Parquet, Avro containers and length-delimited Protobuf. Each library loads when it is needed."""

import io
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any, cast

from shoal.schemas.errors import UsageError
from shoal.schemas.limits import MAX_MESSAGE_BYTES
from shoal.workers.files.opening import Input

PARQUET_MAGIC, AVRO_MAGIC = b"PAR1", b"Obj\x01"


def parquet_rows(file: Input, on_progress: Callable[[float], None]) -> Iterator[object]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with ExitStack() as stack:
        place: object = file.path
        if not file.is_seekable:  # Parquet's index is at its end
            place = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(file.stream, place)
        try:
            table = stack.enter_context(pq.ParquetFile(place, buffer_size=2**20, pre_buffer=False))
            # Python's datetime cannot hold nanoseconds.
            schema = pa.schema(
                field.with_type(pa.timestamp("us", field.type.tz))
                if pa.types.is_timestamp(field.type)
                else field
                for field in table.schema_arrow
            )
            done = 0
            for batch in table.iter_batches(4096, use_threads=False):
                done += len(batch)
                on_progress(done / table.metadata.num_rows)
                yield from batch.cast(schema, safe=False).to_pylist(maps_as_pydicts="lossy")
        except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
            raise UsageError(f"it cannot be read as Parquet: {error}") from None


def avro_rows(file: Input) -> Iterator[object]:
    import fastavro

    from shoal.schemas.formats.avro import AvroReader
    from shoal.schemas.formats.registry import SchemaText

    try:
        blocks: Any = fastavro.block_reader(file.stream)
        # A block after its count and before a zero is an Avro array, which the decoder can read.
        reader = AvroReader(
            SchemaText(f'{{"type":"array","items":{blocks.metadata["avro.schema"]}}}', {})
        )
        for block in blocks:
            array = io.BytesIO()
            fastavro.schemaless_writer(array, "long", block.num_records)
            if block.num_records:
                yield from cast(
                    list[object], reader.read(array.getvalue() + block.bytes_.read() + b"\0")
                )
    except Exception as error:  # fastavro has no one class for bad bytes
        raise UsageError(f"it cannot be read as an Avro container: {error}") from None


def protobuf_messages(file: Input) -> Iterator[bytes]:
    """Each message follows its length as a varint, as `writeDelimitedTo` writes them."""
    read, count = file.stream.read, 0
    while byte := read(1):
        count += 1
        length, shift = byte[0] & 0x7F, 7
        while byte[0] & 0x80 and shift < 35 and (byte := read(1) or b"\xff"):
            length |= (byte[0] & 0x7F) << shift
            shift += 7
        if length > MAX_MESSAGE_BYTES or len(message := read(length)) < length:
            raise UsageError(
                f"message {count} is cut short or over {MAX_MESSAGE_BYTES} bytes; "
                "each Protobuf message must follow its length as a varint"
            )
        yield message
