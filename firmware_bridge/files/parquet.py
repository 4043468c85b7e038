"""Rows from Parquet, which needs the `parquet` extra."""

from collections.abc import Iterator
from itertools import count
from typing import Any

from edge_ne.firmware_bridge.files.columns import Row
from edge_ne.firmware_bridge.files.lines import Stream
from edge_ne.trainer.core.errors import EdgeNeError

MAX_COLUMNS = 4_000
_CELLS_AT_ONCE = 50_000
_BUFFER = 1 << 16  # bytes for each column. Without one, a whole row group is held.


def parquet_rows(stream: Stream) -> Iterator[Row]:
    """A row's number stands for its line."""
    try:
        import pyarrow
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise EdgeNeError("it is Parquet, which needs an extra: pip install 'edge-ne[parquet]'") from None
    if not stream.data.seekable():
        raise EdgeNeError("it is Parquet, which cannot be read from a pipe: give the file's name")

    def cells(column: Any) -> Any:
        kind = column.type
        if pyarrow.types.is_nested(kind) or pyarrow.types.is_null(kind):
            return [None] * len(column)
        # As text, a time keeps its nanoseconds and its zone, and a float32 of 0.1 stays 0.1.
        is_plain = pyarrow.types.is_integer(kind) or pyarrow.types.is_float64(kind)
        try:
            return (column if is_plain else column.cast(pyarrow.string())).to_pylist()
        except pyarrow.ArrowException:
            return [None] * len(column)

    try:
        file, lines = ParquetFile(stream.data, buffer_size=_BUFFER, pre_buffer=False), count(1)
        if (width := file.metadata.num_columns) > MAX_COLUMNS:
            raise EdgeNeError(f"it has {width:,} columns, and the limit is {MAX_COLUMNS:,}: keep fewer")
        for batch in file.iter_batches(_CELLS_AT_ONCE // max(width, 1), use_threads=False):
            header = tuple(batch.schema.names)
            yield from (
                (next(lines), header, list(row)) for row in zip(*map(cells, batch.columns), strict=True)
            )
            stream.report()
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise EdgeNeError(f"it is Parquet that is damaged or cut short ({error}): copy it again") from None
