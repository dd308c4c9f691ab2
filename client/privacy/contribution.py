"""What a site brings to studies. It follows from the site's data and policy, and from no study.

All that the site sends is computed from these same rows, so that none shows in a difference.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy import sparse

from camdot.client.data.dataset import Dataset
from camdot.client.data.labels import is_measurement
from camdot.client.data.names import category_key, find_vectors, in_vector, whole_names
from camdot.client.data.tables.numerals import is_number
from camdot.client.features.clipping import clip_extremes
from camdot.client.features.encoding import Encoding
from camdot.client.features.pca import Summary, summarise
from camdot.client.features.profile import Profile, describe
from camdot.client.features.statistics import MAX_DENSE_WIDTH
from camdot.client.privacy.groups import Groups, form_groups
from camdot.client.privacy.outliers import hide_outliers, singled_out
from camdot.client.privacy.policy import Policy
from camdot.client.privacy.sealed import Form
from camdot.common.protocol.faults import Fault, Refusal
from camdot.common.protocol.limits import MAX_CLASSES, MAX_COMPONENTS, MIN_GROUP, MIN_ROWS, WIDE

# Pictures have blank margins, so not all of their columns need vary.
_WIDE_VARYING = WIDE * 3 // 4
# Statistics and PCA settle long before this many rows. Sparse columns need more to be seen.
_DENSE_SAMPLE, _SPARSE_SAMPLE = 4096, 20_000
_ENOUGH_GROUPS, _ENOUGH_CLASS_GROUPS = 3_000, 200


@dataclass(frozen=True)
class Contribution:
    # A target's has no labels.
    dataset: Dataset
    # The same rows with their outliers, for where single rows go to the server in any case.
    unclipped: Dataset | None
    is_table: bool
    form: Form
    most_components: int

    @property
    def means_of(self) -> int:
        return self.form.means_of

    @cached_property
    def sample(self) -> Dataset:
        """The rows that are described. Always the same, so that more studies reveal no more."""
        size = _SPARSE_SAMPLE if sparse.issparse(self.dataset.numbers) else _DENSE_SAMPLE
        if self.is_table or self.means_of > 1 or self.dataset.n_rows <= size:
            return self.dataset
        rows = np.random.default_rng(0).choice(self.dataset.n_rows, size, replace=False)
        return self.dataset.take(np.sort(rows))

    @cached_property
    def profile(self) -> Profile:
        labels = self.dataset.labels
        classes = () if labels is None else tuple(sorted(set(labels)))
        return describe(self.sample).model_copy(update={"classes": classes})

    def summary(self, encoding: Encoding) -> Summary:
        most = min(encoding.summary_components, self.most_components)
        if self.means_of > 1:
            return self.groups.encode(encoding).summary(most)
        rows, offset = encoding.encode(self.sample), np.zeros(1, np.float32)
        if not self.is_table:
            rows, offset = clip_extremes(rows)
        summary = summarise(rows, self.dataset.n_rows, most)
        return summary.model_copy(update={"mean": summary.mean + offset})

    @cached_property
    def groups(self) -> Groups:
        return form_groups(self.dataset, self.profile, self.means_of)


def contribute(dataset: Dataset, policy: Policy, *, as_source: bool) -> Contribution:
    if dataset.n_rows < MIN_ROWS:
        detail = f"too few rows: it has {dataset.n_rows}, and a site needs at least {MIN_ROWS}"
        raise Refusal(Fault.TOO_FEW_ROWS, detail)
    is_table = not _is_wide(dataset)
    means_of = policy.means_of or (MIN_GROUP if is_table else 1)
    n_rows, least_class = dataset.n_rows, max(policy.least_class_size, means_of)
    dataset = _labelled(without_paths(dataset)) if as_source else replace(dataset, labels=None)
    n_labelled, dataset = dataset.n_rows, _large_classes(_filled(dataset), least_class)
    n_offered, dataset = dataset.n_rows, _enough(dataset, means_of, policy.least_rows)
    n_spared = n_offered - dataset.n_rows
    hidden = hide_outliers(dataset) if is_table else dataset
    if is_table and (exposed := singled_out(hidden)).any():
        dataset = _large_classes(_where(dataset, ~exposed), least_class)
        hidden = hide_outliers(dataset)
    if dataset.n_rows < (least := max(policy.least_rows, means_of)):
        detail = f"it offers {dataset.n_rows:,} rows, and its policy asks for {least:,}"
        raise Refusal(Fault.POLICY, detail)
    left_out = n_rows - n_labelled, n_labelled - n_spared - dataset.n_rows
    unlabelled, held_back = (-(-count // MIN_GROUP) * MIN_GROUP for count in left_out)
    most = policy.most_components or MAX_COMPONENTS
    if not (is_table or policy.means_of):
        # Single rows leave by default only because most of each stays behind.
        most = min(most, dataset.numbers.shape[1] // 2)
    form = Form(means_of=means_of, unlabelled=unlabelled, held_back=held_back)
    return Contribution(
        replace(hidden, ids=None), dataset if means_of == 1 else None, is_table, form, most
    )


def without_paths(dataset: Dataset) -> Dataset:
    if dataset.embedder and Path(dataset.embedder).is_absolute():
        return replace(dataset, embedder=Path(dataset.embedder).name)
    return dataset


def _is_wide(dataset: Dataset) -> bool:
    """Many columns with no names, as pictures, embeddings, word counts and spectra have."""
    numbers = dataset.numbers
    if numbers.shape[1] < WIDE or dataset.categories:
        return False
    if dataset.names and not (
        in_vector(dataset.names, numbers.shape[1]).all() or all(map(is_number, dataset.names))
    ):
        return False
    if isinstance(numbers, np.ndarray):
        return int((np.fmax.reduce(numbers) > np.fmin.reduce(numbers)).sum()) >= _WIDE_VARYING
    # Dense rows would not fit in memory, however few of these columns are used.
    return numbers.shape[1] > MAX_DENSE_WIDTH or len(np.unique(numbers.indices)) >= _WIDE_VARYING


def _labelled(dataset: Dataset) -> Dataset:
    """The rows that have a label, under the commonest spelling of each class."""
    counts = Counter(() if dataset.labels is None else dataset.labels)
    del counts[""]
    if dataset.labels is None or not counts:
        raise Refusal(Fault.UNLABELLED, "it has no labels; name the column with --label")
    if counts.total() < MIN_ROWS:
        detail = f"too few rows have labels: {counts.total()}, and a source needs {MIN_ROWS}"
        raise Refusal(Fault.TOO_FEW_ROWS, detail)
    is_amount = dataset.labels_may_be_numbers and is_measurement(counts)
    if is_amount or len(counts) > min(MAX_CLASSES, counts.total() / 2):
        advice = "Check --label"
        if is_amount:
            advice = (
                "They look like a measurement, and CAMDOT classifies: it does not regress. Cut "
                "them "
                "into a few bands or, if they are class numbers, name the column with --category"
            )
        raise Refusal(
            Fault.UNREADABLE,
            f"its labels take {len(counts):,} values in {counts.total():,} rows, so they are not "
            f"classes (at most {MAX_CLASSES:,}). {advice}",
        )
    commonest: dict[str, str] = {}
    by_count = sorted(counts, key=lambda label: (-counts[label], label))
    names = {label: commonest.setdefault(category_key(label), label) for label in by_count}
    labels = dataset.labels
    if any(label != name for label, name in names.items()):
        labels = np.array([names.get(label, "") for label in labels], object)
    return _where(replace(dataset, labels=labels), labels != "")


def _filled(dataset: Dataset) -> Dataset:
    """Rows that are all but empty would pass for typical ones."""
    if not isinstance(dataset.numbers, np.ndarray):
        return dataset
    has_value = ~np.isnan(dataset.numbers)
    if find_vectors(dataset.names):
        has_value = has_value[:, np.unique(whole_names(dataset.names), return_index=True)[1]]
    counts = has_value.sum(axis=1)
    counts = counts + sum(values != "" for values in dataset.categories.values())
    kept = counts > np.quantile(counts, 0.9) / 4
    return _where(dataset, kept) if kept.sum() >= MIN_ROWS else dataset


def _large_classes(dataset: Dataset, least: int) -> Dataset:
    """A class that is held back shows in nothing, even by name."""
    if dataset.labels is not None:
        counts = Counter(dataset.labels)
        if min(counts.values(), default=least) < least:
            dataset = _where(dataset, np.array([counts[name] >= least for name in dataset.labels]))
    if dataset.n_rows < MIN_ROWS:
        raise Refusal(
            Fault.HELD_BACK,
            f"fewer than {MIN_ROWS} rows are left once it holds back classes of under {least} rows "
            "and rows that stand out. If single rows may leave, put means_of = 1 in its policy",
        )
    return dataset


def _enough(dataset: Dataset, means_of: int, least_rows: int) -> Dataset:
    """A fixed sample of a site that is far larger than any study has a use for."""
    wanted = max(_ENOUGH_GROUPS * means_of, 2 * least_rows)
    if means_of == 1 or dataset.n_rows <= wanted:
        return dataset
    if dataset.labels is not None:
        # Rare classes lose no rows, and the shares stay as they are.
        rarest = min(Counter(dataset.labels).values())
        wanted = max(wanted, dataset.n_rows * _ENOUGH_CLASS_GROUPS * means_of // rarest)
    return _where(dataset, np.random.default_rng(0).permutation(dataset.n_rows) < wanted)


def _where(dataset: Dataset, kept: np.ndarray) -> Dataset:
    return dataset if kept.all() else dataset.take(np.flatnonzero(kept))
