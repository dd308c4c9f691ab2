"""Adapting to the target: choose a recipe, pseudo-label, and train the S-CNN."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from camdot.common.classifier import Classifier
from camdot.common.outcome import Choice, Estimate
from camdot.server.chooser import LARGE_GAIN, Chooser
from camdot.server.estimation import Classified, estimate_accuracy, temperature_for
from camdot.server.pseudo_labels import SelfTraining, neighbour_purity, neighbour_trust
from camdot.server.rows import Labelled, pool, sample
from camdot.server.scnn import train_scnn
from camdot.server.softmax import fit_softmax
from camdot.server.stand_ins import make_stand_ins
from camdot.server.teacher import Teacher

TRAINING_ROWS = 200_000
_KERNEL_ROWS = 2_400
_LEAST_OWN_VOTE = 0.1
_ADAPTED, _SOURCE_ONLY = "adapted", "source only"
DEBUG = {}


class Adapted(NamedTuple):
    classifier: Classifier
    choices: tuple[Choice, ...]
    estimate: Estimate
    # Each source, as the classifier sees it.
    aligned_sources: list[Labelled]
    # False when the target shows none of the sources' class structure.
    target_fits: bool


def adapt(
    sources: Sequence[Labelled],
    weights: Sequence[float],
    target: np.ndarray,
    n_classes: int,
    *,
    source_only: Classifier,
    penalty: float,
    seed: int,
    device: torch.device,
    convolutional: bool = True,
) -> Adapted:
    """`sources` come best first. `source_only`, fitted with `penalty`, is the fallback."""
    sources = sample(sources, TRAINING_ROWS, weights)
    stand_ins, are_other_sites = make_stand_ins(sources, weights, n_classes)
    chooser = Chooser(stand_ins, are_other_sites)
    recipe = chooser.choose(target, n_classes)

    teacher = Teacher(sources, weights, n_classes, recipe, _KERNEL_ROWS)
    taught = teacher.teach(target, recipe)
    logits = teacher.with_shares(taught, recipe.shares, chooser.temperature(recipe))
    held = chooser.logits(recipe)
    on_target = Classified(taught.aligned, logits)
    on_stand_ins = [
        Classified(s.taught(recipe).aligned, part) for s, part in zip(stand_ins, held, strict=True)
    ]

    def estimate_with(final: Sequence[np.ndarray]) -> Estimate:
        right = [
            part.argmax(axis=1) == s.held.classes for s, part in zip(stand_ins, final, strict=True)
        ]
        return estimate_accuracy(on_stand_ins, right, on_target, are_other_sites=are_other_sites)

    DEBUG.update(logits=logits, recipe=recipe, aligned=taught.aligned, teacher=teacher)
    trust = neighbour_trust(
        neighbour_purity(teacher.sources, n_classes), estimate_with(held).accuracy
    )
    self_trained = [SelfTraining(rows, trust).refine(part) for rows, part in on_stand_ins]
    how_far = f"with neighbours trusted {trust:.0%}"
    if (
        chooser.decide("self-training", {how_far: self_trained, "none": held}, {"none": LARGE_GAIN})
        == how_far
    ):
        held, logits = self_trained, SelfTraining(taught.aligned, trust).refine(logits)
    DEBUG.update(refined=logits, purity=trust, held=held)

    plain = [fit_softmax(pool(s.known), n_classes, penalty).logits(s.held.rows) for s in stand_ins]
    if (
        chooser.decide("model", {_ADAPTED: held, _SOURCE_ONLY: plain}, {_SOURCE_ONLY: LARGE_GAIN})
        == _ADAPTED
    ):
        training = pool(teacher.sources)
        trained = train_scnn(
            training,
            taught.aligned,
            logits,
            # The network learns from source rows that the kernel had no room for.
            own_vote=max(_LEAST_OWN_VOTE, 1 - (_KERNEL_ROWS / len(training.rows)) ** 0.5),
            convolutional=convolutional,
            seed=seed,
            device=device,
        )
        classifier, seen = Classifier(alignment=taught.alignment, weights=trained), teacher.sources
    else:
        classifier, seen, held = source_only, sources, plain

    estimate = estimate_with(held)
    target_fits = teacher.sites.has_class_structure(target[:, : recipe.components])
    if not target_fits:
        estimate = Estimate(accuracy=1 / n_classes, low=0, high=max(estimate.high, 1 / n_classes))
    temperature = temperature_for(classifier.logits(target), estimate.accuracy)
    classifier = Classifier(
        alignment=classifier.alignment, weights=classifier.weights, temperature=temperature
    )
    return Adapted(classifier, tuple(chooser.choices), estimate, seen, target_fits)
