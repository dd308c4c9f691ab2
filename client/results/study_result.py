"""What a study adds to its findings: its sources, its choices and its traffic."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from camdot.client.privacy.sealed import Notes
from camdot.client.results.predictions import Predictions
from camdot.client.results.saving import Saveable
from camdot.client.results.scores import ClassFigures
from camdot.client.results.verdict import Evidence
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
from camdot.common.protocol.outcome import Outcome


@dataclass(frozen=True, repr=False)
class StudyResult(Saveable):
    study: Study
    outcome: Outcome
    notes: Notes
    # How many values the target's rows have, beside the sources' rows.
    filled: float
    # The sources whose experts vote.
    voters: tuple[str, ...]
    predict_seconds: float

    BASELINE = "source_only"

    @property
    def source_only(self) -> Predictions:
        return self.baseline

    @property
    def source_only_accuracy(self) -> float | None:
        return self.scores.get("source_only_accuracy")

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
        warnings = [*super().warnings, *word_forms(self.notes.forms, self.study.target)]
        for source in self.outcome.sources:
            if source.swapped:
                first, second = (self.model.classes[number] for number in source.swapped)
                warnings.append(
                    f"site {source.site!r} seems to have swapped classes {first!r} and {second!r}, "
                    "so its rows of those were left out. Ask it to check its codes"
                )
        return warnings

    def evidence(self) -> Evidence:
        own, plain = self.predictions.class_numbers, self.source_only.class_numbers
        counts = np.bincount(plain + 1, minlength=len(self.model.classes) + 1)[1:]
        kept = ClassFigures.of(counts, own, own == plain).recall
        return replace(
            super().evidence(),
            kept=np.where(counts > max(MIN_GROUP, len(own) / len(counts) / 5), kept, 1),
            filled=self.filled,
            private=self.outcome.private_share,
            unnamed=self.outcome.unnamed_share,
            lost=self.notes.lost,
            mismatched=self.notes.mismatched,
        )

    def to_dict(self) -> dict[str, Any]:
        outcome = self.outcome
        stages = {stage.name: stage.model_dump(exclude={"name"}) for stage in outcome.stages}
        stages["predict"] = {
            "seconds": self.predict_seconds,
            "bytes_to_sites": len(outcome.to_bytes()),
            "bytes_from_sites": 0,
        }
        return super().to_dict() | {
            "sources": [self._source_entry(source) for source in self.sources],
            "choices": [choice._asdict() for choice in self.choices],
            "uploads": {
                site: form.model_dump(exclude_none=True) for site, form in self.notes.forms.items()
            },
            "experts": list(self.voters),
            "uploaded_components": self.model.space.basis.shape[1],
            "settings": self.study.settings.model_dump(mode="json"),
            "seed": self.study.settings.seed,
            "device": outcome.device,
            "stages": stages,
            "bytes_from_each_site": outcome.traffic,
        }

    def _source_entry(self, source: Source) -> dict[str, Any]:
        entry = source._asdict()
        if swapped := entry.pop("swapped"):
            entry["swapped_classes"] = [self.model.classes[number] for number in swapped]
        return entry
