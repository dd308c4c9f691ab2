"""What looks wrong with one site's data, seen on its own."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from camdot.client.data.dataset import Dataset
from camdot.client.data.labels import is_measurement
from camdot.client.data.names import listed, value_key, whole_names
from camdot.common.protocol.limits import MIN_GROUP, MIN_ROWS


def _column_names(dataset: Dataset) -> np.ndarray:
    if dataset.names is not None:
        return np.array(whole_names(dataset.names), dtype=object)
    return np.arange(dataset.numbers.shape[1]) + (not dataset.open_width)


def find_faults(dataset: Dataset) -> list[str]:
    return [*dataset.warnings, *_of_rows(dataset), *_of_numbers(dataset), *_of_text(dataset)]


def _of_rows(dataset: Dataset) -> Iterator[str]:
    if dataset.n_rows < MIN_ROWS:
        yield f"a site needs at least {MIN_ROWS} rows"
    ids = Counter(() if dataset.ids is None else dataset.ids)
    if repeated := [name for name, count in ids.items() if name and count > 1]:
        yield f"these ids stand for more than one row: {listed(repeated)}"
    if dataset.labels is None:
        return
    counts = Counter(dataset.labels)
    if unlabelled := counts.pop("", 0):
        yield f"{unlabelled:,} rows have no label"
    keys = Counter(map(value_key, counts))
    if len(keys) == 1:
        yield f"every label is {listed(counts)}"
    if len(counts) > max(dataset.n_rows / 2, MIN_GROUP):
        yield "most labels occur once: is the label column a measurement or an id?"
    elif dataset.labels_may_be_numbers and is_measurement(counts):
        yield "the label looks like a measurement, and CAMDOT classifies: it does not regress"
    elif rare := sorted(name for name, count in counts.items() if count < MIN_GROUP):
        yield f"these classes have fewer than {MIN_GROUP} rows: {listed(rare)}"


def _of_numbers(dataset: Dataset) -> Iterator[str]:
    if sparse.issparse(dataset.numbers):
        if empty := np.count_nonzero(np.diff(sparse.csr_array(dataset.numbers).indptr) == 0):
            yield f"{empty:,} rows are all zero"
        return
    names, missing = _column_names(dataset), np.isnan(dataset.numbers).mean(axis=0)
    constant = np.fmax.reduce(dataset.numbers) == np.fmin.reduce(dataset.numbers)
    for fault, found in {
        "have no values": missing == 1,
        "lack more than half of their values": (missing > 0.5) & (missing < 1),
        "hold one value only": constant & (dataset.n_rows > 1),
    }.items():
        if found.any():
            yield f"these columns {fault}: {listed(dict.fromkeys(names[found]))}"


def _of_text(dataset: Dataset) -> Iterator[str]:
    for name, values in dataset.categories.items():
        counts = Counter(value_key(value) for value in values if value)
        if len(counts) == 1:
            yield f"column {name!r} holds one value only"
        elif max(counts.values(), default=0) < MIN_GROUP:
            yield (
                f"no value of column {name!r} occurs {MIN_GROUP} times, so it is not used. If it "
                "is free text, give --text; if it names the rows, --id"
            )
