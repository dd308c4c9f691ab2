"""The heads on columns as users have them: constant, tied, unscaled and shifted."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, load_wine
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import scale

import camdot
from camdot.simulations.datasets.suites import load_suite


def study(draw, target=None, **options):
    sites = {name: draw(np.random.default_rng(seed)) for seed, name in enumerate("abt")}
    sites = {name: t.assign(label=(t.x > t.x.mean()).astype(int)) for name, t in sites.items()}
    if target:
        target(sites["t"])
    return camdot.simulate(sites, "t", **options), sites["t"]


def gauges(random):
    return pd.DataFrame(random.normal(size=(300, 3)), columns=[*"xyz"]).assign(
        leak=0.0, volts=230.1
    )


def test_a_change_in_a_constant_column_is_an_anomaly(tmp_path):
    def spoil(table):
        table.loc[:2, "leak"] = 500

    result, table = study(gauges, spoil, head="anomaly", out=tmp_path)
    flags = result.predictions.heads["is_anomaly"]
    assert flags[:3].all() and flags[3:].mean() < 0.08
    later = pd.concat([table.iloc[[3 + flags[3:].argmin()]]] * 4, ignore_index=True)
    later["leak"], later["volts"] = [0, 1, 1e6, 0], [230.1, 230.1, 230.1, 12]
    heads = camdot.load(tmp_path / "model.camdot").apply(later).heads
    assert heads["is_anomaly"].tolist() == [False, True, True, True]
    assert heads["anomaly_score"][2] > heads["anomaly_score"][1]


@pytest.mark.parametrize("seed", range(3))
def test_tied_rows_keep_to_the_rate_and_the_middle_answer_is_ordinary(seed):
    def answers(random):
        return pd.DataFrame(random.integers(0, 3, (500, 3)), columns=[*"xyz"])

    result, table = study(answers, head="anomaly", seed=seed)
    flags = result.predictions.heads["is_anomaly"]
    assert flags.mean() <= 0.06
    assert not flags[(table[[*"xyz"]] == 1).all(axis=1)].any()


@pytest.mark.parametrize("kind", ["OpenMax", "CROSR"])
def test_open_probabilities_agree_with_the_flags(kind):
    X, y = load_iris(return_X_y=True)
    X = scale(X)
    model = getattr(camdot, kind)(random_state=0).fit(X[y > 0], y[y > 0])
    flags = model.predict_unknown(X)
    assert (flags == (model.predict_open_proba(X).argmax(axis=1) == 2)).all()
    assert flags[y > 0].mean() < 0.15 < flags[y == 0].mean()


@pytest.mark.parametrize("kind", ["CROSR", "OpenMax", "DeepSVDD", "AutoencoderDetector"])
def test_detectors_take_columns_in_their_own_units(kind):
    X, y = load_wine(return_X_y=True)
    scores = [
        getattr(camdot, kind)(random_state=0).fit(rows[y < 2], y[y < 2]).score_samples(rows)
        for rows in (X, scale(X))
    ]
    raw, scaled = (roc_auc_score(y < 2, s) for s in scores)
    assert raw == pytest.approx(scaled, abs=0.02) and raw > 0.8


def test_the_classifier_takes_columns_in_their_own_units():
    X, y = load_wine(return_X_y=True)
    model = camdot.SCNNClassifier(random_state=0).fit(X[::2], y[::2], X_target=X[1::2])
    assert model.score(X[1::2], y[1::2]) > 0.9


@pytest.mark.parametrize(("gap", "is_blind"), [(0.5, True), (8, False)])
def test_the_user_is_told_when_the_open_set_head_cannot_see(gap, is_blind):
    random, y = np.random.default_rng(0), np.arange(600) % 3
    sites = {name: (random.normal(size=(600, 6)) + gap * np.eye(6)[y], y) for name in "abt"}
    result = camdot.simulate(sites, "t", head="open-set")
    assert any("cannot see" in warning for warning in result.warnings) == is_blind


def test_known_classes_that_each_move_their_own_way_are_not_called_unknown(real_data):
    sites = load_suite("EMG gestures", real_data)
    results = [camdot.simulate(sites, target, head="open-set") for target in sites]
    assert np.mean([r.predictions.heads["is_unknown"].mean() for r in results]) <= 0.1
