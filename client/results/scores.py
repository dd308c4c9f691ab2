"""Predictions against the target's own labels, which serve for nothing else."""

from typing import NamedTuple

import numpy as np

from camdot.client.features.schema import Schema


class Truth(NamedTuple):
    """The labelled rows, and their classes as places in `names`, which starts with the model's."""

    rows: np.ndarray
    numbers: np.ndarray
    names: tuple[str, ...]


def number_labels(labels: np.ndarray, schema: Schema) -> Truth | None:
    """None if no label is a class of the sources."""
    rows = np.flatnonzero(labels != "")
    numbers = schema.class_numbers(labels[rows])
    if not (numbers >= 0).any():
        return None
    # Each class that the sources lack is a class of its own, with a recall of zero.
    others, places = np.unique(labels[rows[numbers < 0]], return_inverse=True)
    numbers[numbers < 0] = len(schema.classes) + places
    return Truth(rows, numbers, (*schema.classes, *others))


def recalls(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """For each class in `truth`, in sorted order."""
    classes = np.unique(truth, return_inverse=True)[1]
    return np.bincount(classes, predicted == truth) / np.bincount(classes)


def accuracies(truth: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    balanced = float(recalls(truth, predicted).mean())
    return {"accuracy": float(np.mean(predicted == truth)), "balanced_accuracy": balanced}
