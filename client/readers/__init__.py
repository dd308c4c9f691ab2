"""Reading a site's data: one interface for every format."""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from camdot.client.dataset import Dataset, concatenate
from camdot.client.readers import limits
from camdot.client.readers.labels import class_map, with_common_classes
from camdot.client.readers.matrices import as_labels, from_matrix
from camdot.client.readers.request import PICTURE_SUFFIXES, Request
from camdot.common.errors import DataError

# Module and function by suffix, imported when needed. Any other file is read as text.
_READERS = {
    ".mat": ("archives", "read_mat"),
    ".npy": ("archives", "read_npy"),
    ".npz": ("archives", "read_npz"),
    **dict.fromkeys((".parquet", ".pq"), ("frames", "read_parquet")),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), ("workbooks", "read_workbook")),
    **dict.fromkeys(PICTURE_SUFFIXES, ("pictures", "read_pictures")),
}


def read(
    data: Any,
    *,
    label: str | int | None = None,
    classes: Path | str | Mapping[Any, Any] | None = None,
    labelled: bool = False,
    embedder: str | None = None,
    features: Collection[str] = (),
    categories: Collection[str] = (),
) -> Dataset:
    """Read a file, a folder of pictures, an array, a data frame or an `(X, y)` pair.

    `label` is a column's name, or its number counted from 1. `classes` maps the site's own
    labels to the common ones. `labelled` makes data without labels an error. `embedder` names
    the model for pictures. `features` names the columns that a model already uses, so that none
    of them is taken for the label or the id, and `categories` those among them that hold text.
    """
    mapping = _read_classes(classes)
    with _naming(data):
        chunks, n_values = [], 0
        for chunk in _chunks(data, Request(label, labelled, embedder, features, categories)):
            n_values += chunk.numbers.size + chunk.n_rows * len(chunk.categories)
            limits.VALUES.check(n_values)
            chunks.append(chunk)
        dataset = with_common_classes(concatenate(chunks), mapping)
        if dataset.labels is not None and not any(dataset.labels):
            dataset = replace(dataset, labels=None)
        if labelled and dataset.labels is None:
            raise DataError(
                "no row has a label, and a source needs labels: a column named with --label, "
                "an array y beside X, or pictures in one folder per class"
            )
        return dataset


def read_chunks(
    data: Any,
    *,
    label: str | int | None = None,
    embedder: str | None = None,
    features: Collection[str] = (),
    categories: Collection[str] = (),
) -> Iterator[Dataset]:
    """The rows that `read` gives, a part at a time where the format allows."""
    with _naming(data):
        yield from _chunks(data, Request(label, False, embedder, features, categories, stream=True))


def _chunks(data: Any, request: Request) -> Iterator[Dataset]:
    is_path = isinstance(data, str | os.PathLike)
    n_rows = 0
    for chunk in _from_path(Path(data), request) if is_path else [_from_memory(data, request)]:
        if chunk.n_rows == 0:
            continue
        if chunk.numbers.shape[1] == 0 and not chunk.categories:
            raise DataError("it has no columns to learn from, besides any label and id")
        n_rows += chunk.n_rows
        limits.ROWS.check(n_rows)
        yield chunk
    if n_rows == 0:
        raise DataError("it has no rows")


def _from_path(path: Path, request: Request) -> Iterator[Dataset]:
    if not path.exists():
        raise DataError("there is no such file or folder")
    if path.is_dir():
        module, function = "pictures", "read_pictures"
    else:
        module, function = _READERS.get(path.suffix.lower(), ("plain", "read_plain"))
    return getattr(import_module(f"{__name__}.{module}"), function)(path, request)


def _from_memory(data: Any, request: Request) -> Dataset:
    if isinstance(data, Dataset):
        return data
    values, labels = data if isinstance(data, tuple) and len(data) == 2 else (data, None)
    # Asking by attribute spares those who give arrays the import of pandas.
    if not hasattr(values, "iloc") or values.ndim != 2:
        return from_matrix(values, labels, request)
    from camdot.client.readers.frames import read_frame

    if labels is not None:
        # A frame may still hold the column that the labels were taken from.
        name = getattr(labels, "name", None)
        label = name if isinstance(name, str) and name in values else request.label
        request = replace(request, labelled=False, label=label)
    dataset = next(read_frame(values, request), None)
    if dataset is None:
        raise DataError("it has no rows")
    return dataset if labels is None else replace(dataset, labels=as_labels(labels, dataset.n_rows))


def _read_classes(classes: Path | str | Mapping[Any, Any] | None) -> dict[str, str]:
    if classes is None or isinstance(classes, Mapping):
        return class_map(classes or {})
    from camdot.client.readers.class_files import read_pairs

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
