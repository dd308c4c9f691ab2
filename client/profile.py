"""What a site tells the target, sealed, about its columns and classes."""

from collections import Counter

import numpy as np
from scipy import sparse

from camdot.client.dataset import Dataset
from camdot.client.statistics import Statistics, describe_numbers
from camdot.common.faults import Fault, Refusal
from camdot.common.limits import MAX_CLASSES, MIN_GROUP, MIN_ROWS
from camdot.common.records import Record

# Statistics and PCA settle long before this many rows. Sparse columns need more to be seen.
_DENSE_SAMPLE = 4096
_SPARSE_SAMPLE = 20_000


class Profile(Record):
    n_rows: int
    width: int
    open_width: bool
    names: tuple[str, ...] | None
    numbers: Statistics
    # Column, then value: its share of the rows. Rare values, and so ids and free text, stay out.
    categories: dict[str, dict[str, float]]
    # Empty at the target.
    classes: tuple[str, ...]
    embedder: str | None
    embedder_digest: str | None


def describe(dataset: Dataset, *, as_source: bool) -> Profile:
    if dataset.n_rows < MIN_ROWS:
        detail = f"too few rows: it has {dataset.n_rows}, and a site needs at least {MIN_ROWS}"
        raise Refusal(Fault.TOO_FEW_ROWS, detail)
    return Profile(
        n_rows=dataset.n_rows,
        width=dataset.numbers.shape[1],
        open_width=dataset.open_width,
        names=dataset.names,
        classes=_classes(dataset) if as_source else (),
        numbers=describe_numbers(dataset.numbers[sample_rows(dataset)]),
        categories={name: _common_values(values) for name, values in dataset.categories.items()},
        embedder=dataset.embedder,
        embedder_digest=dataset.embedder_digest,
    )


def sample_rows(dataset: Dataset) -> np.ndarray:
    """The rows that stand for a site. Always the same, so that repeated studies reveal no more."""
    size = _SPARSE_SAMPLE if sparse.issparse(dataset.numbers) else _DENSE_SAMPLE
    if dataset.n_rows <= size:
        return np.arange(dataset.n_rows)
    return np.sort(np.random.default_rng(0).choice(dataset.n_rows, size, replace=False))


def _classes(dataset: Dataset) -> tuple[str, ...]:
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
    return tuple(sorted(counts))


def _common_values(values: np.ndarray) -> dict[str, float]:
    counts = Counter(values)
    common = sorted(value for value, count in counts.items() if value and count >= MIN_GROUP)
    return {value: counts[value] / len(values) for value in common}
