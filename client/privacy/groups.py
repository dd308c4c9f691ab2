"""Microaggregation: a site's rows as the means of small groups of similar rows.

The site scales, groups and averages its rows by its own rules. A study's encoding meets only the
finished means and spread, so that no number of studies can show more than those.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from camdot.client.data.dataset import Dataset, Matrix, dense
from camdot.client.data.names import category_key, column_key
from camdot.client.experts.trees import predict_by_trees
from camdot.client.features.encoding import Encoding
from camdot.client.features.matching import arranged_statistics, own_schema
from camdot.client.features.pca import Summary, principal_axes, summarise, summary_of
from camdot.client.features.profile import Profile
from camdot.client.features.scaling import Scaling, choose_scaling
from camdot.client.features.schema import Schema
from camdot.client.features.space import component_count
from camdot.common.models.label_score import LabelScore, score_labels
from camdot.common.models.rows import Labelled
from camdot.common.protocol.faults import Refusal
from camdot.common.protocol.limits import MIN_GROUP

_POWER_STEPS = 3
# Wider rows are compared by their leading components.
_MOST_COMPARED = 128


@dataclass(frozen=True)
class Encoded:
    """A site's groups in a study's encoding."""

    means: Matrix
    sizes: np.ndarray
    # Of the rows about their groups' means: F with FᵀF near their covariance, and its diagonal.
    factor: np.ndarray
    variances: np.ndarray

    def summary(self, most_components: int) -> Summary:
        n_rows = int(self.sizes.sum())
        shares = np.float32(self.sizes / n_rows)
        mean = shares @ self.means
        between = np.sqrt(shares)[:, None] * (dense(self.means) - mean)
        count = min(most_components, n_rows // MIN_GROUP)
        axes, lengths = principal_axes(np.vstack([between, self.factor]), count)
        variances = (between**2).sum(axis=0) + self.variances
        return summary_of(n_rows, mean, variances, (axes * lengths).T)


@dataclass(frozen=True)
class Groups:
    schema: Schema
    # (groups, the columns that `schema` arranges), in the data's own units.
    means: Matrix
    sizes: np.ndarray
    labels: np.ndarray | None
    label_score: LabelScore | None
    # The spread within groups, in the site's own scale: as in `Encoded`, over arranged columns.
    factor: np.ndarray
    variances: np.ndarray
    # (2, arranged columns): the values one standard deviation below and above the site's mean.
    span: np.ndarray

    def encode(self, encoding: Encoding) -> Encoded:
        scaling, (places, fill) = encoding.scaling, _places(self.schema, encoding.columns)

        def arranged(own: Matrix) -> Matrix:
            if isinstance(own, np.ndarray):
                return np.where(places >= 0, own[:, places], fill)
            return sparse.csr_array(own[:, np.maximum(places, 0)] * (places >= 0))

        means = arranged(self.means)
        # The spread changes scale as a step of one standard deviation does.
        low, high = dense(scaling.by_column(arranged(self.span)))
        slopes = (high - low) / 2 * scaling.row_gains(scaling.by_column(means)).mean()
        kept = places[scaling.columns]
        factor, variances = self.factor[:, kept] * slopes, self.variances[kept] * slopes**2
        return Encoded(scaling.apply(means), self.sizes, factor, variances)


def form_groups(dataset: Dataset, profile: Profile, size: int) -> Groups:
    schema = own_schema(profile)
    arranged = schema.arrange(dataset, slice(None))
    labels = np.zeros(dataset.n_rows, str) if dataset.labels is None else dataset.labels
    names, classes = np.unique(labels.astype(str), return_inverse=True)
    try:
        scaling = choose_scaling([arranged_statistics(schema, profile)], schema)
    except Refusal:
        # No column varies.
        scaling = _identity(np.zeros(1, int))
    rows = scaling.by_column(arranged)
    comparable = _comparable(rows, scaling, schema)
    members = partition(comparable, classes, size)
    shuffled = Labelled(comparable, classes).take(
        np.random.default_rng(0).permutation(len(classes))
    )
    sizes = np.array([len(group) for group in members])
    numbers = np.repeat(np.arange(len(members)), sizes)
    belongs = sparse.csr_array(
        (np.ones(len(numbers), np.float32), (numbers, np.concatenate(members)))
    )
    means = sparse.diags_array(np.float32(1 / sizes)) @ belongs @ rows
    within = summarise(rows - belongs.T @ means, len(numbers), component_count(rows.shape[1]))
    mean = np.float32(sizes / sizes.sum()) @ means
    squares = np.float32(sizes / sizes.sum()) @ (means * means)
    deviation = np.sqrt(np.maximum(squares - mean**2, 0) + within.variances) + np.float32(1e-20)

    def widened(values: np.ndarray) -> np.ndarray:
        whole = np.zeros((*values.shape[:-1], arranged.shape[1]), values.dtype)
        whole[..., scaling.columns] = values
        return whole

    return Groups(
        schema,
        _in_own_units(means, scaling, arranged),
        sizes,
        None if dataset.labels is None else names[classes[[group[0] for group in members]]],
        None if dataset.labels is None else score_labels(shuffled, [predict_by_trees]),
        widened(within.factor() / deviation),
        widened(within.variances / deviation**2),
        widened(scaling.invert(np.array([mean - deviation, mean + deviation]))),
    )


def partition(rows: np.ndarray, classes: np.ndarray, size: int) -> list[np.ndarray]:
    """Groups of `size` to `2 * size - 1` rows of one class. A smaller class is left out."""
    return [
        group
        for label in np.unique(classes)
        for group in _split(rows, np.flatnonzero(classes == label), size)
    ]


def _split(rows: np.ndarray, members: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """Halve the rows across their widest direction, until the parts are small."""
    waiting = [members]
    while waiting:
        members = waiting.pop()
        n_groups = len(members) // size
        if n_groups == 1:
            yield members
        elif n_groups > 1:
            ordered = members[_along_widest(rows.take(members, axis=0)).argsort(kind="stable")]
            waiting += ordered[n_groups // 2 * size :], ordered[: n_groups // 2 * size]


def _along_widest(rows: np.ndarray) -> np.ndarray:
    centred = rows - rows.sum(axis=0) / np.float32(len(rows))
    positions = centred @ centred[np.einsum("ij,ij->i", centred, centred).argmax()]
    for _ in range(_POWER_STEPS):
        positions = centred @ (np.sign(positions) @ centred)
    return positions


def _comparable(rows: Matrix, scaling: Scaling, schema: Schema) -> np.ndarray:
    # A column of codes is compared as numbers, and not again as a category.
    counts = [True] * schema.width
    for name, values in schema.categories.items():
        counts += [name not in (schema.names or ())] * len(values)
    gains = np.array(counts, np.float32)[scaling.columns]
    rows = sparse.diags_array(scaling.row_gains(rows)) @ rows @ sparse.diags_array(gains)
    if isinstance(rows, np.ndarray) and np.count_nonzero(gains) <= _MOST_COMPARED:
        return np.ascontiguousarray(rows[:, gains > 0] if gains.any() else rows)
    return rows @ summarise(rows, rows.shape[0], _MOST_COMPARED).axes().T


def _in_own_units(means: Matrix, scaling: Scaling, arranged: Matrix) -> Matrix:
    if isinstance(means, sparse.csr_array):
        values = scaling.invert(means.data, means.indices)
        parts = values, scaling.columns[means.indices], means.indptr
        return sparse.csr_array(parts, (means.shape[0], arranged.shape[1]))
    if isinstance(arranged, sparse.csr_array):
        sparse_means = sparse.coo_array(scaling.invert(means))
        places = sparse_means.row, scaling.columns[sparse_means.col]
        return sparse.csr_array((sparse_means.data, places), (len(means), arranged.shape[1]))
    # The columns that the scaling leaves out are constant, or nearly.
    whole = np.empty((len(means), arranged.shape[1]), arranged.dtype)
    others = np.setdiff1d(np.arange(arranged.shape[1]), scaling.columns)
    whole[:, others] = np.median(arranged[:, others], axis=0)
    whole[:, scaling.columns] = scaling.invert(means)
    return whole


def _identity(columns: np.ndarray) -> Scaling:
    zeros = np.zeros(len(columns))
    return Scaling(
        kind="uniform", columns=columns, knee=zeros, fill=zeros, scale=zeros + 1, is_sparse=False
    )


def _places(own: Schema, agreed: Schema) -> tuple[np.ndarray, np.ndarray]:
    """Where each agreed column is among the site's own, or -1, and what then takes its place."""
    places = [agreed.places(own.names, own.width)]
    places[0][places[0] >= own.width] = -1
    fill = [np.full(agreed.width, 0 if own.open_width else np.nan)]
    start, blocks = own.width, {}
    for name, values in own.categories.items():
        blocks[column_key(name)] = {category_key(v): start + n for n, v in enumerate(values)}
        start += len(values)
    for name, values in agreed.categories.items():
        block = blocks.get(column_key(name), {})
        places.append(np.array([block.get(category_key(value), -1) for value in values], int))
        fill.append(np.full(len(values), 0 if block else np.nan))
    return np.concatenate(places), np.concatenate(fill)
