import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from torch import nn

from camdot import AutoencoderDetector, DeepSVDD

NETWORKS = ["wide", "paper"]
OBJECTIVES = ["one-class", "soft-boundary"]


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("network", NETWORKS)
def test_the_score_is_the_distance_to_the_centre(network, objective, blobs):
    model = DeepSVDD(network=network, objective=objective, random_state=0).fit(blobs([0], 200)[0])
    rows, labels = blobs([0, 1], 100, seed=1)
    distances = np.square(model.embed(rows) - model.center_).sum(1)
    assert -model.score_samples(rows) == pytest.approx(distances, rel=1e-4)
    assert roc_auc_score(labels, distances) > 0.97


@pytest.mark.parametrize("shape", [(64,), (8, 8)], ids=str)
@pytest.mark.parametrize("network", NETWORKS)
def test_long_hard_training_does_not_collapse_the_network(network, shape, digits):
    pictures, labels, test, test_labels = digits
    model = DeepSVDD(network=network, epochs=150, learning_rate=0.01, random_state=0)
    model.fit(pictures[labels == 0].reshape(-1, *shape))
    scores = model.score_samples(test.reshape(-1, *shape))
    assert scores.std() > 0.1 * abs(scores.mean())
    assert roc_auc_score(test_labels == 0, scores) > 0.9

    assert not [name for name, _ in model.network_.named_parameters() if "bias" in name]
    for layer in model.network_.modules():
        assert not getattr(layer, "affine", False)
        assert not isinstance(layer, nn.Sigmoid | nn.Tanh)
    assert network == "wide" or np.abs(model.center_).min() >= 0.0999


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("network", NETWORKS)
def test_training_improves_on_the_initial_weights(network, objective, digits):
    pictures, labels, test, test_labels = digits

    def auc(**settings):
        model = DeepSVDD(network=network, objective=objective, random_state=0, **settings)
        return roc_auc_score(test_labels < 3, model.fit(pictures[labels < 3]).score_samples(test))

    assert auc() > auc(pretrain_epochs=0, epochs=0) + 0.1


@pytest.mark.parametrize("nu", [0.05, 0.3])
def test_the_soft_boundary_leaves_a_share_nu_outside(nu, blobs):
    rows = blobs([0, 1], 1000)[0]
    model = DeepSVDD(network="paper", objective="soft-boundary", nu=nu, random_state=0).fit(rows)
    distances = -model.score_samples(rows)
    assert np.mean(distances > model.radius_**2) == pytest.approx(nu, abs=0.01)
    # At its best radius the objective is the mean of the farthest share nu: so that was trained on.
    farthest = np.sort(distances)[-int(nu * len(rows)) :].mean()
    assert model.loss_curve_[-1] == pytest.approx(farthest, rel=0.3)


@pytest.mark.parametrize("rate", [0.02, 0.2])
@pytest.mark.parametrize(
    "make", [DeepSVDD, AutoencoderDetector, lambda **k: DeepSVDD(network="paper", epochs=3, **k)]
)
def test_fresh_normal_rows_are_flagged_at_the_stated_rate(make, rate, blobs):
    model = make(false_alarm_rate=rate, random_state=0).fit(blobs([0, 1], 3000)[0])
    flagged = np.mean(model.predict(blobs([0, 1], 3000, seed=1)[0]) == -1)
    # Chance acts on the 600 rows that set the threshold, and on the fresh ones.
    assert flagged == pytest.approx(rate, abs=3 * (rate / 600 + rate / 3000) ** 0.5)
    assert np.mean(model.predict(blobs([2, 3], 200)[0]) == -1) > 0.9


@pytest.mark.parametrize("centre", [0, 100])
def test_the_hole_in_a_ring_is_anomalous(centre):
    random = np.random.default_rng(0)
    angles = random.uniform(0, 2 * np.pi, 600)
    ring = np.column_stack([np.cos(angles), np.sin(angles)]) + random.normal(0, 0.05, (600, 2))
    model = DeepSVDD(random_state=0).fit(ring + centre)
    assert list(model.predict(np.array([[0, 0], [1, 0], [0, 2]]) + centre)) == [-1, 1, -1]


@pytest.mark.parametrize("kind", [DeepSVDD, AutoencoderDetector])
def test_a_picture_that_is_only_much_brighter_is_anomalous(kind, digits):
    pictures, labels, *_ = digits
    model = kind(random_state=0).fit(pictures[labels == 0])
    assert (model.predict(pictures[labels == 0] * 10) == -1).all()


def test_the_defaults_find_the_other_mnist_digits(real_data):
    with np.load(real_data / "one-class" / "mnist.npz") as mnist:
        model = DeepSVDD(random_state=0).fit(mnist["x_train"][mnist["y_train"] == 5][:2000])
        scores = model.score_samples(mnist["x_test"][:2000])
        assert roc_auc_score(mnist["y_test"][:2000] == 5, scores) > 0.96
