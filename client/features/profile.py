"""What a site tells the target, sealed, about its columns and classes."""

from collections import Counter
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse

from camdot.client.data.dataset import Dataset, Matrix
from camdot.client.data.labels import as_text
from camdot.client.data.names import MOST_CODES, category_key, column_key
from camdot.client.features.statistics import Statistics, describe_numbers
from camdot.common.protocol.faults import Fault, Refusal
from camdot.common.protocol.limits import MAX_CLASSES, MIN_GROUP, MIN_ROWS
from camdot.common.protocol.records import Record

# Statistics and PCA settle long before this many rows. Sparse columns need more to be seen.
_DENSE_SAMPLE = 4096
_SPARSE_SAMPLE = 20_000
# Each value of a category column becomes a column.
MAX_CATEGORIES = 100
# Wider tables are made by machines, which do not mix words with codes.
_WIDEST_WITH_CODES = 256


class Column(NamedTuple):
    name: str
    kind: Literal["number", "text", "empty"]


class Profile(Record):
    n_rows: int
    width: int
    open_width: bool
    names: tuple[str, ...] | None
    numbers: Statistics
    # Column, then value: its share of the rows. Rare values, and so ids and free text, stay out.
    categories: dict[str, dict[str, float]]
    # The same for numeric columns with few values, which another site may hold as text.
    codes: dict[str, dict[str, float]]
    # Columns in which next to no row has a value.
    empty: tuple[str, ...]
    has_header: bool
    label_column: str | None
    id_columns: tuple[str, ...]
    # Empty and 0 at the target.
    classes: tuple[str, ...]
    labels_may_be_numbers: bool
    n_unlabelled: int
    embedder: str | None
    embedder_digest: str | None

    @cached_property
    def columns(self) -> dict[str, Column]:
        """The named columns, by `column_key`."""
        columns = [Column(name, "number") for name in self.names or ()]
        columns += [Column(name, "text") for name in self.categories]
        columns += [Column(name, "empty") for name in self.empty]
        return {column_key(column.name): column for column in columns}

    def shares(self, column: str) -> dict[str, float]:
        """A column's common values, however this site spells its name."""
        own = self.columns.get(column_key(column))
        return self.categories.get(own.name, self.codes.get(own.name, {})) if own else {}


def describe(dataset: Dataset, *, as_source: bool) -> Profile:
    if dataset.n_rows < MIN_ROWS:
        detail = f"too few rows: it has {dataset.n_rows}, and a site needs at least {MIN_ROWS}"
        raise Refusal(Fault.TOO_FEW_ROWS, detail)
    numbers = dataset.numbers[sample_rows(dataset)]
    statistics = describe_numbers(numbers)
    classes = _classes(dataset) if as_source else Counter()
    return Profile(
        n_rows=dataset.n_rows,
        width=dataset.numbers.shape[1],
        open_width=dataset.open_width,
        names=dataset.names,
        numbers=statistics,
        categories={name: _common_values(values) for name, values in dataset.categories.items()},
        codes=_codes(dataset.names or (), numbers, statistics),
        empty=_empty_columns(dataset),
        has_header=dataset.has_header,
        label_column=dataset.label_column,
        id_columns=dataset.id_columns,
        classes=tuple(sorted(classes)),
        labels_may_be_numbers=dataset.labels_may_be_numbers or not as_source,
        n_unlabelled=dataset.n_rows - classes.total() if as_source else 0,
        embedder=dataset.embedder,
        embedder_digest=dataset.embedder_digest,
    )


def sample_rows(dataset: Dataset) -> np.ndarray:
    """The rows that stand for a site. Always the same, so that repeated studies reveal no more."""
    size = _SPARSE_SAMPLE if sparse.issparse(dataset.numbers) else _DENSE_SAMPLE
    if dataset.n_rows <= size:
        return np.arange(dataset.n_rows)
    return np.sort(np.random.default_rng(0).choice(dataset.n_rows, size, replace=False))


def _classes(dataset: Dataset) -> Counter[str]:
    counts = Counter(() if dataset.labels is None else dataset.labels)
    del counts[""]
    if not counts:
        raise Refusal(Fault.UNLABELLED, "it has no labels; name the column with --label")
    if counts.total() < MIN_ROWS:
        detail = f"too few rows have labels: {counts.total()}, and a source needs {MIN_ROWS}"
        raise Refusal(Fault.TOO_FEW_ROWS, detail)
    if len(counts) > min(MAX_CLASSES, counts.total() / 2):
        raise Refusal(
            Fault.UNREADABLE,
            f"its labels take {len(counts):,} values in {counts.total():,} rows, so they are not "
            f"classes (at most {MAX_CLASSES:,}); check --label",
        )
    return counts


def _common_values(values: np.ndarray) -> dict[str, float]:
    """Spellings of one value count together, under the commonest."""
    spellings: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for value, count in sorted(Counter(values).items(), key=lambda item: (-item[1], item[0])):
        counts[spellings.setdefault(category_key(value), value)] += count
    del counts[""]
    common = [value for value, count in counts.most_common(MAX_CATEGORIES) if count >= MIN_GROUP]
    return {value: counts[value] / len(values) for value in sorted(common)}


def _codes(
    names: tuple[str, ...], numbers: Matrix, statistics: Statistics
) -> dict[str, dict[str, float]]:
    if not 0 < len(names) <= _WIDEST_WITH_CODES or not isinstance(numbers, np.ndarray):
        return {}
    few = statistics.columns[statistics.levels <= MOST_CODES]
    return {names[j]: _common_values(as_text(numbers[:, j])) for j in few}


def _empty_columns(dataset: Dataset) -> tuple[str, ...]:
    filled = {name: np.count_nonzero(values != "") for name, values in dataset.categories.items()}
    if dataset.names and isinstance(dataset.numbers, np.ndarray):
        counts = dataset.n_rows - np.isnan(dataset.numbers).sum(axis=0)
        filled.update(zip(dataset.names, counts, strict=True))
    return tuple(name for name, count in filled.items() if count < MIN_GROUP)
