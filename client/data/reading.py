"""ClassScores a site's data: one interface for every format."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from camdot.client.data import limits
from camdot.client.data.arrays.matrices import from_matrix, with_labels
from camdot.client.data.dataset import Dataset, concatenate
from camdot.client.data.labels import class_map, holds_text, with_common_classes
from camdot.client.data.options import PICTURE_SUFFIXES, ReadOptions
from camdot.common.errors import DataError

# Module and function by suffix, imported when needed. Any other file is read as text.
_READERS = {
    ".mat": ("arrays.archives", "read_mat"),
    ".npy": ("arrays.archives", "read_npy"),
    ".npz": ("arrays.archives", "read_npz"),
    **dict.fromkeys((".parquet", ".pq"), ("tables.frames", "read_parquet")),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), ("tables.workbooks", "read_workbook")),
    **dict.fromkeys(PICTURE_SUFFIXES, ("pictures.folders", "read_pictures")),
}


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
        dataset = with_common_classes(concatenate(chunks), mapping)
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
        yield from _chunks(data, ReadOptions(**options, stream=True))


def _chunks(data: Any, options: ReadOptions) -> Iterator[Dataset]:
    is_path = isinstance(data, str | os.PathLike)
    n_rows = 0
    for chunk in _from_path(Path(data), options) if is_path else [_from_memory(data, options)]:
        if chunk.n_rows == 0:
            continue
        if chunk.numbers.shape[1] == 0 and not chunk.categories:
            raise DataError("it has no columns to learn from, besides any label and id")
        n_rows += chunk.n_rows
        limits.ROWS.check(n_rows)
        yield chunk
    if n_rows == 0:
        raise DataError("it has no rows")


def _from_path(path: Path, options: ReadOptions) -> Iterator[Dataset]:
    if not path.exists():
        raise DataError("there is no such file or folder")
    if path.is_dir():
        module, function = "pictures.folders", "read_pictures"
    else:
        module, function = _READERS.get(path.suffix.lower(), ("text_formats", "read_text"))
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


def _read_classes(classes: Path | str | Mapping[Any, Any] | None) -> dict[str, str]:
    if classes is None or isinstance(classes, Mapping):
        return class_map(classes or {})
    from camdot.client.data.class_files import read_pairs

    with _naming(classes):
        return class_map(read_pairs(Path(classes)))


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
