"""What a study or a refinement found, as the target holds it."""

from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from camdot.client.data.dataset import Dataset
from camdot.client.data.names import listed
from camdot.client.results.correction import Origin
from camdot.client.results.model import Model
from camdot.client.results.predictions import Predictions
from camdot.client.results.scores import (
    ClassFigures,
    Truth,
    accuracies,
    number_labels,
    ranking_scores,
    wilson_interval,
)
from camdot.client.results.search import Found
from camdot.client.results.to_label import COMPARED_ROWS, RANDOM_EVERY, order_to_label
from camdot.client.results.verdict import Evidence, Performance, Verdict, judge
from camdot.common.protocol.outcome import Estimate

if TYPE_CHECKING:
    import pandas as pd

_RESULT_FORMAT = 1
_PACKAGES = ("camdot", "flwr", "numpy", "scikit-learn", "scipy", "torch")


@dataclass(frozen=True, repr=False)
class Findings:
    model: Model
    dataset: Dataset
    predictions: Predictions
    # What the result is set against, and the prefix of its scores.
    baseline: Predictions
    BASELINE: ClassVar[str]
    # The target's own labels, "" where it has none. They serve only to score the result.
    truth: np.ndarray | None
    estimate_if_judged: Estimate
    data_warnings: tuple[str, ...]

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(target={self.origin.target!r}, rows={len(self.labels)}, "
            f"verdict={self.verdict!r}, estimated_accuracy={self.estimated_accuracy:.3f})"
        )

    @property
    def origin(self) -> Origin:
        assert self.model.origin is not None
        return self.model.origin

    @property
    def labels(self) -> np.ndarray:
        """One a row, of the type that the sources gave them."""
        return self.predictions.labels

    @property
    def confidence(self) -> np.ndarray:
        return self.predictions.confidence

    @cached_property
    def estimate(self) -> Estimate:
        """Over all rows: one with no label is not right."""
        share = float(self.predictions.is_judged.mean())
        return Estimate(**{name: share * value for name, value in self.estimate_if_judged})

    @cached_property
    def estimated(self) -> Performance:
        own = self.predictions
        figures = ClassFigures.of(own.probabilities.sum(axis=0), own.class_numbers, own.confidence)
        return Performance(self.estimate, figures, self.model.classes)

    @cached_property
    def measured(self) -> Performance | None:
        if self.answers is None:
            return None
        rows, truth, names = self.answers
        given, accuracy = self.predictions.class_numbers[rows], self.scores["accuracy"]
        figures = ClassFigures.of(np.bincount(truth, minlength=len(names)), given, given == truth)
        low, high = wilson_interval(accuracy, len(rows))
        return Performance(
            Estimate(accuracy=accuracy, low=low, high=high), figures, names, len(rows)
        )

    @cached_property
    def found(self) -> Found | None:
        search, flags = self.model.search, self.predictions.flagged
        if search is None or flags is None:
            return None
        number, recall, precision = search.class_number, None, None
        if self.answers and (is_member := self.answers.numbers == number).any():
            checked = flags[self.answers.rows]
            recall = float(checked[is_member].mean())
            precision = float(is_member[checked].mean()) if checked.any() else None
        risks = self.predictions.probabilities[:, number]
        counts = int(flags.sum()), round(risks[flags].sum()), round(risks.sum())
        return Found(self.model.classes[number], search.recall, *counts, recall, precision)

    def evidence(self) -> Evidence:
        own, n_classes = self.predictions.class_numbers, len(self.model.classes)
        shares = self.origin.source_shares
        return Evidence(
            estimated=self.estimated,
            measured=self.measured,
            any_source_fits=self.origin.any_source_fits,
            source_shares=np.pad(shares, (0, n_classes - len(shares))),
            kept=np.ones(n_classes),
            n_rows=len(own),
            n_unlabelled=int((own < 0).sum()),
            n_columns=self.model.space.encoding.columns.n_columns,
            found=self.found,
        )

    @cached_property
    def judgement(self) -> Verdict:
        return judge(self.evidence())

    @cached_property
    def to_label(self) -> np.ndarray:
        """The rows that have no given label, in the order worth labelling."""
        own = self.predictions
        judged = np.flatnonzero(own.is_judged & ~own.is_given)
        sample = np.random.default_rng(0).permutation(judged)[:COMPARED_ROWS]
        sample = np.sort(np.append(sample, np.flatnonzero(own.is_given)[-COMPARED_ROWS:]))
        places = self.model.locate(self.dataset, sample)[0] if len(sample) else np.zeros((0, 1))
        return order_to_label(own.ids, own.confidence, own.is_given, sample, places)

    @property
    def verdict(self) -> str:
        """One of `use`, `check` and `do-not-use`."""
        return self.judgement.level

    @property
    def verdict_reasons(self) -> list[str]:
        return self.judgement.reasons

    @property
    def estimated_accuracy(self) -> float:
        return self.estimate.accuracy

    @property
    def accuracy(self) -> float | None:
        return self.scores.get("accuracy")

    @cached_property
    def answers(self) -> Truth | None:
        return None if self.truth is None else number_labels(self.truth, self.model.classes)

    @cached_property
    def scores(self) -> dict[str, float]:
        """Accuracies and ranking scores over the target's labelled rows, if it has any."""
        if self.answers is None:
            return {}
        rows, numbers, _ = self.answers
        return {
            prefix + name: score
            for prefix, model in (("", self.predictions), (f"{self.BASELINE}_", self.baseline))
            for name, score in (
                accuracies(numbers, model.class_numbers[rows])
                | ranking_scores(numbers, model.probabilities[rows])
            ).items()
        }

    @property
    def warnings(self) -> list[str]:
        warnings = list(self.data_warnings)
        if self.truth is not None and self.truth.any() and not self.scores:
            warnings.append(
                "the target's labels match no class of the sources, so nothing was measured. Map "
                "them onto the sources' classes with --classes"
            )
        elif self.answers and (strange := self.answers.names[len(self.model.classes) :]):
            warnings.append(
                f"the target's labels have classes that no source has: {listed(strange)}. Those "
                "rows count as wrong. If the sources call them otherwise, use --classes"
            )
        return warnings

    def to_dict(self) -> dict[str, Any]:
        """The content of `result.json`."""
        return {
            "format": _RESULT_FORMAT,
            "target": self.origin.target,
            "rows": len(self.predictions.ids),
            "classes": list(self.model.classes),
            "verdict": self.verdict,
            "verdict_reasons": self.verdict_reasons,
            "unlabelled_rows": int((~self.predictions.is_judged).sum()),
            "estimated_accuracy": self.estimate.accuracy,
            "estimated_accuracy_interval": [self.estimate.low, self.estimate.high],
            **self.scores,
            "commonest_class_share": (self.measured or self.estimated).classes.commonest_share,
            "by_class": self._by_class(),
            **({"find": self.found._asdict()} if self.found else {}),
            "any_source_fits": self.origin.any_source_fits,
            "warnings": self.warnings,
            "to_label_random_every": RANDOM_EVERY,
            "embedder": self.model.space.encoding.columns.embedder,
            "versions": {package: version(package) for package in _PACKAGES},
        }

    def to_frame(self) -> "pd.DataFrame":
        """The columns of `predictions.csv`."""
        return self.predictions.to_frame()

    def _by_class(self) -> dict[str, dict[str, float | None]]:
        entries: dict[str, dict[str, float | None]] = {}
        for performance in filter(None, (self.estimated, self.measured)):
            prefix = "" if performance.n_measured else "estimated_"
            for figure, values in performance.classes._asdict().items():
                for name, value in zip(performance.names, values.tolist(), strict=True):
                    entry = entries.setdefault(name, {})
                    entry[prefix + figure] = None if np.isnan(value) else value
        return entries
