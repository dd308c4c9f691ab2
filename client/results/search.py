"""Flagging the rows to look at, for a class that is too rare to be any row's likeliest."""

from typing import NamedTuple, Self

import numpy as np

from camdot.client.data.names import listed
from camdot.client.features.schema import class_numbers
from camdot.common.errors import SettingsError
from camdot.common.protocol.records import Record
from camdot.common.settings import Wanted

# At another site a model ranks a little worse than it expects. This share of a class is anywhere.
_UNFORESEEN = 0.1


class Search(Record):
    class_number: int
    recall: float
    threshold: float

    @classmethod
    def of(cls, wanted: Wanted, classes: tuple[str, ...], probabilities: np.ndarray) -> Self:
        """The threshold above which the class's probabilities add up to the share wanted."""
        number = wanted_class(wanted, classes)
        risks = np.sort(probabilities[:, number])[::-1]
        expected = risks + _UNFORESEEN * (risks.mean() - risks)
        last = np.searchsorted(np.cumsum(expected), wanted.recall * expected.sum())
        threshold = float(risks[min(last, len(risks) - 1)])
        return cls(class_number=number, recall=wanted.recall, threshold=threshold)

    def flags(self, probabilities: np.ndarray, is_judged: np.ndarray) -> np.ndarray:
        """A row that cannot be judged cannot be ruled out."""
        return (probabilities[:, self.class_number] >= self.threshold) | ~is_judged


class Found(NamedTuple):
    name: str
    recall: float
    flagged: int
    # Of the flagged rows, and of all rows: how many should be of the class.
    expected_true: int
    expected_in_all: int
    # Among the rows that have a label of the target's own, if any do.
    measured_recall: float | None
    measured_precision: float | None


def wanted_class(wanted: Wanted, classes: tuple[str, ...]) -> int:
    (number,) = class_numbers(np.array([wanted.find], object), classes)
    if number < 0:
        raise SettingsError(
            f"--find {wanted.find!r} is not a class; the classes are {listed(classes)}"
        )
    return int(number)
