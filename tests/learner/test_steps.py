"""The learner's parts, each by itself."""

import numpy as np
import pytest
import torch
from scipy.special import softmax
from study.blobs import blobs, shuffled

from camdot.client.results.wording import word_choice
from camdot.common.models.alignment import Alignment
from camdot.common.models.calibration import temperature_for
from camdot.common.models.label_score import score_labels
from camdot.common.models.rows import Labelled, one_hot
from camdot.common.settings import StudySettings
from camdot.server.delimitation.relevance import directions, mutual_information
from camdot.server.delimitation.selection import delimit
from camdot.server.learning.confusion import clustering_likelihood, least_confused
from camdot.server.learning.estimation import Classified, estimate_accuracy
from camdot.server.learning.experts import EXPERTS
from camdot.server.learning.experts.base import TrainingSet
from camdot.server.learning.experts.linear import Linear, fit_discriminant
from camdot.server.learning.learner import learn
from camdot.server.learning.self_training import self_train
from camdot.server.learning.state import Learning


def labelled(sites):
    return {name: Labelled(np.float32(rows), classes) for name, (rows, classes) in sites.items()}


def aligned(site):
    return Labelled(Alignment.of(site.rows).apply(site.rows), site.classes)


def quadrants(seed):
    rows = np.random.default_rng(seed).normal(size=(400, 2)).astype(np.float32)
    return Labelled(rows, (rows[:, 0] * rows[:, 1] > 0).astype(int))


def test_mutual_information_is_that_of_the_clusters_that_two_sites_share():
    for count in (2, 4):
        rows = directions(np.float32(np.eye(8)[np.arange(256) % count]))
        assert mutual_information(rows, rows, 1) == pytest.approx(np.log(count), abs=0.01)
    assert mutual_information(rows, rows[:, ::-1], 1) == pytest.approx(0, abs=0.01)


def test_delimitation_gives_each_objection_as_a_code():
    sites = blobs((200,) * 5)
    sites = labelled({**sites, "s2": shuffled(sites["s2"])})
    target = sites.pop("t").rows
    ranking = delimit(sites, {}, target, 3, StudySettings(sources=2)).ranking
    assert [source.objection for source in ranking] == [None, None, "too_many", "chance_labels"]
    assert ranking[-1].site == "s2"
    assert sum(source.weight for source in ranking[:2]) == pytest.approx(1)


@pytest.mark.parametrize("expert", EXPERTS, ids=lambda expert: expert.name)
def test_an_expert_tells_classes_apart_and_never_names_one_that_it_lacks(expert):
    known, fresh = (
        aligned(site) for site in labelled(blobs((150, 150), width=8, spread=3)).values()
    )
    logits = expert.fit(TrainingSet(known, known, 4, fit_discriminant(known, 4)))(fresh.rows)
    assert (logits.argmax(axis=1) == fresh.classes).mean() > 0.97
    assert softmax(logits, axis=1)[:, 3].max() < 1e-6


def test_a_new_expert_needs_only_to_be_listed():
    class SameSigns(Linear):
        name = "same_signs"

        def fit(self, training):
            return lambda rows: 9 * one_hot((rows[:, 0] * rows[:, 1] > 0).astype(int), 2)

    sources = [quadrants(1), quadrants(2)]
    given = sources, [0.5, 0.5], quadrants(0).rows, 2, 0.9, False
    state = learn(Learning(*given, 0, torch.device("cpu"), experts=(Linear(), SameSigns())))
    choice = word_choice(state.choices[0])
    assert (choice.name, choice.value) == ("classifier", "same signs")
    assert "linear: " in choice.reason


def test_self_training_mends_labels_that_neighbours_contradict():
    site = aligned(labelled(blobs((300,), width=8, spread=3))["t"])
    wrong = np.where(np.arange(300) % 5 == 0, (site.classes + 1) % 3, site.classes)
    revised = self_train(site.rows, one_hot(wrong, 3), trust=0.8, narrowing=1)
    assert (revised.argmax(axis=1) == site.classes).mean() > 0.98


def test_purity_runs_from_chance_to_one():
    site = blobs((300,), width=8, spread=3)["t"]
    sound, random = labelled({"sound": site, "random": shuffled(site)}).values()
    assert score_labels(random).purity < 0.05 < 0.95 < score_labels(sound).purity


def test_the_estimate_is_the_accuracy_of_a_known_model_and_falls_for_a_harder_target():
    def site(seed, gap):
        random = np.random.default_rng(seed)
        classes = random.integers(2, size=1500)
        rows = np.float32(random.normal(size=(1500, 1)) + gap * (2 * classes[:, None] - 1))
        logits = np.hstack([-rows, rows])
        return Classified(aligned(Labelled(rows, classes)).rows, logits, logits), classes

    held, classes = zip(site(1, 1), site(2, 1), strict=True)
    alike, harder = (
        estimate_accuracy(held, classes, site(0, gap)[0], are_other_sites=True) for gap in (1, 0.2)
    )
    # A normal variable is below one standard deviation with this probability.
    assert alike.accuracy == pytest.approx(0.841, abs=0.02)
    assert harder.accuracy < alike.accuracy - 0.03
    assert alike.low < 0.841 < alike.high


def test_a_temperature_gives_the_confidence_asked_for():
    assert temperature_for(np.array([[np.log(9), 0]]), 0.75) == pytest.approx(2, rel=0.02)


def test_least_confusion_moves_a_boundary_into_the_targets_gap():
    random, classes = np.random.default_rng(0), np.arange(400) % 2

    def site(shift):
        rows = np.c_[2 * classes - 1 + shift, np.zeros(400)] + random.normal(0, 0.2, (400, 2))
        return Alignment(centre=np.zeros(2), gains=np.ones(2)).apply(rows)

    source, target = Labelled(site(0), classes), site(0.8)
    (logits,) = least_confused([source], [target], 2, 0, torch.device("cpu"))
    plain = fit_discriminant(source, 2)(target)
    assert (plain.argmax(axis=1) == classes).mean() < 0.95
    assert (logits.argmax(axis=1) == classes).mean() > 0.98
    assert clustering_likelihood(target, logits) > clustering_likelihood(target, plain)
