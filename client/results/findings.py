"""What a finished study found, as its target holds it."""

from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np

from camdot.client.data.names import listed
from camdot.client.privacy.sealed import Notes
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
from camdot.client.results.verdict import Evidence, Performance, Verdict, judge
from camdot.client.results.wording import (
    SCALINGS,
    Source,
    WordedChoice,
    word_choice,
    word_forms,
    word_sources,
    word_vote,
)
from camdot.common.protocol.limits import MIN_GROUP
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
    notes: Notes
    # How many values the target's rows have, beside the sources' rows.
    filled: float
    estimate_if_judged: Estimate
    # The sources whose experts vote.
    voters: tuple[str, ...]
    data_warnings: tuple[str, ...]
    predict_seconds: float

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(target={self.study.target!r}, rows={len(self.labels)}, "
            f"verdict={self.verdict!r}, estimated_accuracy={self.estimated_accuracy:.3f})"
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

    @cached_property
    def judgement(self) -> Verdict:
        own, plain = self.predictions.class_numbers, self.source_only.class_numbers
        counts = np.bincount(plain + 1, minlength=len(self.model.classes) + 1)[1:]
        kept = ClassFigures.of(counts, own, own == plain).recall
        evidence = Evidence(
            estimated=self.estimated,
            measured=self.measured,
            any_source_fits=self.outcome.any_source_fits,
            source_shares=self.outcome.class_shares,
            kept=np.where(counts > max(MIN_GROUP, len(own) / len(counts) / 5), kept, 1),
            n_rows=len(own),
            n_unlabelled=int((own < 0).sum()),
            filled=self.filled,
            n_columns=len(self.model.space.encoding.columns.firsts),
            lost=self.notes.lost,
            mismatched=self.notes.mismatched,
            found=self.found,
        )
        return judge(evidence)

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

    @property
    def source_only_accuracy(self) -> float | None:
        return self.scores.get("source_only_accuracy")

    @cached_property
    def answers(self) -> Truth | None:
        schema = self.model.space.encoding.columns
        return None if self.truth is None else number_labels(self.truth, schema)

    @cached_property
    def scores(self) -> dict[str, float]:
        """Accuracies and ranking scores over the target's labelled rows, if it has any."""
        if self.answers is None:
            return {}
        rows, numbers, _ = self.answers
        return {
            prefix + name: score
            for prefix, model in (("", self.predictions), ("source_only_", self.source_only))
            for name, score in (
                accuracies(numbers, model.class_numbers[rows])
                | ranking_scores(numbers, model.probabilities[rows])
            ).items()
        }

    @property
    def sources(self) -> list[Source]:
        """Best first, and last those that took no part."""
        absent = self.outcome.left_out.items()
        return word_sources(self.outcome.sources) + [
            Source(site, f"Left out: {self.notes.refused.get(site, fault)}.")
            for site, fault in absent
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
        warnings = [*self.data_warnings, *word_forms(self.notes.forms, self.study.target)]
        for source in self.outcome.sources:
            if source.swapped:
                first, second = (self.model.classes[number] for number in source.swapped)
                warnings.append(
                    f"site {source.site!r} seems to have swapped classes {first!r} and {second!r}, "
                    "so its rows of those were left out. Ask it to check its codes"
                )
        if self.truth is not None and not self.scores:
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
            "verdict": self.verdict,
            "verdict_reasons": self.verdict_reasons,
            "unlabelled_rows": int((~self.predictions.is_judged).sum()),
            "estimated_accuracy": estimate.accuracy,
            "estimated_accuracy_interval": [estimate.low, estimate.high],
            **self.scores,
            "commonest_class_share": (self.measured or self.estimated).classes.commonest_share,
            "by_class": self._by_class(),
            **({"find": self.found._asdict()} if self.found else {}),
            "any_source_fits": outcome.any_source_fits,
            "sources": [self._source_entry(source) for source in self.sources],
            "choices": [choice._asdict() for choice in self.choices],
            "warnings": self.warnings,
            "uploads": {site: form.model_dump() for site, form in self.notes.forms.items()},
            "experts": list(self.voters),
            "embedder": self.model.space.encoding.columns.embedder,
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

    def _by_class(self) -> dict[str, dict[str, float | None]]:
        entries: dict[str, dict[str, float | None]] = {}
        for performance in filter(None, (self.estimated, self.measured)):
            prefix = "" if performance.n_measured else "estimated_"
            for figure, values in performance.classes._asdict().items():
                for name, value in zip(performance.names, values.tolist(), strict=True):
                    entry = entries.setdefault(name, {})
                    entry[prefix + figure] = None if np.isnan(value) else value
        return entries

    def _source_entry(self, source: Source) -> dict[str, Any]:
        entry = source._asdict()
        if swapped := entry.pop("swapped"):
            entry["swapped_classes"] = [self.model.classes[number] for number in swapped]
        return entry
