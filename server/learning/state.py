"""What the learner is given, and what its steps hand on to each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from camdot.common.models.alignment import Alignment
from camdot.common.models.classifier import Classifier
from camdot.common.models.rows import Labelled, class_shares
from camdot.common.protocol.outcome import Choice, Estimate, Reason, Topic
from camdot.server.learning.estimation import Classified
from camdot.server.learning.experts import EXPERTS
from camdot.server.learning.experts.base import Expert, Geometry
from camdot.server.learning.margins import Margin
from camdot.server.learning.recipe import Recipe
from camdot.server.learning.stand_ins import StandIns


@dataclass
class Learning:
    # Best first. All rows are shuffled.
    sources: Sequence[Labelled]
    weights: Sequence[float]
    target: np.ndarray
    n_classes: int
    # How often neighbours share a class, among the sources' real rows.
    purity: float
    is_table: bool
    seed: int
    device: torch.device
    experts: Sequence[Expert] = EXPERTS

    # The steps set the rest, in this order.
    # `sources` become the first rows of these.
    all_sources: Sequence[Labelled] = field(init=False)
    whitening: np.ndarray | None = field(init=False, default=None)
    source_only: Classifier = field(init=False)
    choices: list[Choice] = field(init=False, default_factory=list)
    geometry: Geometry = field(init=False)
    recipe: Recipe = field(init=False)
    stand_ins: StandIns = field(init=False)
    # Whether the target lies much further off the sources' centre than any stand-in.
    is_shifted: bool = field(init=False)
    # Whether that shift is plainly in its measurements, and not in its cases.
    has_offset: bool = field(init=False)
    # The sources, the target and the stand-ins, as the classifier sees them.
    aligned_sources: Sequence[Labelled] = field(init=False)
    source_alignments: Sequence[Alignment] = field(init=False)
    alignment: Alignment = field(init=False)
    own: Classified = field(init=False)
    held: list[Classified] = field(init=False)
    classifier: Classifier = field(init=False)
    estimate: Estimate = field(init=False)
    # False when the target shows none of the sources' class structure.
    target_fits: bool = field(init=False)

    @property
    def class_shares(self) -> np.ndarray:
        return class_shares(
            np.concatenate([source.classes for source in self.sources]), self.n_classes
        )

    @property
    def stand_in_accuracy(self) -> float:
        pairs = zip(self.held, self.stand_ins.classes, strict=True)
        return float(
            np.mean([(site.final.argmax(axis=1) == truth).mean() for site, truth in pairs])
        )

    def choose(
        self,
        topic: Topic,
        logits: Mapping[str, Sequence[np.ndarray]],
        margins: Mapping[str, Margin],
    ) -> str:
        """Compare options by their logits for the stand-ins, and record the choice."""
        chosen, scores = self.stand_ins.compare(logits, margins)
        reason: Reason = "held_out_sources" if self.stand_ins.are_other_sites else "held_out_rows"
        self.choices.append(Choice(topic=topic, value=chosen, reason=reason, scores=scores))
        return chosen
