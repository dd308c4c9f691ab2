"""The default study on public data."""

from functools import cache

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from study.blobs import shuffled

import camdot
from camdot.client.data.reading import read
from camdot.client.experts.fitting import expert_inputs, fit_experts
from camdot.client.features.encoding import Encoding
from camdot.client.features.matching import agree_schema, arranged_statistics
from camdot.client.features.scaling import choose_scaling
from camdot.client.privacy.contribution import contribute
from camdot.client.privacy.policy import Policy
from camdot.simulations.datasets.suites import SUITES, load_suite

SURF, DINO, HEART = "Office-Caltech SURF", "Office-Caltech DINOv2", "Heart disease"


@pytest.fixture(scope="module")
def suite(real_data):
    return cache(lambda name: load_suite(name, real_data))


@pytest.fixture(scope="module")
def study(suite):
    return cache(lambda name, target: camdot.simulate(suite(name), target))


# Accuracy and ROC AUC, a little below what seed 0 gives.
FLOORS = {
    SURF: (68, 92),
    DINO: (98.1, 99.6),
    HEART: (80, 79.5),
    "Gas drift": (91.5, 97),
    "Amazon reviews": (83.5, 91),
    "Digits": (65.5, 88.5),
    "EMG gestures": (95.5, 99),
    "Review sentences": (95.2, 97.2),
    "Hotel bookings": (78.8, 83.9),
    "Stroke trial": (78.7, 79.3),
    "SUPPORT2": (78, 73.5),
    "Bank marketing": (77.2, 62.7),
    "Software defects": (69.3, 75.2),
    "Diabetes readmission": (91, 64.6),
}


@pytest.mark.parametrize("name", SUITES)
def test_no_suite_falls_below_its_floors(suite, study, name):
    scores = [study(name, target).scores for target in suite(name)]
    for figure, floor in zip(("accuracy", "roc_auc"), FLOORS[name], strict=True):
        assert 100 * np.mean([own[figure] for own in scores]) >= floor, figure


@pytest.mark.parametrize("name", [SURF, DINO])
@pytest.mark.parametrize(("target", "best"), [("amazon", "caltech10"), ("caltech10", "amazon")])
def test_the_papers_first_places_hold_also_at_half_the_size(suite, study, name, target, best):
    assert study(name, target).sources[0].site == best
    rows, classes = suite(name)[best]
    halved = camdot.simulate({**suite(name), best: (rows[::2], classes[::2])}, target)
    assert halved.sources[0].site == best


@pytest.mark.parametrize(("name", "target"), [(SURF, "amazon"), (DINO, "caltech10")])
def test_sites_of_shuffled_labels_and_of_noise_are_dropped(suite, study, name, target):
    rows, classes = suite(name)["webcam"]
    # Each column keeps its values, so that only their connection is gone.
    noise = np.random.default_rng(0).permuted(rows, axis=0)
    sites = {**suite(name), "shuffled": shuffled((rows, classes)), "noise": (noise, classes)}
    result = camdot.simulate(sites, target)
    assert {s.site for s in result.sources if not s.selected} >= {"shuffled", "noise"}
    assert abs(result.accuracy - study(name, target).accuracy) < 0.02


@pytest.mark.parametrize("name", [SURF, DINO])
def test_no_source_fits_a_target_of_noise(suite, name):
    noise = np.random.default_rng(0).permuted(suite(name)["webcam"][0], axis=0)
    assert not camdot.simulate({**suite(name), "webcam": noise}, "webcam").outcome.any_source_fits


@pytest.mark.parametrize("name", [SURF, DINO])
def test_two_swapped_class_codes_are_flagged(suite, name):
    rows, classes = suite(name)["amazon"]
    pair = sorted(set(classes))[2:4]
    swapped = np.select([classes == pair[0], classes == pair[1]], pair[::-1], classes)
    result = camdot.simulate({**suite(name), "amazon": (rows, swapped)}, "dslr").to_dict()
    flagged = {
        s["site"]: {*s["swapped_classes"]} for s in result["sources"] if "swapped_classes" in s
    }
    assert flagged == {"amazon": set(map(str, pair))}


@pytest.mark.parametrize(
    ("name", "targets"),
    [
        (SURF, slice(None)),
        (DINO, slice(None)),
        (HEART, slice(None)),
        ("Gas drift", slice(None, None, 3)),
        ("Amazon reviews", slice(1)),
        ("Digits", slice(1)),
        ("EMG gestures", slice(1)),
        ("SUPPORT2", slice(2)),
        ("Software defects", slice(2)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_sound_sites_raise_no_alarm(suite, study, name, targets):
    results = [study(name, target) for target in list(suite(name))[targets]]
    assert [(r.study.target, s.site) for r in results for s in r.sources if s.swapped] == []
    assert [r.study.target for r in results if not r.outcome.any_source_fits] == []


TABLES = [name for name, (folder, _) in SUITES.items() if folder.startswith("tables/")]


def test_a_sources_experts_barely_tell_its_own_rows_from_fresh_ones(suite):
    """Within each class, by the probability that the experts give to a row's own label."""
    areas = []
    for rows, labels in (site for name in TABLES for site in suite(name).values()):
        is_member = np.random.default_rng(0).random(len(labels)) < 0.5
        whole = read((rows, labels))
        try:
            own = contribute(whole.take(np.flatnonzero(is_member)), Policy(), as_source=True)
            schema = agree_schema(own.profile, {"s": own.profile})
        except camdot.CamdotError:
            continue
        scaling = choose_scaling([arranged_statistics(schema, own.profile)], schema)
        encoding = Encoding(columns=schema, scaling=scaling, summary_components=8)
        experts, classes = fit_experts(own.dataset, encoding), schema.class_numbers(whole.labels)
        inputs = expert_inputs(encoding, schema.arrange(whole, slice(None)))
        for logits in ((inputs @ experts.coefficients.T), experts.trees.logits(inputs, 2)):
            for c in (0, 1):
                margins = (logits[:, c] - logits[:, 1 - c])[classes == c]
                areas.append(roc_auc_score(is_member[classes == c], margins))
    by_site = np.reshape(areas, (-1, 4)).max(axis=1)
    assert len(by_site) > 30
    assert by_site.mean() <= 0.65 and by_site.max() <= 0.75, by_site


@pytest.mark.parametrize("name", SUITES)
def test_a_targets_own_later_rows_are_not_refused(suite, name):
    target = min(suite(name), key=lambda site: len(suite(name)[site][1]))
    rows = suite(name)[target][0]
    model = camdot.simulate({**suite(name), target: rows[::2]}, target).model
    assert model.apply(rows[1::2]).is_judged.mean() > 0.99
