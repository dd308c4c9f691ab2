"""Tables whose columns have types: Parquet, Feather and data frames."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from camdot.client.data import limits
from camdot.client.data.dataset import Dataset
from camdot.client.data.names import tidy, vector_names
from camdot.client.data.options import CHUNK_VALUES, ReadOptions
from camdot.client.data.tables.cells import Block
from camdot.client.data.tables.conversion import Table, read_table
from camdot.client.data.tables.roles import find_named
from camdot.common.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

# Without a buffer size, Arrow loads each row group whole, and one may be the whole file.
_COLUMN_BUFFER = 64 * 1024


def read_parquet(path: Path, options: ReadOptions) -> Iterator[Dataset]:
    with (
        _reading("Parquet"),
        pyarrow.parquet.ParquetFile(path, buffer_size=_COLUMN_BUFFER, pre_buffer=False) as file,
    ):
        _check_parquet([file.metadata])
        batches = partial(
            file.iter_batches, _batch_rows(file.metadata.num_columns), use_threads=False
        )
        yield from _read_batches(file.schema_arrow, batches, "a Parquet file", options)


def read_parquet_folder(path: Path, options: ReadOptions) -> Iterator[Dataset]:
    """Folders such as `ward=east` give their rows a column."""
    from pyarrow.dataset import dataset

    with _reading("Parquet"):
        parts = dataset(path, partitioning="hive")
        files = list(parts.get_fragments())
        _check_parquet([file.metadata for file in files])
        schemas = [parts.schema, *(file.physical_schema for file in files)]
        schema = pa.unify_schemas(schemas, promote_options="permissive")
        whole = dataset(path, schema, partitioning="hive").to_table(use_threads=False)
        batches = partial(whole.combine_chunks().to_batches, _batch_rows(len(schema)))
        yield from _read_batches(schema, batches, f"{len(files):,} Parquet files", options)


def read_feather(path: Path, options: ReadOptions) -> Iterator[Dataset]:
    from pyarrow.dataset import dataset

    with _reading("Feather"):
        file = dataset(path, format="feather")
        limits.check_shape(file.count_rows(), len(file.schema))

        def batches() -> Iterator[pa.RecordBatch]:
            size = 0
            for batch in file.to_batches(batch_readahead=0, use_threads=False):
                limits.UNPACKED_BYTES.check(size := size + batch.nbytes)
                yield batch

        yield from _read_batches(file.schema, batches, "a Feather file", options)


def read_frame(frame: "pd.DataFrame", options: ReadOptions, note: str = "") -> Iterator[Dataset]:
    import pandas as pd

    limits.check_shape(*frame.shape)
    names = ["" if name is None else tidy(str(name)) for name in frame.columns]
    series = [column for _, column in frame.items()]
    if frame.index.nlevels == 1 and not frame.index.equals(pd.RangeIndex(len(frame))):
        # The name under which pandas stores an index in Parquet, and which marks it as an id.
        names.append("__index_level_0__")
        series.append(frame.index.to_series())
    batch = pa.RecordBatch.from_arrays([_as_arrow(column) for column in series], names)
    return _read_batches(batch.schema, lambda: iter([batch]), note, options)


@contextmanager
def _reading(kind: str) -> Iterator[None]:
    try:
        yield
    except PermissionError:
        raise
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise DataError(f"this is not a {kind} file, or it is damaged ({error})") from error


def _check_parquet(files: Sequence[pyarrow.parquet.FileMetaData]) -> None:
    limits.check_shape(sum(f.num_rows for f in files), max(f.num_columns for f in files))
    groups = [file.row_group(n) for file in files for n in range(file.num_row_groups)]
    limits.UNPACKED_BYTES.check(sum(group.total_byte_size for group in groups))
    # A list column holds many values in each row.
    limits.VALUES.check(sum(g.column(n).num_values for g in groups for n in range(g.num_columns)))


def _batch_rows(n_columns: int) -> int:
    return max(CHUNK_VALUES // max(n_columns, 100), 1000)


def _read_batches(
    schema: pa.Schema,
    batches: Callable[[], Iterable[pa.RecordBatch]],
    note: str,
    options: ReadOptions,
) -> Iterator[Dataset]:
    """A column of lists becomes one column for each of their places."""
    own = [tidy(name) for name in schema.names]
    ignored = find_named(own, options.ignore)
    widths = {
        j: _list_width(batches, j)
        for j, field in enumerate(schema)
        if _is_list(field.type) and j not in ignored
    }
    limits.COLUMNS.check(len(own) + sum(widths.values()))
    names = [
        n
        for j, name in enumerate(own)
        for n in (vector_names(name, widths[j]) if j in widths else [name])
    ]

    def blocks() -> Iterator[Block]:
        done = 0
        for batch in batches():
            columns = []
            for j, column in enumerate(batch.columns):
                if j in widths:
                    columns += _list_places(own[j], column, widths[j])
                else:
                    columns.append(
                        pa.nulls(len(column), pa.string())
                        if j in ignored
                        else _as_plain(schema.field(j), column)
                    )
            yield Block(columns, np.arange(batch.num_rows) + done + 1)
            done += batch.num_rows

    return read_table(Table(names, blocks, (note,) * bool(note)), options)


def _is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _list_width(batches: Callable[[], Iterable[pa.RecordBatch]], place: int) -> int:
    lengths = (pc.max(pc.list_value_length(batch.column(place))).as_py() for batch in batches())
    return next(filter(None, lengths), 0)


def _list_places(name: str, column: pa.Array, width: int) -> list[pa.Array]:
    lengths, values = pc.list_value_length(column).fill_null(0).to_numpy(), column.flatten()
    is_numeric = pa.types.is_floating(values.type) or pa.types.is_integer(values.type)
    if len(values) and not (is_numeric and np.isin(lengths, (0, width)).all()):
        raise DataError(
            f"column {name!r} holds lists that are not all of {width:,} numbers, so it is no "
            "embedding; leave it out with --ignore"
        )
    limits.VALUES.check(len(column) * width)
    kind = np.float32 if values.type in (pa.float16(), pa.float32()) else np.float64
    rows = np.full((len(column), width), np.nan, kind, order="F")
    rows[lengths > 0] = values.to_numpy(zero_copy_only=False).reshape(
        np.count_nonzero(lengths), width
    )
    return [pa.array(place) for place in rows.T]


def _as_arrow(column: "pd.Series") -> pa.Array:
    if column.dtype == "category":
        column = column.astype(object)
    try:
        array = pa.array(_plain_values(column), from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):
        # Numbers and words in one column are read as they would be from a text file.
        array = pa.array(
            column.astype(str).to_numpy(object), mask=column.isna().to_numpy(), type=pa.string()
        )
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _plain_values(column: "pd.Series") -> Any:
    """What Arrow can take without knowing of pandas."""
    return column.array if hasattr(column.array, "__arrow_array__") else column.to_numpy()


def _as_plain(field: pa.Field, column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    # Unless pandas has been imported, a period shows only in the field's metadata.
    extension = getattr(column.type, "extension_name", "").encode()
    if b"pandas.period" in (extension, (field.metadata or {}).get(b"ARROW:extension:name")):
        return pa.nulls(len(column), pa.date32())
    kept = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_temporal)
    if any(is_kind(column.type) for is_kind in kept):
        return column
    try:
        return column.cast(pa.string())
    except pa.ArrowException as error:
        raise DataError(
            f"column {field.name!r} holds {column.type}, not single numbers or text; "
            "give each value a column of its own, or leave it out with --ignore"
        ) from error
