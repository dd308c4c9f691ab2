"""What a site tells the target, sealed, about its columns and classes."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from camdot.client.data.dataset import Dataset, Matrix
from camdot.client.data.labels import as_text
from camdot.client.data.names import MOST_CODES, category_key, column_key, in_vector, whole_names
from camdot.client.features.statistics import Statistics, describe_numbers
from camdot.common.protocol.limits import MIN_GROUP
from camdot.common.protocol.records import Record

# Stands for all the values of a category that are too rare to name.
OTHER = "(other)"
# Each value of a category column becomes a column.
MAX_CATEGORIES = 100
# Wider tables are made by machines, which do not mix words with codes.
_WIDEST_WITH_CODES = 256


class Column(NamedTuple):
    name: str
    kind: Literal["number", "text", "empty", "unknown"]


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
    dates: tuple[str, ...]
    # Empty at the target.
    classes: tuple[str, ...]
    labels_may_be_numbers: bool
    free_text: tuple[str, ...]
    embedder: str | None
    embedder_digest: str | None
    # A private source names all its columns in `names`, and says nothing of their values.
    is_private: bool = False

    @cached_property
    def columns(self) -> dict[str, Column]:
        """The named columns, by `column_key`."""
        columns = [
            Column(name, "unknown" if self.is_private else "number") for name in self.names or ()
        ]
        columns += [Column(name, "text") for name in self.categories]
        columns += [Column(name, "empty") for name in self.empty]
        return {column_key(column.name): column for column in columns}

    def shares(self, column: str) -> dict[str, float]:
        """A column's common values, however this site spells its name."""
        own = self.columns.get(column_key(column))
        return self.categories.get(own.name, self.codes.get(own.name, {})) if own else {}


def describe(dataset: Dataset) -> Profile:
    statistics = describe_numbers(dataset.numbers)
    return Profile(
        n_rows=dataset.n_rows,
        width=dataset.numbers.shape[1],
        open_width=dataset.open_width,
        names=dataset.names,
        numbers=statistics,
        categories={name: common_values(values) for name, values in dataset.categories.items()},
        codes=_codes(dataset.names or (), dataset.numbers, statistics),
        empty=_empty_columns(dataset),
        has_header=dataset.has_header,
        label_column=dataset.label_column,
        id_columns=dataset.id_columns,
        dates=dataset.dates,
        classes=() if dataset.labels is None else tuple(sorted(set(dataset.labels))),
        labels_may_be_numbers=dataset.labels_may_be_numbers or dataset.labels is None,
        free_text=tuple(dataset.texts),
        embedder=dataset.embedder,
        embedder_digest=dataset.embedder_digest,
    )


def describe_privately(dataset: Dataset, classes: Mapping[str, int]) -> Profile:
    """Only the layout of the data, which is public, and the given noisy classes."""
    names = tuple(dict.fromkeys((*(dataset.names or ()), *dataset.categories)))
    # Where trailing zeros are left out, the width is that of the longest row.
    width = 0 if dataset.open_width else len(names) if names else dataset.numbers.shape[1]
    nothing = replace(dataset, numbers=np.zeros((1, 0)), names=None, categories={}, labels=None)
    update = {
        "n_rows": sum(classes.values()),
        "width": width,
        "names": names or None,
        "classes": tuple(classes),
        "labels_may_be_numbers": dataset.labels_may_be_numbers,
        "is_private": True,
    }
    return describe(nothing).model_copy(update=update)


def common_values(values: np.ndarray) -> dict[str, float]:
    """Spellings of one value count together, under the commonest."""
    spellings: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for value, count in sorted(Counter(values).items(), key=lambda item: (-item[1], item[0])):
        counts[spellings.setdefault(category_key(value), value)] += count
    del counts[""], counts[OTHER]
    common = [value for value, count in counts.most_common(MAX_CATEGORIES) if count >= MIN_GROUP]
    return {value: counts[value] / len(values) for value in sorted(common)}


def _codes(
    names: tuple[str, ...], numbers: Matrix, statistics: Statistics
) -> dict[str, dict[str, float]]:
    if not 0 < len(set(whole_names(names))) <= _WIDEST_WITH_CODES or not isinstance(
        numbers, np.ndarray
    ):
        return {}
    few = statistics.columns[(statistics.levels <= MOST_CODES) & ~in_vector(names, len(names))]
    return {names[j]: common_values(as_text(numbers[:, j])) for j in few}


def _empty_columns(dataset: Dataset) -> tuple[str, ...]:
    filled = {name: np.count_nonzero(values != "") for name, values in dataset.categories.items()}
    if dataset.names and isinstance(dataset.numbers, np.ndarray):
        counts = dataset.n_rows - np.isnan(dataset.numbers).sum(axis=0)
        filled.update(zip(dataset.names, counts, strict=True))
    return tuple(name for name, count in filled.items() if count < MIN_GROUP)
