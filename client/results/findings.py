"""What a finished study found, as its target holds it."""

from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np

from camdot.client.data.names import listed
from camdot.client.privacy.sealed import Form
from camdot.client.results.model import Model
from camdot.client.results.predictions import Predictions
from camdot.client.results.scores import Truth, accuracies, number_labels
from camdot.client.results.wording import (
    SCALINGS,
    Source,
    WordedChoice,
    word_choice,
    word_forms,
    word_sources,
    word_vote,
)
from camdot.common.protocol.messages import Study
from camdot.common.protocol.outcome import Estimate, Outcome

if TYPE_CHECKING:
    import pandas as pd

_RESULT_FORMAT = 1
_PACKAGES = ("camdot", "flwr", "numpy", "scikit-learn", "scipy", "torch")


@dataclass(frozen=True, repr=False)
class Findings:
    study: Study
    model: Model
    predictions: Predictions
    source_only: Predictions
    # The target's own labels, "" where it has none. They serve only to score the result.
    truth: np.ndarray | None
    outcome: Outcome
    # Site: why the target could not use it.
    refusals: dict[str, str]
    forms: dict[str, Form]
    # The sources whose experts vote.
    voters: tuple[str, ...]
    data_warnings: tuple[str, ...]
    predict_seconds: float

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(target={self.study.target!r}, rows={len(self.labels)}, "
            f"estimated_accuracy={self.estimated_accuracy:.3f})"
        )

    @property
    def labels(self) -> np.ndarray:
        """One a row, of the type that the sources gave them."""
        return self.predictions.labels

    @property
    def confidence(self) -> np.ndarray:
        return self.predictions.confidence

    @cached_property
    def estimate(self) -> Estimate:
        """The server's, moved to the model's mean confidence on the target's real rows."""
        server = self.outcome.estimate
        if self.model.panel is None or not self.outcome.any_source_fits:
            return server
        accuracy = float(self.confidence.mean())
        reach = max(server.accuracy - server.low, server.high - server.accuracy)
        return Estimate(
            accuracy=accuracy, low=max(0, accuracy - reach), high=min(1, accuracy + reach)
        )

    @property
    def estimated_accuracy(self) -> float:
        return self.estimate.accuracy

    @property
    def accuracy(self) -> float | None:
        return self.scores.get("accuracy")

    @property
    def source_only_accuracy(self) -> float | None:
        return self.scores.get("source_only_accuracy")

    @cached_property
    def answers(self) -> Truth | None:
        schema = self.model.space.encoding.columns
        return None if self.truth is None else number_labels(self.truth, schema)

    @cached_property
    def scores(self) -> dict[str, float]:
        """Accuracy and balanced accuracy over the target's labelled rows, if it has any."""
        if self.answers is None:
            return {}
        rows, numbers, _ = self.answers
        return {
            prefix + name: score
            for prefix, model in (("", self.predictions), ("source_only_", self.source_only))
            for name, score in accuracies(numbers, model.class_numbers[rows]).items()
        }

    @property
    def sources(self) -> list[Source]:
        """Best first, and last those that took no part."""
        absent = self.outcome.left_out.items()
        return word_sources(self.outcome.sources) + [
            Source(site, f"Left out: {self.refusals.get(site, fault)}.") for site, fault in absent
        ]

    @property
    def choices(self) -> list[WordedChoice]:
        kind = self.model.space.encoding.scaling.kind
        return [
            WordedChoice("scaling", kind, SCALINGS[kind]),
            *map(word_choice, self.outcome.choices),
            *([word_vote(self.model.panel.vote, self.voters)] if self.model.panel else []),
        ]

    @property
    def warnings(self) -> list[str]:
        warnings = [*self.data_warnings, *word_forms(self.forms, self.study.target)]
        if not self.outcome.any_source_fits:
            warnings.insert(0, "No source fits this target. Do not rely on these predictions.")
        for source in self.outcome.sources:
            if source.swapped:
                first, second = (self.model.classes[number] for number in source.swapped)
                warnings.append(
                    f"site {source.site!r} seems to have swapped classes {first!r} and {second!r}, "
                    "so its rows of those were left out. Ask it to check its codes"
                )
        if self.truth is not None and not self.scores:
            warnings.append("the target's labels match no class of the sources, so score nothing")
        elif self.answers and {*self.answers.numbers.tolist()} != {*range(len(self.model.classes))}:
            own = listed(self.answers.names[number] for number in np.unique(self.answers.numbers))
            warnings.append(
                f"the target's labels ({own}) are another set of classes than the sources' "
                f"({listed(self.model.classes)}). If they code the same things differently, map "
                "them onto one set with --classes"
            )
        return warnings

    def to_dict(self) -> dict[str, Any]:
        """The content of `result.json`."""
        outcome, estimate = self.outcome, self.estimate
        stages = {stage.name: stage.model_dump(exclude={"name"}) for stage in outcome.stages}
        stages["predict"] = {
            "seconds": self.predict_seconds,
            "bytes_to_sites": len(outcome.to_bytes()),
            "bytes_from_sites": 0,
        }
        return {
            "format": _RESULT_FORMAT,
            "target": self.study.target,
            "rows": len(self.predictions.ids),
            "classes": list(self.model.classes),
            "estimated_accuracy": estimate.accuracy,
            "estimated_accuracy_interval": [estimate.low, estimate.high],
            **self.scores,
            "any_source_fits": outcome.any_source_fits,
            "sources": [self._source_entry(source) for source in self.sources],
            "choices": [choice._asdict() for choice in self.choices],
            "warnings": self.warnings,
            "uploads": {site: form.model_dump() for site, form in self.forms.items()},
            "experts": list(self.voters),
            "uploaded_components": self.model.space.basis.shape[1],
            "settings": self.study.settings.model_dump(mode="json"),
            "seed": self.study.settings.seed,
            "device": outcome.device,
            "versions": {package: version(package) for package in _PACKAGES},
            "stages": stages,
            "bytes_from_each_site": outcome.traffic,
        }

    def to_frame(self) -> "pd.DataFrame":
        """The columns of `predictions.csv`."""
        return self.predictions.to_frame()

    def _source_entry(self, source: Source) -> dict[str, Any]:
        entry = source._asdict()
        if swapped := entry.pop("swapped"):
            entry["swapped_classes"] = [self.model.classes[number] for number in swapped]
        return entry
