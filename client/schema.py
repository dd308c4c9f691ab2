"""The columns and classes that a study's sites have agreed on."""

import numpy as np
from scipy import sparse

from camdot.client.dataset import Dataset, Matrix
from camdot.client.spelling import column_key, value_key
from camdot.common.errors import DataError
from camdot.common.records import Record


class Schema(Record):
    # The numeric columns, or None where they are matched by position.
    names: tuple[str, ...] | None
    width: int
    open_width: bool
    # Each value becomes a 0-or-1 column, after the numeric ones.
    categories: dict[str, tuple[str, ...]]
    classes: tuple[str, ...]
    embedder: str | None
    embedder_digest: str | None

    def places(self, names: tuple[str, ...] | None, width: int) -> np.ndarray:
        """Where each agreed numeric column is among a site's own; -1 where it lacks one."""
        if self.names is None or names is None:
            return np.arange(self.width)
        own = {column_key(name): place for place, name in enumerate(names)}
        return np.array([own.get(column_key(name), -1) for name in self.names], int)

    def check(self, dataset: Dataset) -> None:
        """Refuse data that lacks what the target had."""
        if dataset.embedder_digest != self.embedder_digest:
            raise DataError(f"the model expects {self.embedder or 'numbers'}, which this is not")
        width = dataset.numbers.shape[1]
        if self.names is None or dataset.names is None:
            if not widths_fit(width, dataset.open_width, self.width, self.open_width):
                raise DataError(f"it has {width:,} columns, and the model expects {self.width:,}")
            return
        own = {column_key(name) for name in (*dataset.names, *dataset.categories)}
        lacking = [n for n in (*self.names, *self.categories) if column_key(n) not in own]
        if lacking:
            raise DataError(f"it lacks columns that the model uses: {', '.join(lacking)}")

    def arrange(self, dataset: Dataset, rows: np.ndarray | slice) -> Matrix:
        """The agreed columns of `rows`, with NaN for what is missing."""
        numbers = dataset.numbers[rows]
        if self.names is None or dataset.names is None:
            return _with_width(numbers, self.width)
        places = self.places(dataset.names, numbers.shape[1])
        if not self.categories and np.array_equal(places, np.arange(numbers.shape[1])):
            return numbers
        numbers = numbers.toarray() if isinstance(numbers, sparse.csr_array) else numbers
        arranged = np.full((len(numbers), self.width), np.nan)
        arranged[:, places >= 0] = numbers[:, places[places >= 0]]
        own = {column_key(name): values[rows] for name, values in dataset.categories.items()}
        blank = np.full(len(numbers), "", object)
        indicators = [
            _indicators(own.get(column_key(name), blank), values)
            for name, values in self.categories.items()
        ]
        return np.hstack([arranged, *indicators])

    def class_numbers(self, labels: np.ndarray) -> np.ndarray:
        """-1 for a row with no label, or with one that the sources do not have."""
        return _numbers_of(labels, self.classes)


def widths_fit(width: int, is_open: bool, other_width: int, other_is_open: bool) -> bool:
    return width == other_width or (is_open if width < other_width else other_is_open)


def _with_width(numbers: Matrix, width: int) -> Matrix:
    if numbers.shape[1] == width:
        return numbers
    resized = sparse.csr_array(numbers, copy=True)
    resized.resize((numbers.shape[0], width))
    return resized


def _numbers_of(texts: np.ndarray, known: tuple[str, ...]) -> np.ndarray:
    numbers = {value_key(text): number for number, text in enumerate(known)}
    by_text = {text: numbers.get(value_key(text), -1) for text in set(texts)}
    return np.fromiter(map(by_text.__getitem__, texts), int, len(texts))


def _indicators(texts: np.ndarray, values: tuple[str, ...]) -> np.ndarray:
    indicators = (_numbers_of(texts, values)[:, None] == np.arange(len(values))).astype(float)
    indicators[texts == ""] = np.nan
    return indicators
