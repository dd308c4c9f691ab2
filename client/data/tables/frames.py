"""Tables whose columns have types: Parquet files and data frames."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from camdot.client.data import limits
from camdot.client.data.dataset import Dataset
from camdot.client.data.names import tidy
from camdot.client.data.options import CHUNK_VALUES, ReadOptions
from camdot.client.data.tables.cells import Block
from camdot.client.data.tables.conversion import Table, read_table
from camdot.common.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

# Without a buffer size, Arrow loads each row group whole, and one may be the whole file.
_COLUMN_BUFFER = 64 * 1024


def read_parquet(path: Path, options: ReadOptions) -> Iterator[Dataset]:
    try:
        with pyarrow.parquet.ParquetFile(
            path, buffer_size=_COLUMN_BUFFER, pre_buffer=False
        ) as file:
            details, names = file.metadata, [tidy(name) for name in file.schema_arrow.names]
            limits.check_shape(details.num_rows, details.num_columns)
            groups = map(details.row_group, range(details.num_row_groups))
            limits.UNPACKED_BYTES.check(sum(group.total_byte_size for group in groups))

            def blocks() -> Iterator[Block]:
                done = 0
                size = max(CHUNK_VALUES // max(len(names), 10), 1000)
                for batch in file.iter_batches(size, use_threads=False):
                    yield _block(names, batch.columns, done, batch.num_rows)
                    done += batch.num_rows

            yield from read_table(Table(names, blocks, ("a Parquet file",)), options)
    except PermissionError:
        raise
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise DataError(f"this is not a Parquet file, or it is damaged ({error})") from error


def read_frame(frame: "pd.DataFrame", options: ReadOptions) -> Iterator[Dataset]:
    import pandas as pd

    limits.check_shape(*frame.shape)
    names = [tidy(str(name)) for name in frame.columns]
    series = [column for _, column in frame.items()]
    if frame.index.nlevels == 1 and not frame.index.equals(pd.RangeIndex(len(frame))):
        # The name under which pandas stores an index in Parquet, and which marks it as an id.
        names.append("__index_level_0__")
        series.append(frame.index.to_series())
    block = _block(names, [_as_arrow(column) for column in series], 0, len(frame))
    return read_table(Table(names, lambda: iter([block])), options)


def _as_arrow(column: "pd.Series") -> pa.Array:
    if column.dtype == "category":
        column = column.astype(object)
    try:
        array = pa.array(column.array, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):
        # Numbers and words in one column are read as they would be from a text file.
        array = pa.array(column.astype(str).where(column.notna(), None), pa.string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _block(names: Sequence[str], columns: Sequence[pa.Array], done: int, n_rows: int) -> Block:
    plain = [_as_plain(name, column) for name, column in zip(names, columns, strict=True)]
    return Block(plain, np.arange(n_rows) + done + 1)


def _as_plain(name: str, column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    kept = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_temporal)
    if any(is_kind(column.type) for is_kind in kept):
        return column
    try:
        return column.cast(pa.string())
    except pa.ArrowException as error:
        raise DataError(
            f"column {name!r} holds {column.type}, not single numbers or text; "
            "give each value a column of its own, or remove it"
        ) from error
