"""A finished study, as its target holds it, and the files that it writes."""

import json
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from camdot.client.model import Model
from camdot.client.predictions import Predictions
from camdot.client.report import render_report
from camdot.client.scaling import REASONS
from camdot.client.spelling import listed
from camdot.common.files import atomic_writer
from camdot.common.messages import Study
from camdot.common.outcome import Choice, Outcome, SourceVerdict

_RESULT_FORMAT = 1
_PACKAGES = ("camdot", "flwr", "numpy", "scikit-learn", "scipy", "torch")


class Answers(NamedTuple):
    """The labelled rows, and their classes as places in `names`, which starts with the model's."""

    rows: np.ndarray
    numbers: np.ndarray
    names: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class StudyResult:
    study: Study
    model: Model
    predictions: Predictions
    source_only: Predictions
    # The target's own labels, "" where it has none. They serve only to score the result.
    truth: np.ndarray | None
    outcome: Outcome
    # Site: why the target could not use it.
    refusals: dict[str, str]
    data_warnings: tuple[str, ...]
    predict_seconds: float

    def __repr__(self) -> str:
        return (
            f"StudyResult(target={self.study.target!r}, rows={len(self.labels)}, "
            f"estimated_accuracy={self.estimated_accuracy:.3f})"
        )

    @property
    def labels(self) -> np.ndarray:
        return self.predictions.labels

    @property
    def confidence(self) -> np.ndarray:
        return self.predictions.confidence

    @property
    def estimated_accuracy(self) -> float:
        return self.outcome.estimate.accuracy

    @property
    def accuracy(self) -> float | None:
        return self.scores.get("accuracy")

    @property
    def source_only_accuracy(self) -> float | None:
        return self.scores.get("source_only_accuracy")

    @cached_property
    def answers(self) -> Answers | None:
        """The target's own labels, unless none of them is a class of the sources."""
        if self.truth is None:
            return None
        rows, known = np.flatnonzero(self.truth != ""), self.model.classes
        numbers = self.model.space.encoding.columns.class_numbers(self.truth[rows])
        if not (numbers >= 0).any():
            return None
        # Each class that the sources lack is a class of its own, with a recall of zero.
        others, places = np.unique(self.truth[rows[numbers < 0]], return_inverse=True)
        numbers[numbers < 0] = len(known) + places
        return Answers(rows, numbers, (*known, *others))

    @cached_property
    def scores(self) -> dict[str, float]:
        """Accuracy and balanced accuracy over the target's labelled rows, if it has any."""
        if self.answers is None:
            return {}
        labelled, numbers, _ = self.answers
        groups = np.unique(numbers, return_inverse=True)[1]
        scores = {}
        for prefix, predictions in (("", self.predictions), ("source_only_", self.source_only)):
            right = predictions.class_numbers[labelled] == numbers
            scores[f"{prefix}accuracy"] = float(right.mean())
            recalls = np.bincount(groups, right) / np.bincount(groups)
            scores[f"{prefix}balanced_accuracy"] = float(recalls.mean())
        return scores

    @property
    def sources(self) -> list[SourceVerdict]:
        """Best first, and last those that took no part."""
        absent = [
            SourceVerdict(
                site=site,
                mutual_information=0,
                selected=False,
                reason=f"Left out: {self.refusals.get(site, fault)}.",
            )
            for site, fault in self.outcome.left_out.items()
        ]
        return [*self.outcome.sources, *absent]

    @property
    def choices(self) -> list[Choice]:
        kind = self.model.space.encoding.scaling.kind
        return [Choice(name="scaling", value=kind, reason=REASONS[kind]), *self.outcome.choices]

    @property
    def warnings(self) -> list[str]:
        warnings = list(self.data_warnings)
        if not self.outcome.any_source_fits:
            warnings.insert(0, "No source fits this target. Do not rely on these predictions.")
        for source in self.outcome.sources:
            if source.swapped:
                first, second = (self.model.classes[number] for number in source.swapped)
                warnings.append(
                    f"site {source.site!r} seems to have swapped classes {first!r} and {second!r}. "
                    "If it disagrees with only one other source, that one may be at fault, and "
                    "the predictions swapped: check both"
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
        outcome, estimate = self.outcome, self.outcome.estimate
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
            "choices": [choice.model_dump() for choice in self.choices],
            "warnings": self.warnings,
            "uploaded_components": self.model.space.basis.shape[1],
            "settings": self.study.settings.model_dump(mode="json"),
            "seed": self.study.settings.seed,
            "device": outcome.device,
            "versions": {package: version(package) for package in _PACKAGES},
            "stages": stages,
            "bytes_from_each_site": outcome.traffic,
        }

    def save(self, out: Path | str) -> None:
        """Write the study's files. None replaces an earlier one until all have been written."""
        text = json.dumps(self.to_dict(), indent=2, ensure_ascii=False) + "\n"
        contents = {"result.json": text.encode(), "model.camdot": self.model.file_content()}
        contents["report.html"] = render_report(self).encode(errors="replace")
        with ExitStack() as stack:
            for name, content in contents.items():
                file = stack.enter_context(atomic_writer(Path(out, name)))
                file.write(content)
                file.flush()
            self.predictions.write_csv(
                stack.enter_context(atomic_writer(Path(out, "predictions.csv")))
            )

    def _source_entry(self, source: SourceVerdict) -> dict[str, Any]:
        entry = source.model_dump(exclude={"swapped"})
        if source.swapped:
            entry["swapped_classes"] = [self.model.classes[number] for number in source.swapped]
        return entry
