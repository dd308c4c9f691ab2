"""Adapting to the target, step by step."""

from collections.abc import Callable, Sequence

import numpy as np

from camdot.common.models.classifier import Classifier
from camdot.common.models.discriminant import shrunk_inverse
from camdot.common.models.rows import class_means, pool, sample
from camdot.common.protocol.outcome import Choice, Estimate
from camdot.server.learning import choosing
from camdot.server.learning.confusion import clustering_likelihood, least_confused
from camdot.server.learning.estimation import Classified, estimate_accuracy
from camdot.server.learning.experts.kernel import HIGH_PURITY
from camdot.server.learning.margins import NO_LOSS
from camdot.server.learning.scnn import train_scnn
from camdot.server.learning.self_training import self_train
from camdot.server.learning.sites_model import SitesModel
from camdot.server.learning.source_only import fit_source_only
from camdot.server.learning.state import Learning
from camdot.server.learning.teacher import Teacher

TRAINING_ROWS = 200_000
_SAMPLE_ROWS, _SAMPLE_CLASS_ROWS = 20_000, 200
_KERNEL_ROWS = 2_400
_FIT_SITES = 10
_LEAST_OWN_VOTE = 0.05


def sample_sources(state: Learning) -> None:
    """Only the network gains from more rows than a sample."""
    state.all_sources = sample(state.sources, TRAINING_ROWS, state.weights)
    enough = max(_SAMPLE_ROWS, _SAMPLE_CLASS_ROWS * state.n_classes)
    state.sources = sample(state.all_sources, enough, state.weights)


def whiten(state: Learning) -> None:
    """Shrink the directions in which a table's rows differ within a class, as drift makes them."""
    if not state.is_table:
        return
    everyone = pool(state.sources)
    residuals = everyone.rows - class_means(everyone, state.n_classes)[everyone.classes]
    variances, axes = np.linalg.eigh(shrunk_inverse(residuals.T @ residuals / len(residuals)))
    whitening = (axes * np.sqrt(variances)) @ axes.T
    whitening = whitening.astype(np.float32)
    whitening /= np.sqrt((everyone.rows @ whitening).var(axis=0).sum()) or 1
    state.all_sources = [s._replace(rows=s.rows @ whitening) for s in state.all_sources]
    pairs = zip(state.all_sources, state.sources, strict=True)
    state.sources = [whole.first(len(part.rows)) for whole, part in pairs]
    state.target, state.whitening = state.target @ whitening, whitening


def fit_baseline(state: Learning) -> None:
    state.source_only = fit_source_only(state.all_sources, state.n_classes, state.device)


def pseudo_label(state: Learning) -> None:
    recipe, stand_ins = state.recipe, state.stand_ins
    teacher = Teacher(
        state.sources, state.weights, state.n_classes, recipe, _KERNEL_ROWS, state.device
    )
    labelling = teacher.label(state.target, recipe)
    logits = teacher.with_shares(labelling, recipe.shares, stand_ins.temperature(recipe))
    state.aligned_sources, state.alignment = teacher.sources, labelling.alignment
    state.source_alignments = teacher.alignments
    state.own = Classified(labelling.aligned, logits, logits)
    state.held = [
        Classified(member.labelling(recipe).aligned, part, part)
        for member, part in zip(stand_ins.members, stand_ins.logits(recipe), strict=True)
    ]


def revise_pseudo_labels(state: Learning) -> None:
    # Among rows that were drawn from groups, neighbours say nothing new.
    trust = 0 if state.sources[0].groups is not None else state.purity**2
    narrowing = state.recipe.expert.narrowing
    state.own, *state.held = (
        site._replace(final=self_train(site.rows, site.first, trust, narrowing, state.device))
        for site in (state.own, *state.held)
    )


def reduce_confusion(state: Learning) -> None:
    """Take a network's least confused labels instead, if the stand-ins and the target agree."""
    # The loss assumes gaps between the classes. On wide data, it gains nothing on the teacher.
    if not state.is_table or state.purity < HIGH_PURITY:
        return
    members, sites = state.stand_ins.members, [state.own, *state.held]
    sources = [state.aligned_sources, *(m.teacher(state.recipe).sources for m in members)]
    rows = [site.rows for site in sites]
    found = least_confused(
        list(map(pool, sources)), rows, state.n_classes, state.seed, state.device
    )
    own, *held = (site._replace(final=part) for site, part in zip(sites, found, strict=True))
    before, after = (clustering_likelihood(own.rows, site.final) for site in (state.own, own))
    if after <= before:
        return state.choices.append(
            Choice(topic="class_confusion", value="none", reason="worse_clusters")
        )
    options = {"none": _finals(state.held), "minimised": _finals(held)}
    if state.choose("class_confusion", options, {"minimised": NO_LOSS}) != "none":
        state.held, state.own = held, own


def fit_classifier(state: Learning) -> None:
    n_rows = sum(len(source.rows) for source in state.all_sources)
    weights = train_scnn(
        state.all_sources,
        state.source_alignments,
        state.own.rows,
        state.own.final,
        # The network also learns from source rows for which the kernel had no room.
        own_vote=max(_LEAST_OWN_VOTE, 1 - (_KERNEL_ROWS / n_rows) ** 0.5),
        seed=state.seed,
        device=state.device,
    )
    state.classifier = Classifier(alignment=state.alignment, weights=weights)


def estimate(state: Learning) -> None:
    sites = SitesModel(sample(state.sources[:_FIT_SITES], _KERNEL_ROWS), state.n_classes)
    by_sites, classes = state.stand_ins.are_other_sites, state.stand_ins.classes
    state.estimate = estimate_accuracy(state.held, classes, state.own, are_other_sites=by_sites)
    state.target_fits = sites.has_class_structure(state.target)
    if not state.target_fits:
        chance = 1 / state.n_classes
        state.estimate = Estimate(accuracy=chance, low=0, high=max(state.estimate.high, chance))


def assemble(state: Learning) -> None:
    """Make both classifiers take rows of the shared space."""
    update = {"whitening": state.whitening}
    state.classifier = state.classifier.model_copy(update=update)
    state.source_only = state.source_only.model_copy(update=update)


STEPS = (
    sample_sources,
    whiten,
    fit_baseline,
    choosing.hold_out_stand_ins,
    choosing.locate_target,
    choosing.choose_expert,
    choosing.choose_alignment,
    choosing.choose_class_shares,
    pseudo_label,
    revise_pseudo_labels,
    reduce_confusion,
    fit_classifier,
    estimate,
    assemble,
)


def learn(state: Learning, steps: Sequence[Callable[[Learning], None]] = STEPS) -> Learning:
    for step in steps:
        step(state)
    return state


def _finals(sites: Sequence[Classified]) -> list[np.ndarray]:
    return [site.final for site in sites]
