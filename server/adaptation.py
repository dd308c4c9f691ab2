"""Adapting to the target: choose a recipe, pseudo-label, and train the S-CNN."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from camdot.common.classifier import Classifier
from camdot.common.outcome import Choice, Estimate
from camdot.server.chooser import HUGE_GAIN, LARGE_GAIN, Chooser
from camdot.server.estimation import Classified, estimate_accuracy, temperature_for
from camdot.server.pseudo_labels import neighbour_trust, self_train
from camdot.server.recipe import Recipe
from camdot.server.rows import Labelled, pool, sample
from camdot.server.scnn import train_scnn
from camdot.server.sites_model import SitesModel
from camdot.server.softmax import SourceOnly, fit_softmax
from camdot.server.teacher import Teacher

TRAINING_ROWS = 200_000
_KERNEL_ROWS = 2_400
_FIT_SITES = 10
_LEAST_OWN_VOTE = 0.05


class Adapted(NamedTuple):
    classifier: Classifier
    choices: tuple[Choice, ...]
    estimate: Estimate
    # Each source, as the classifier sees it.
    aligned_sources: Sequence[Labelled]
    # False when the target shows none of the sources' class structure.
    target_fits: bool


def adapt(
    sources: Sequence[Labelled],
    weights: Sequence[float],
    target: np.ndarray,
    n_classes: int,
    *,
    source_only: SourceOnly,
    seed: int,
    device: torch.device,
    convolutional: bool = True,
) -> Adapted:
    """`sources` come best first. All rows are shuffled. `source_only` is the fallback."""
    sources = sample(sources, TRAINING_ROWS, weights)
    chooser = Chooser(sources, target, n_classes)
    recipe, stand_ins = chooser.recipe, chooser.stand_ins

    teacher = Teacher(sources, weights, n_classes, recipe, _KERNEL_ROWS)
    taught = teacher.teach(target, recipe)
    logits = teacher.with_shares(taught, recipe.shares, chooser.temperature(recipe))
    estimate_for = partial(
        estimate_accuracy,
        classes=[s.held.classes for s in stand_ins],
        are_other_sites=chooser.are_other_sites,
    )
    own = Classified(taught.aligned, logits, logits)
    held = [
        Classified(s.taught(recipe).aligned, part, part)
        for s, part in zip(stand_ins, chooser.logits(recipe), strict=True)
    ]

    is_unlike = chooser.is_near or chooser.is_remote or chooser.is_shifted
    hurdle = HUGE_GAIN if is_unlike else LARGE_GAIN
    trust = neighbour_trust(chooser.purity, estimate_for(held, target=own).accuracy)
    self_trained = [_self_train(site, trust, recipe) for site in held]
    options = {f"with neighbours trusted {trust:.0%}": _finals(self_trained), "none": _finals(held)}
    if chooser.decide("self-training", options, {"none": hurdle}) != "none":
        held, own = self_trained, _self_train(own, trust, recipe)

    plain = [
        fit_softmax(pool(s.known), n_classes, source_only.penalty).logits(s.held.rows)
        for s in stand_ins
    ]
    options = {"adapted": _finals(held), "source only": plain}
    if chooser.decide("model", options, {"source only": hurdle}) == "adapted":
        training = pool(teacher.sources)
        # The network also learns from source rows for which the kernel had no room.
        own_vote = max(_LEAST_OWN_VOTE, 1 - (_KERNEL_ROWS / len(training.rows)) ** 0.5)
        trained = train_scnn(
            training,
            own.rows,
            own.final,
            own_vote=own_vote,
            convolutional=convolutional,
            seed=seed,
            device=device,
        )
        classifier, seen = Classifier(alignment=taught.alignment, weights=trained), teacher.sources
    else:
        classifier, seen = source_only.classifier, sources
        own = own._replace(final=classifier.logits(target))
        held = [site._replace(final=part) for site, part in zip(held, plain, strict=True)]

    estimate = estimate_for(held, target=own)
    target_fits = SitesModel(
        sample(sources[:_FIT_SITES], _KERNEL_ROWS), n_classes
    ).has_class_structure(target)
    if not target_fits:
        estimate = Estimate(accuracy=1 / n_classes, low=0, high=max(estimate.high, 1 / n_classes))
    temperature = temperature_for(classifier.logits(target), estimate.accuracy)
    calibrated = classifier.model_copy(update={"temperature": temperature})
    return Adapted(calibrated, tuple(chooser.choices), estimate, seen, target_fits)


def _self_train(site: Classified, trust: float, recipe: Recipe) -> Classified:
    return site._replace(final=self_train(site.rows, site.first, trust, recipe.narrowing))


def _finals(sites: Sequence[Classified]) -> list[np.ndarray]:
    return [site.final for site in sites]
