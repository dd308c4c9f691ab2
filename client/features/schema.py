"""The columns and classes that a study's sites have agreed on."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from camdot.client.data.dataset import Dataset, LabelType, Matrix, dense
from camdot.client.data.labels import as_text
from camdot.client.data.names import category_key, column_key, find_vectors, listed, whole_names
from camdot.client.data.tables.numerals import parse_number
from camdot.common.errors import DataError
from camdot.common.protocol.records import Record


class Schema(Record):
    # The numeric columns, or None where they are matched by position.
    names: tuple[str, ...] | None
    width: int
    open_width: bool
    # Each value becomes a 0-or-1 column, after the numeric ones.
    categories: dict[str, tuple[str, ...]]
    # If the target's table had no header: the numbers of its columns, other than label and ids.
    numbered: tuple[str, ...] | None = None
    classes: tuple[str, ...]
    label_type: LabelType = "text"
    # The columns whose embeddings are among the numeric ones.
    free_text: tuple[str, ...] = ()
    embedder: str | None
    embedder_digest: str | None

    @property
    def n_arranged(self) -> int:
        return self.width + sum(map(len, self.categories.values()))

    @property
    def n_columns(self) -> int:
        """Of the data's own columns."""
        return self.width if self.names is None else len(self.firsts)

    @property
    def firsts(self) -> np.ndarray:
        """For each of the data's own columns, the first of the arranged columns that hold it."""
        later = [place for places in find_vectors(self.names).values() for place in places[1:]]
        return np.append(np.setdiff1d(np.arange(self.width), later), self.category_starts)

    @property
    def category_starts(self) -> np.ndarray:
        return np.cumsum([self.width, *map(len, self.categories.values())])[:-1]

    @property
    def number_names(self) -> list[str]:
        """What the user calls each numeric column. A bare matrix's are their numbers."""
        numbers = np.arange(self.width) + (not self.open_width)
        return list(map(str, numbers)) if self.names is None else whole_names(self.names)

    def places(self, names: tuple[str, ...] | None, width: int) -> np.ndarray:
        """Where each agreed numeric column is among a site's own; -1 where it lacks one."""
        if self.names is None or names is None:
            return np.arange(self.width)
        own = {column_key(name): place for place, name in enumerate(names)}
        return np.array([own.get(column_key(name), -1) for name in self.names], int)

    def check(self, dataset: Dataset) -> None:
        """Refuse data that lacks what the target had."""
        if dataset.embedder_digest != self.embedder_digest and (self.embedder or not dataset.texts):
            kind = f"the text {listed(self.free_text)}" if self.free_text else "pictures"
            expected = f"{kind} embedded by {self.embedder!r}" if self.embedder else "numbers"
            given = "another model's embeddings" if dataset.embedder else "numbers"
            raise DataError(f"the model expects {expected}, and these are {given}")
        if self._is_positional(dataset):
            self._check_by_position(dataset)
            return
        own = self._own_columns(dataset)
        if lacking := [
            n for n in (*(self.names or ()), *self.categories) if column_key(n) not in own
        ]:
            cause = "" if dataset.has_header or self.numbered else ", since it has no header"
            raise DataError(
                f"it lacks columns that the model uses{cause}: "
                f"{listed(dict.fromkeys(whole_names(tuple(lacking))))}"
            )

    def arrange(self, dataset: Dataset, rows: np.ndarray | slice) -> Matrix:
        """The agreed columns of `rows`, with NaN for what is missing."""
        numbers = dataset.numbers[rows]
        if self.names is None or self._is_positional(dataset):
            return with_width(numbers, self.width)
        if dataset.has_header and dataset.names == self.names and not self.categories:
            return numbers
        numbers = numbers.toarray() if isinstance(numbers, sparse.csr_array) else numbers
        own = self._own_columns(dataset)
        found = [own.get(column_key(name)) for name in self.names]
        places = np.array([place if isinstance(place, int) else -1 for place in found], int)
        arranged = np.full((len(numbers), self.width), np.nan, numbers.dtype)
        arranged[:, places >= 0] = numbers[:, places[places >= 0]]
        for j, name in enumerate(found):
            if isinstance(name, str):
                arranged[:, j] = _as_numbers(name, dataset.categories[name][rows])

        indicators = [
            _indicators(_texts_at(dataset, own.get(column_key(name)), rows), values)
            for name, values in self.categories.items()
        ]
        return np.hstack([arranged, *indicators]) if indicators else arranged

    def texts(self, dataset: Dataset, column: str, rows: np.ndarray | slice) -> np.ndarray:
        """A column's values as categories, whichever way `dataset` holds them."""
        return _texts_at(dataset, self._own_columns(dataset).get(column_key(column)), rows)

    def without_words(self, dataset: Dataset) -> tuple[Dataset, list[str]]:
        """`dataset` with no text where numbers belong, and the columns that had some."""
        if self.names is None:
            return dataset, []
        own, categories, changed = self._own_columns(dataset), dict(dataset.categories), []
        for name in self.names:
            if isinstance(place := own.get(column_key(name)), str):
                texts = categories[place]
                words = [t for t in set(texts) if parse_number(category_key(t)) is None]
                categories[place] = np.where(np.isin(texts, words), "", texts)
                changed += [name] * bool(words)
        return replace(dataset, categories=categories), changed

    def _is_positional(self, dataset: Dataset) -> bool:
        return self.names is None or (dataset.names is None and self.numbered is None)

    def _check_by_position(self, dataset: Dataset) -> None:
        if self.names is not None:
            raise DataError(f"it needs column names, since the model uses {listed(self.names)}")
        if dataset.categories:
            raise DataError(f"it has text where numbers belong: {listed(dataset.categories)}")
        width = dataset.numbers.shape[1]
        if not widths_fit(width, dataset.open_width, self.width, self.open_width):
            raise DataError(f"it has {width:,} columns, and the model expects {self.width:,}")

    def _own_columns(self, dataset: Dataset) -> dict[str, int | str]:
        """By key: a numeric column's place in `dataset`, or a text column's name."""
        own: dict[str, int | str] = {column_key(name): name for name in dataset.categories}
        numbers = map(str, range(1, dataset.numbers.shape[1] + 1))
        own |= {column_key(name): place for place, name in enumerate(dataset.names or numbers)}
        if (dataset.has_header and dataset.names is not None) or self.numbered is None:
            return own
        # Without its label column, a table's later columns have moved up.
        if len(own) == len(self.numbered):
            return dict(zip(self.numbered, (own[key] for key in sorted(own, key=int)), strict=True))
        if len(own) > len(self.numbered) + 2 or not own.keys() >= set(self.numbered):
            raise DataError(
                f"it has no header and {len(own)} columns, where the model expects "
                f"{len(self.numbered)} besides any label and id"
            )
        return own

    def class_numbers(self, labels: np.ndarray) -> np.ndarray:
        return class_numbers(labels, self.classes)


def class_numbers(labels: np.ndarray, classes: tuple[str, ...]) -> np.ndarray:
    """-1 for a row with no label, or with one that is none of `classes`."""
    return _numbers_of(labels, classes, category_key)


def widths_fit(width: int, is_open: bool, other_width: int, other_is_open: bool) -> bool:
    return width == other_width or (is_open if width < other_width else other_is_open)


def _texts_at(dataset: Dataset, place: int | str | None, rows: np.ndarray | slice) -> np.ndarray:
    if isinstance(place, int):
        texts = as_text(dense(dataset.numbers[:, place : place + 1][rows])[:, 0])
        words = dataset.categories.get(dataset.names[place]) if dataset.names else None
        return texts if words is None else np.where(words[rows] == "", texts, words[rows])
    if place is None:
        return np.full(dataset.n_rows, "", object)[rows]
    return dataset.categories[place][rows]


def with_width(numbers: Matrix, width: int) -> Matrix:
    if numbers.shape[1] == width:
        return numbers
    resized = sparse.csr_array(numbers, copy=True)
    resized.resize((numbers.shape[0], width))
    return resized


def _numbers_of(texts: np.ndarray, known: tuple[str, ...], key: Callable[[str], str]) -> np.ndarray:
    numbers = {key(text): number for number, text in enumerate(known)}
    by_text = {text: numbers.get(key(text), -1) for text in set(texts)}
    return np.fromiter(map(by_text.__getitem__, texts), int, len(texts))


def _as_numbers(column: str, texts: np.ndarray) -> np.ndarray:
    by_text = {text: parse_number(category_key(text)) for text in set(texts)}
    if words := sorted(t for t, number in by_text.items() if number is None or np.isinf(number)):
        raise DataError(f"column {column!r} should hold numbers, but has {listed(words)}")
    return np.array([by_text[text] for text in texts], float)


def _indicators(texts: np.ndarray, values: tuple[str, ...]) -> np.ndarray:
    numbers = _numbers_of(texts, values, category_key)
    indicators = (numbers[:, None] == np.arange(len(values))).astype(float)
    indicators[texts == ""] = np.nan
    return indicators
