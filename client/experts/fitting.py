"""A source's two experts: ridge logistic regression, and boosted trees."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator
from scipy.special import log_softmax

from camdot.client.data.dataset import Dataset, Matrix, dense
from camdot.client.experts.trees import Trees, fit_trees
from camdot.client.features.encoding import Encoding
from camdot.common.errors import FormatError
from camdot.common.models.rows import Labelled, class_shares, hold_out
from camdot.common.models.softmax import fit_softmax
from camdot.common.protocol.limits import MIN_GROUP
from camdot.common.protocol.records import Array, Record

# scikit-learn's 1 / C, for columns of unit variance.
RIDGE = 10.0
_TEST_ROWS = 10_000
# The votes for the trees that the source scores its two experts at, and the factors on the logits.
TREE_VOTES, SHARPNESS = np.linspace(0, 1, 5), np.array([1, 1.5, 2.25, 3.5])


class Experts(Record):
    """Logits are changes from the logarithms of the source's class shares."""

    # Its classes' numbers, and their rows.
    classes: Array
    counts: Array
    # (classes, columns) and (classes,), for columns less `mean`.
    coefficients: Array
    intercepts: Array
    mean: Array
    # The diagonal of the Hessian is about `curvature[:, None] * variances`. The exact one would
    # rest on the few rows near the boundary.
    curvature: Array
    variances: Array
    trees: Trees
    # The summed log loss on held-out rows, for each of TREE_VOTES by each of SHARPNESS.
    losses: Array
    n_tested: int = Field(ge=1)

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        count, width = self.classes.size, self.mean.size
        by_class = self.classes, self.counts, self.intercepts, self.curvature
        if not (
            {array.shape for array in by_class} == {(count,)}
            and self.mean.shape == self.variances.shape == (width,)
            and self.coefficients.shape == (count, width)
            and self.losses.shape == (len(TREE_VOTES), len(SHARPNESS))
            and self.classes.dtype == np.uint16
            and len(np.unique(self.classes)) == count > 1
            and min(self.counts.min() - 1, self.curvature.min(), self.variances.min()) >= 0
            and (self.trees.columns < width).all()
            and (self.trees.classes < count).all()
        ):
            raise ValueError("the arrays do not describe one pair of experts")
        return self

    def check_against(self, encoding: Encoding) -> None:
        width = expert_inputs(encoding, np.zeros((1, encoding.columns.n_arranged))).shape[1]
        if len(self.mean) != width or self.classes.max() >= len(encoding.columns.classes):
            raise FormatError("they do not have the agreed columns and classes")


def expert_inputs(
    encoding: Encoding, arranged: Matrix, encoded: Matrix | None = None
) -> np.ndarray:
    """The encoded columns at about unit variance, then a 0-or-1 column for each one's gaps."""
    arranged = dense(arranged)
    encoded = dense(encoding.scaling.apply(arranged) if encoded is None else encoded)
    gaps = np.isnan(arranged[:, watched_columns(encoding)])
    return np.hstack([encoded * input_gain(encoding), gaps], dtype=np.float32)


def input_gain(encoding: Encoding) -> np.float32:
    return np.float32(
        1 if encoding.scaling.kind == "mixed" else len(encoding.scaling.columns) ** 0.5
    )


def watched_columns(encoding: Encoding) -> np.ndarray:
    """The arranged columns whose gaps are inputs."""
    firsts = encoding.columns.firsts
    return firsts[np.isin(firsts, encoding.scaling.columns) | (firsts >= encoding.columns.width)]


def fit_experts(dataset: Dataset, encoding: Encoding) -> Experts:
    """For a source with two classes or more."""
    inputs = expert_inputs(encoding, encoding.columns.arrange(dataset, slice(None)))
    numbers = encoding.columns.class_numbers(np.asarray(dataset.labels))
    names, classes, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    # The coefficient of a column in which few rows differ would tell their labels.
    # If so few do, the commonest value is the median of any 2 * MIN_GROUP + 1 rows.
    usual = np.median(inputs[: 2 * MIN_GROUP + 1], axis=0)
    used = np.flatnonzero(np.count_nonzero(inputs != usual, axis=0) >= MIN_GROUP)
    mean, source = inputs.mean(axis=0, dtype=np.float64), Labelled(inputs[:, used], classes)
    found, intercepts = _fit_linear(source, mean[used])
    coefficients, variances = np.zeros((len(names), len(mean))), np.zeros(len(mean))
    coefficients[:, used], variances[used] = found, source.rows.var(axis=0)
    shares = np.exp(
        log_softmax(
            source.rows @ np.float32(found.T) + (intercepts - found @ mean[used] + np.log(counts)),
            axis=1,
        )
    )
    trees = fit_trees(source, len(names))
    tested = source.take(np.random.default_rng(0).permutation(len(classes))[:_TEST_ROWS])
    halves = hold_out(tested, 1 / 2)
    return Experts(
        classes=names.astype(np.uint16),
        counts=counts,
        coefficients=coefficients,
        intercepts=intercepts,
        mean=mean,
        curvature=(shares * (1 - shares)).sum(axis=0),
        variances=variances,
        trees=trees.model_copy(update={"columns": used[trees.columns].astype(np.uint32)}),
        losses=_losses(*halves, len(names)),
        n_tested=len(halves[1].rows),
    )


def _fit_linear(source: Labelled, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    counts = np.bincount(source.classes)
    if not source.rows.shape[1]:
        return np.zeros((len(counts), 0)), np.zeros(len(counts))
    # Two classes share one logit, so each has half of its coefficients.
    ridge, centred = RIDGE * (1 + (len(counts) == 2)), source.rows - mean.astype(np.float32)
    coefficients, intercepts = fit_softmax(
        Labelled(centred, source.classes), len(counts), ridge, most_steps=100, tolerance=1e-6
    )
    intercepts = intercepts - np.log(counts)
    return coefficients, intercepts - intercepts.mean()


def _losses(known: Labelled, held: Labelled, n_classes: int) -> np.ndarray:
    present = np.unique(known.classes)
    known = Labelled(known.rows, np.searchsorted(present, known.classes))
    held = held.take(np.isin(held.classes, present))
    if len(present) < 2:
        return np.zeros((len(TREE_VOTES), len(SHARPNESS)))
    mean = known.rows.mean(axis=0, dtype=np.float64)
    coefficients, intercepts = _fit_linear(known, mean)
    linear = (held.rows - mean) @ coefficients.T + intercepts
    trees = fit_trees(known, len(present)).logits(held.rows, len(present))
    prior, truth = (
        np.log(class_shares(known.classes, len(present))),
        np.searchsorted(present, held.classes),
    )

    def loss(logits: np.ndarray) -> float:
        return -log_softmax(logits + prior, axis=1)[np.arange(len(truth)), truth].sum()

    return np.array(
        [[loss(s * (linear + v * (trees - linear))) for s in SHARPNESS] for v in TREE_VOTES]
    )
