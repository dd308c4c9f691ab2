"""Boosted trees, as plain arrays."""

from typing import Any, Self

import numpy as np
from pydantic import model_validator

from camdot.common.models.rows import Labelled
from camdot.common.protocol.records import Array, Record
from camdot.common.sparing import sparing

# Larger trees, or more of them, show who was among their rows.
_ROUNDS, _SPLITS, LEAST_LEAF_ROWS = 60, 3, 50
_OPTIONS = {
    "num_leaves": _SPLITS + 1,
    "min_data_in_leaf": LEAST_LEAF_ROWS,
    # Each leaf then has about a dozen rows of a rare class, and cannot close in on one or two.
    "min_sum_hessian_in_leaf": 12,
    "lambda_l2": 10,
    "learning_rate": 0.15,
    "feature_fraction": 0.5,
    "num_threads": 1,
    "force_col_wise": True,
    "deterministic": True,
    "verbose": -1,
}
_BINNING = {"feature_pre_filter": False, "bin_construct_sample_cnt": 5_000}
# Splits lie on this grid of the agreed scale, and so never at a row's own value.
_STEPS_PER_UNIT, _MOST_STEPS = 16, 126
# There is a tree for each class in each round.
_MOST_CLASSES = 20
_BLOCK_VALUES = 200_000


class Trees(Record):
    # (trees, splits): each split asks whether a column exceeds a threshold.
    columns: Array
    thresholds: Array
    # (trees, 2 ** splits): the value for each combination of answers, the first as lowest bit.
    values: Array
    # The class whose logit each tree adds to.
    classes: Array

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        count = self.classes.size
        shapes = [
            array.shape for array in (self.columns, self.thresholds, self.values, self.classes)
        ]
        if shapes != [(count, _SPLITS), (count, _SPLITS), (count, 2**_SPLITS), (count,)]:
            raise ValueError("the arrays do not describe the same trees")
        if self.columns.dtype != np.uint32 or self.classes.dtype != np.uint16:
            raise ValueError("columns and classes are counted from 0")
        return self

    @classmethod
    def none(cls) -> "Trees":
        return fit_trees(Labelled(np.zeros((0, 1)), np.zeros(0, int)), 2)

    def logits(self, rows: np.ndarray, n_classes: int) -> np.ndarray:
        logits, by_column = np.zeros((n_classes, len(rows))), np.ascontiguousarray(rows.T)
        step = max(1, _BLOCK_VALUES // max(len(rows), 1))
        for number in np.unique(self.classes):
            own = np.flatnonzero(self.classes == number)
            for trees in np.split(own, range(step, len(own), step)):
                answers = np.zeros((len(trees), len(rows)), np.uint8)
                for bit in range(_SPLITS):
                    exceeds = (
                        by_column[self.columns[trees, bit]] > self.thresholds[trees, bit, None]
                    )
                    answers += exceeds.view(np.uint8) * np.uint8(2**bit)
                for values, places in zip(self.values[trees].astype(float), answers, strict=True):
                    logits[number] += values.take(places, mode="clip")
        return logits.T


def fit_trees(source: Labelled, n_classes: int) -> Trees:
    """The logits are changes from the logarithms of the class shares. Every class needs a row."""
    trees: list[dict[str, Any]] = []
    steps = np.rint(source.rows * _STEPS_PER_UNIT).clip(-_MOST_STEPS, _MOST_STEPS)
    if (
        len(steps) >= 2 * LEAST_LEAF_ROWS
        and n_classes <= _MOST_CLASSES
        and np.ptp(steps, axis=0).any()
    ):
        trees = _boost(steps, source.classes, n_classes)
    columns, thresholds = np.zeros((2, len(trees), _SPLITS))
    values = np.zeros((len(trees), 2**_SPLITS), np.float32)
    for number, tree in enumerate(trees):
        for answers in range(2**_SPLITS):
            node = tree
            while _is_split(node):
                split = node["split_index"]
                columns[number, split] = node["split_feature"]
                thresholds[number, split] = (np.floor(node["threshold"]) + 0.5) / _STEPS_PER_UNIT
                node = node["right_child" if answers >> split & 1 else "left_child"]
            values[number, answers] = node.get("leaf_value", node.get("internal_value"))
    classes = np.ones(len(trees)) if n_classes == 2 else np.arange(len(trees)) % n_classes
    return Trees(
        columns=columns.astype(np.uint32),
        thresholds=thresholds.astype(np.float32),
        values=values,
        classes=classes.astype(np.uint16),
    )


def predict_by_trees(known: Labelled, rows: np.ndarray, n_classes: int) -> np.ndarray:
    return fit_trees(known, n_classes).logits(rows, n_classes)


def _is_split(node: dict[str, Any]) -> bool:
    """LightGBM only estimates a leaf's rows as it grows a tree, so one can turn out too small."""
    children = [node[side] for side in ("left_child", "right_child") if side in node]
    sizes = [child.get("leaf_count", child.get("internal_count")) for child in children]
    return min(sizes, default=0) >= LEAST_LEAF_ROWS


def _boost(rows: np.ndarray, classes: np.ndarray, n_classes: int) -> list[dict[str, Any]]:
    # Imported here because a model's trees are applied without it.
    with sparing("sklearn", "pandas"):
        import lightgbm

    logs = np.log(np.bincount(classes, minlength=n_classes) + 0.5)
    options, start = {"objective": "binary"}, np.full(len(rows), logs[1] - logs[0])
    if n_classes > 2:
        options, start = (
            {"objective": "multiclass", "num_class": str(n_classes)},
            np.tile(logs, (len(rows), 1)),
        )
    data = lightgbm.Dataset(rows, classes, init_score=start, params=_BINNING)
    booster = lightgbm.train(_OPTIONS | options, data, _ROUNDS)
    return [tree["tree_structure"] for tree in booster.dump_model()["tree_info"]]
