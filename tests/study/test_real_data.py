"""The default study on public data."""

import warnings
from functools import cache

import numpy as np
import pytest
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning
from study.blobs import shuffled
from study.recording import Recording

import camdot
from camdot.client.data.reading import read
from camdot.simulations.datasets.suites import load_suite

SURF, DINO, HEART = "Office-Caltech SURF", "Office-Caltech DINOv2", "Heart disease"
# Sex, raised blood sugar, and angina on exercise.
YES_OR_NO = [1, 5, 8]


@pytest.fixture(scope="module")
def suite(real_data):
    return cache(lambda name: load_suite(name, real_data))


@pytest.fixture(scope="module")
def study(suite):
    return cache(lambda name, target: camdot.simulate(suite(name), target))


@pytest.mark.parametrize(("name", "least"), [(SURF, 0.60), (DINO, 0.98)])
def test_mean_accuracy_over_the_targets(suite, study, name, least):
    assert np.mean([study(name, target).accuracy for target in suite(name)]) >= least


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
    assert abs(result.accuracy - study(name, target).accuracy) < 0.01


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
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_sound_sites_raise_no_alarm(suite, study, name, targets):
    results = [study(name, target) for target in list(suite(name))[targets]]
    assert [(r.study.target, s.site) for r in results for s in r.sources if s.swapped] == []
    assert [r.study.target for r in results if not r.outcome.any_source_fits] == []


def best_correlation(uploaded, columns):
    """Between any independent component and any column, over the rows that have a value."""
    ica = FastICA(
        np.linalg.matrix_rank(uploaded - uploaded.mean(axis=0), rtol=1e-3), random_state=0
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        components = ica.fit_transform(uploaded)
    return max(
        np.abs(np.corrcoef(column[known], components[known].T)[0, 1:]).max()
        for column in columns.T
        if (known := ~np.isnan(column)).any() and column[known].std() > 0
    )


@pytest.mark.parametrize("target", ["cleveland", "hungarian", "switzerland", "va"])
def test_ica_reads_no_yes_or_no_column_from_the_heart_disease_upload(suite, target):
    recording = Recording(suite(HEART), target)
    space, views, unprotected = recording.result.model.space, {}, []
    for site, (rows, _) in suite(HEART).items():
        uploaded = recording.shards(site)[0].rows.astype(float)
        unprotected.append(space.encoding.encode(read(rows)))
        distances = np.linalg.norm(uploaded[:, None] - space.project(unprotected[-1]), axis=2)
        views[site] = uploaded, rows[distances.argmin(axis=1)][:, YES_OR_NO]
    views["pooled"] = [np.concatenate(parts) for parts in zip(*views.values(), strict=True)]
    assert {site: r for site, view in views.items() if (r := best_correlation(*view)) >= 0.7} == {}

    columns = np.concatenate([rows[:, YES_OR_NO] for rows, _ in suite(HEART).values()])
    assert best_correlation(np.concatenate(unprotected, dtype=float), columns) > 0.9
