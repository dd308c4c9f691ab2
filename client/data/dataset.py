"""A site's data as read, whatever the format it came in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

import numpy as np
from scipy import sparse

from camdot.client.data.options import Remembered

Matrix: TypeAlias = np.ndarray | sparse.csr_array
LabelType = Literal["text", "integer", "float", "boolean"]


@dataclass(frozen=True)
class Dataset:
    """Rows in input order. Text arrays hold `str` objects, with "" for a missing value."""

    # (rows, numeric columns), float32 or float64; NaN is missing, and nothing is infinite.
    numbers: Matrix
    # One per numeric column. None for a bare matrix, whose columns are matched by position.
    # A table without a header names its columns by their number in the file: "1", "2", ...
    names: tuple[str, ...] | None = None
    # Text columns by name. The label and id columns are not among them.
    # In a table that was read cell by cell, they hold the words of numeric columns.
    categories: Mapping[str, np.ndarray] = field(default_factory=dict)
    # Columns of free text by name, whose vectors are among the numbers; and pictures' paths.
    texts: Mapping[str, np.ndarray] = field(default_factory=dict)
    pictures: np.ndarray | None = None
    labels: np.ndarray | None = None
    # False if the labels were given as text, whatever they look like. A text file does not say.
    labels_may_be_numbers: bool = True
    ids: np.ndarray | None = None
    # For a table: the columns that hold the label and ids, and whether the file names them.
    label_column: str | None = None
    id_columns: tuple[str, ...] = ()
    # Columns that were left out, as dates or times.
    dates: tuple[str, ...] = ()
    has_header: bool = True
    # True when the format leaves out trailing zero columns (svmlight), so width is a minimum.
    open_width: bool = False
    # The model that embedded the pictures or the text, and a digest of it.
    embedder: str | None = None
    embedder_digest: str | None = None
    reading: Remembered = field(default_factory=Remembered)
    # Options that name a column which this data lacks, as (option, column).
    unmatched: tuple[tuple[str, str], ...] = ()
    # How the data was read, and what looks wrong with it, in the user's terms.
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def n_rows(self) -> int:
        return self.numbers.shape[0]

    def take(self, rows: np.ndarray) -> "Dataset":
        return replace(
            self,
            numbers=self.numbers[rows],
            categories={name: values[rows] for name, values in self.categories.items()},
            texts={name: values[rows] for name, values in self.texts.items()},
            pictures=None if self.pictures is None else self.pictures[rows],
            labels=None if self.labels is None else self.labels[rows],
            ids=None if self.ids is None else self.ids[rows],
        )


def concatenate(chunks: Sequence[Dataset]) -> Dataset:
    """Join the consecutive parts of one file."""
    first = chunks[0]
    if len(chunks) == 1:
        return first
    if sparse.issparse(first.numbers):
        width = max(chunk.numbers.shape[1] for chunk in chunks)
        parts = [sparse.csr_array(chunk.numbers) for chunk in chunks]
        for part in parts:
            part.resize(part.shape[0], width)
        numbers = sparse.vstack(parts, format="csr")
    else:
        numbers = np.concatenate([chunk.numbers for chunk in chunks])

    def joined(name: str) -> np.ndarray | None:
        parts = [getattr(chunk, name) for chunk in chunks]
        return None if parts[0] is None else np.concatenate(parts)

    def words(name: str) -> np.ndarray:
        return np.concatenate(
            [
                c.categories[name] if name in c.categories else np.full(c.n_rows, "", object)
                for c in chunks
            ]
        )

    return replace(
        first,
        numbers=numbers,
        categories={name: words(name) for name in {n: 0 for c in chunks for n in c.categories}},
        texts={n: np.concatenate([c.texts[n] for c in chunks]) for n in first.texts},
        pictures=joined("pictures"),
        labels=joined("labels"),
        ids=joined("ids"),
        notes=tuple(dict.fromkeys(note for chunk in chunks for note in chunk.notes)),
        warnings=tuple(dict.fromkeys(text for chunk in chunks for text in chunk.warnings)),
    )


def dense(rows: Matrix) -> np.ndarray:
    return rows if isinstance(rows, np.ndarray) else rows.toarray()


def take_columns(rows: Matrix, columns: np.ndarray) -> Matrix:
    """`columns` are ascending. SciPy's own indexing takes memory for every column of `rows`."""
    if isinstance(rows, np.ndarray):
        return rows[:, columns]
    places = np.searchsorted(columns, rows.indices)
    is_kept = np.append(columns, -1)[places] == rows.indices
    starts = np.append(0, np.cumsum(is_kept))[rows.indptr]
    shape = rows.shape[0], len(columns)
    return sparse.csr_array((rows.data[is_kept], places[is_kept], starts), shape)
