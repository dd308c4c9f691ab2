"""Files of named arrays: NumPy's .npz and .npy, and MATLAB's .mat."""

import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from scipy import sparse

from camdot.client.data import limits
from camdot.client.data.arrays.matrices import from_matrix
from camdot.client.data.dataset import Dataset
from camdot.client.data.names import listed
from camdot.client.data.options import CHUNK_VALUES, ReadOptions
from camdot.common.errors import CamdotError, DataError

_FEATURE_NAMES = ("x", "fts", "fea", "feas", "features", "data", "embeddings")
_LABEL_NAMES = ("y", "label", "labels", "gnd", "class", "classes", "target", "targets")
_ID_NAMES = ("id", "ids")
_SPARSE_PARTS = {"format", "shape", "data", "indices", "indptr", "row", "col", "coords", "offsets"}
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, tokenize.TokenError, EOFError, OSError),
    *(LookupError, RuntimeError, SyntaxError, TypeError, ValueError),
)

Shapes = Mapping[str, tuple[int, ...]]


def read_npy(path: Path, options: ReadOptions) -> Iterator[Dataset]:
    with _reading(".npy"), path.open("rb") as file:
        yield from _datasets(_NpyStream(file, "the array"), None, None, options)


def read_npz(path: Path, options: ReadOptions) -> Iterator[Dataset]:
    with _reading(".npz"), zipfile.ZipFile(path) as archive:
        limits.UNPACKED_BYTES.check(sum(entry.file_size for entry in archive.infolist()))
        arrays = {
            entry.removesuffix(".npy"): _NpyStream(archive.open(entry), entry.removesuffix(".npy"))
            for entry in archive.namelist()
            if entry.endswith(".npy")
        }
        shapes = {name: array.shape for name, array in arrays.items()}
        if {"format", "shape", "data"} <= arrays.keys():
            label = _label_array(
                {n: s for n, s in shapes.items() if n not in _SPARSE_PARTS}, options
            )
            matrix = sparse.load_npz(path)
            if matrix.format in ("csr", "csc", "bsr"):
                matrix.check_format()
            yield from_matrix(matrix, arrays[label].take() if label else None, options)
            return
        name, label = _feature_array(shapes), _label_array(shapes, options)
        ids = next((arrays[key] for key in arrays if key.lower() in _ID_NAMES), None)
        for dataset in _datasets(arrays[name], arrays.get(label or ""), ids, options):
            yield replace(dataset, notes=_notes(name, label))


def read_mat(path: Path, options: ReadOptions) -> Iterator[Dataset]:
    from scipy.io import loadmat, matlab, whosmat

    with _reading(".mat", matlab.MatReadError):
        if matlab.matfile_version(path)[0] == 2:
            raise DataError("MATLAB's 7.3 format is not read; save the file again with -v7")
        contents = whosmat(path)
        shapes = {name: shape for name, shape, _ in contents}
        name, label = _feature_array(shapes), _label_array(shapes, options)
        for key, shape, kind in contents:
            if key in (name, label) and kind != "sparse":
                limits.VALUES.check(math.prod(shape), repr(key))
        arrays = loadmat(path, variable_names=[name, label] if label else [name], spmatrix=False)
        values, labels = arrays[name], arrays.get(label)
        if sparse.issparse(values):
            values.check_format()
        if labels is not None and labels.dtype == object:
            labels = np.array([cell.item() if cell.size else "" for cell in labels.flat], object)
        notes = _notes(name, label)
        if labels is not None and values.shape[0] != max(labels.shape) == values.shape[-1]:
            values = values.T
            notes += ("each column of the matrix is read as a row, since the labels match those",)
        yield replace(from_matrix(values, labels, options), notes=notes)


class _NpyStream:
    """An array in NumPy's format, read a few rows at a time."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        old = np.lib.format.read_magic(file) == (1, 0)
        header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
        self.shape, self.by_column, self.dtype = header(file)
        self.file, self.name = file, name

    def take(self, n_rows: int | None = None) -> np.ndarray:
        if self.dtype.hasobject:
            raise DataError(
                f"{self.name!r} holds pickled objects, which are not safe to load; "
                "save it with .astype(str) or .astype(float)"
            )
        shape = self.shape if n_rows is None else (n_rows, *self.shape[1:])
        limits.UNPACKED_BYTES.check(math.prod(shape) * self.dtype.itemsize, repr(self.name))
        array = np.empty(math.prod(shape), self.dtype)
        for start in range(0, array.size, CHUNK_VALUES):
            part = array[start : start + CHUNK_VALUES]
            part[:] = np.frombuffer(self.file.read(part.nbytes), self.dtype, len(part))
        return array.reshape(shape, order="F" if self.by_column else "C")


def _datasets(
    values: _NpyStream, labels: _NpyStream | None, ids: _NpyStream | None, options: ReadOptions
) -> Iterator[Dataset]:
    if len(values.shape) < 2:
        raise DataError(f"expected rows and columns, but {values.name!r} is shaped {values.shape}")
    n_rows, width = values.shape[0], math.prod(values.shape[1:])
    limits.check_shape(n_rows, width)
    for other in filter(None, (labels, ids)):
        if math.prod(other.shape) != n_rows:
            raise DataError(
                f"{values.name!r} has {n_rows:,} rows, but {other.name!r} is shaped "
                f"{other.shape}; it needs one value for each row"
                + ". Its samples seem to be in its columns, so transpose it"
                * (math.prod(other.shape) == width)
            )
        other.shape, other.by_column = (n_rows,), False
    step = CHUNK_VALUES // max(width, 1) if options.stream and not values.by_column else n_rows
    for start in range(0, n_rows, max(step, 1)):
        count = min(step, n_rows - start)
        dataset = from_matrix(values.take(count), labels and labels.take(count), options, start + 1)
        yield replace(dataset, ids=ids.take(count).astype(str).astype(object) if ids else None)


@contextmanager
def _reading(kind: str, *errors: Any) -> Iterator[None]:
    try:
        yield
    except (CamdotError, PermissionError):
        raise
    except (*_DAMAGE, *errors) as error:
        raise DataError(f"this is not a {kind} file, or it is damaged ({error})") from error


def _feature_array(shapes: Shapes) -> str:
    named = [name for name in shapes if name.lower() in _FEATURE_NAMES]
    found = named or [name for name, shape in shapes.items() if sum(n > 1 for n in shape) > 1]
    if len(found) != 1:
        raise DataError(
            f"cannot tell which array holds the rows (it has {listed(shapes) or 'none'}); "
            "name that one X, and the labels y"
        )
    return found[0]


def _label_array(shapes: Shapes, options: ReadOptions) -> str | None:
    if options.label in shapes:
        return str(options.label)
    wanted = [name for name in shapes if name.lower() == str(options.label).lower()]
    found = wanted or [name for name in shapes if name.lower() in _LABEL_NAMES]
    if len(found) > 1:
        raise DataError(f"{listed(found)} could each hold the labels; choose one with --label")
    return found[0] if found else None


def _notes(name: str, label: str | None) -> tuple[str, ...]:
    return (f"the rows are in {name!r}" + (f", and the labels in {label!r}" if label else ""),)
