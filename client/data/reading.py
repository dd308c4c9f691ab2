"""Reading a site's data: one interface for every format."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from camdot.client.data import limits
from camdot.client.data.arrays.matrices import from_matrix, with_labels
from camdot.client.data.dataset import Dataset, concatenate
from camdot.client.data.embedding.text import TextColumns
from camdot.client.data.labels import ClassMap, holds_text, with_common_classes
from camdot.client.data.missing_codes import without_codes
from camdot.client.data.options import COLUMN_ROLES, PICTURE_SUFFIXES, ReadOptions
from camdot.client.data.text_files import inner_suffix
from camdot.client.data.text_formats import read_text, unread_format
from camdot.common.errors import DataError

# Module and function by suffix, imported when needed. Any other file is read as text.
_READERS = {
    ".mat": ("arrays.archives", "read_mat"),
    ".npy": ("arrays.archives", "read_npy"),
    ".npz": ("arrays.archives", "read_npz"),
    **dict.fromkeys((".parquet", ".pq"), ("tables.frames", "read_parquet")),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), ("tables.workbooks", "read_workbook")),
    **dict.fromkeys((".feather", ".arrow"), ("tables.frames", "read_feather")),
    **dict.fromkeys(
        (".dta", ".sav", ".zsav", ".sas7bdat", ".xpt"), ("tables.statistical", "read_statistical")
    ),
    **dict.fromkeys(PICTURE_SUFFIXES, ("pictures.folders", "read_pictures")),
}
_UNREAD = re.compile(
    r"\.(7z|accdb|avro|db|dbf|dcm|docx?|duckdb|h5|h5ad|hdf5?|html?|joblib|mdb|mp3|mtx|nc|nii|numbers"
    r"|orc|pdf|pickle|pkl|por|pth?|rar|rda|rdata|rds|sql|sqlite3?|tar|tgz|toml|wav|xlsb|xml|ya?ml)"
)


def read(
    data: Any, *, classes: Path | str | Mapping[Any, Any] | None = None, **options: Any
) -> Dataset:
    """Read a file, a folder of pictures, an array, a data frame or an `(X, y)` pair.

    `classes` maps the site's own labels to the common ones. `options` are those of `ReadOptions`.
    """
    mapping, given = _read_classes(classes), ReadOptions(**options)
    with _naming(data):
        chunks, n_values = [], 0
        for chunk in _chunks(data, given):
            n_values += chunk.numbers.size + chunk.n_rows * len(chunk.categories)
            limits.VALUES.check(n_values)
            chunks.append(chunk)
        dataset = without_codes(concatenate(chunks), given)
        # A prediction does not look at labels, and so finds no fault with them.
        if classes or not given.is_for_model:
            dataset = with_common_classes(dataset, mapping, doubting=not given.cell_by_cell)
        if classes:
            common = np.array(
                list(classes.values()) if isinstance(classes, Mapping) else [], object
            )
            dataset = replace(dataset, labels_may_be_numbers=not holds_text(common))
        if dataset.labels is not None and not any(dataset.labels):
            dataset = replace(dataset, labels=None)
        if given.labelled and dataset.labels is None:
            raise DataError(
                "no row has a label, and a source needs labels: a column named with --label, "
                "an array y beside X, or pictures in one folder per class"
            )
        return dataset


def read_chunks(data: Any, **options: Any) -> Iterator[Dataset]:
    """The rows that `read` gives, a part at a time where the format allows."""
    with _naming(data):
        given = ReadOptions(**options, stream=True)
        yield from (without_codes(chunk, given) for chunk in _chunks(data, given))


def _chunks(data: Any, options: ReadOptions) -> Iterator[Dataset]:
    is_path = isinstance(data, str | os.PathLike)
    n_rows, text_columns = 0, TextColumns(options.text_embedder, options.device)
    for chunk in _from_path(Path(data), options) if is_path else [_from_memory(data, options)]:
        if chunk.n_rows == 0:
            continue
        if chunk.names is None:
            chunk = _with_column_options(chunk, options)
        if not options.shared:
            check_matched(chunk.unmatched)
        if chunk.texts and chunk.embedder is None:
            chunk = text_columns.add_to(chunk)
        if chunk.numbers.shape[1] == 0 and not (chunk.categories or options.only_labels):
            raise DataError("it has no columns to learn from, besides any label and id")
        n_rows += chunk.n_rows
        limits.ROWS.check(n_rows)
        yield chunk
    if n_rows == 0:
        raise DataError("it has no rows")


def check_matched(unmatched: Iterable[tuple[str, str]]) -> None:
    """A mistyped --ignore must not let its column through."""
    for option, column in unmatched:
        raise DataError(f"--{option} {column!r} names no column; camdot inspect lists them")


def _with_column_options(dataset: Dataset, options: ReadOptions) -> Dataset:
    """A bare matrix has no columns to name."""
    given = [(role, column) for role in COLUMN_ROLES for column in getattr(options, role)]
    return replace(dataset, unmatched=tuple(given))


def _from_path(path: Path, options: ReadOptions) -> Iterator[Dataset]:
    if not path.exists():
        raise DataError("there is no such file or folder")
    module, function = "pictures.folders", "read_pictures"
    if not path.is_dir():
        if _UNREAD.fullmatch(suffix := inner_suffix(path)):
            raise unread_format(suffix)
        if suffix in _READERS and suffix != path.suffix.lower():
            raise DataError(
                f"only text is read from a {path.suffix} file; unpack this {suffix} file first"
            )
        if suffix not in _READERS:
            return read_text(path, options)
        module, function = _READERS[suffix]
    elif next((f.suffix for f in path.rglob("[!._]*.*") if f.is_file()), "") == ".parquet":
        module, function = "tables.frames", "read_parquet_folder"
    return getattr(import_module(f"{__package__}.{module}"), function)(path, options)


def _from_memory(data: Any, options: ReadOptions) -> Dataset:
    if isinstance(data, Dataset):
        return data
    values, labels = data if isinstance(data, tuple) and len(data) == 2 else (data, None)
    # Asking by attribute spares those who give arrays the import of pandas.
    if not hasattr(values, "iloc") or values.ndim != 2:
        return from_matrix(values, labels, options)
    from camdot.client.data.tables.frames import read_frame

    if labels is not None:
        # A frame may still hold the column that the labels were taken from.
        name = getattr(labels, "name", None)
        label = name if isinstance(name, str) and name in values else options.label
        options = replace(options, labelled=False, label=label)
    dataset = next(read_frame(values, options), None)
    if dataset is None:
        raise DataError("it has no rows")
    return dataset if labels is None else with_labels(dataset, labels)


def _read_classes(classes: Path | str | Mapping[Any, Any] | None) -> ClassMap:
    if classes is None or isinstance(classes, Mapping):
        return ClassMap(classes or {})
    from camdot.client.data.class_files import read_pairs

    with _naming(classes):
        return ClassMap(read_pairs(Path(classes)))


@contextmanager
def _naming(data: Any) -> Iterator[None]:
    """Put the file's name before each error."""
    if not isinstance(data, str | os.PathLike):
        yield
        return
    try:
        yield
    except DataError as error:
        raise DataError(f"{data}: {error}") from error
    except OSError as error:
        raise DataError(f"{error.filename or data}: {error.strerror or error}") from error
