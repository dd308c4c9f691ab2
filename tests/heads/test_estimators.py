"""What holds for all four detectors."""

import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from camdot import CROSR, AutoencoderDetector, DeepSVDD, OpenMax
from camdot.common.errors import DataError, SettingsError

SHORT = [
    DeepSVDD(),
    DeepSVDD(network="paper", objective="soft-boundary", pretrain_epochs=2, epochs=3),
    AutoencoderDetector(epochs=3),
    OpenMax(epochs=8),
    CROSR(epochs=8),
]


@pytest.fixture(params=SHORT, ids=["wide", "paper", "autoencoder", "openmax", "crosr"])
def detector(request):
    return clone(request.param).set_params(random_state=0, device="cpu")


def noise(shape, n_rows=60):
    return np.random.default_rng(0).random((n_rows, *shape)), np.arange(n_rows) % 3


@parametrize_with_checks(SHORT)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("shape", [(1,), (7,), (9, 14), (3, 17, 6), (2, 1, 1)], ids=str)
def test_a_score_never_depends_on_the_other_rows_in_its_batch(detector, shape):
    rows, labels = noise(shape, 150)
    together = detector.fit(rows[:30], labels[:30]).score_samples(rows)
    assert len(np.unique(together)) > 100
    for number in (0, 77, 149):
        assert detector.score_samples(rows[[number]])[0] == together[number]
    assert np.array_equal(detector.score_samples(rows[::-1])[::-1], together)


def test_the_seed_decides_the_result_and_torchs_generator_is_left_alone(detector):
    rows, labels = noise((8, 8))
    state = torch.get_rng_state()
    first, again, other = (
        clone(detector).set_params(random_state=seed).fit(rows, labels).score_samples(rows)
        for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("unit", [1e-6, 255, 1e12])
def test_the_unit_of_the_data_does_not_matter(detector, blobs, unit):
    rows, labels = blobs([0, 1], 200)
    fresh = blobs([0, 5], 100, seed=1)[0]
    plain = clone(detector).fit(rows, labels).score_samples(fresh)
    scaled = detector.fit(rows * unit, labels).score_samples(fresh * unit)
    assert np.corrcoef(plain, scaled)[0, 1] > 0.99


def test_constant_rows_give_finite_scores_and_no_alarm(detector):
    rows = np.zeros((40, 5))
    scores = detector.fit(rows, np.arange(40) % 2).score_samples(rows)
    assert np.isfinite(scores).all()
    assert (scores >= detector.offset_).all()


def test_an_enormous_row_is_flagged(detector, blobs):
    detector.fit(*blobs([0, 1], 200))
    assert detector.score_samples(np.full((1, 12), 3e38))[0] < detector.offset_


def test_pictures_of_another_size_are_refused(detector):
    detector.fit(*noise((8, 8)))
    with pytest.raises(DataError, match=r"\(8, 9\); fit saw \(8, 8\)"):
        detector.score_samples(noise((8, 9))[0])
    with pytest.raises(DataError, match="channels, height, width"):
        detector.fit(*noise((2, 2, 2, 2)))


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (DeepSVDD(nu=0), "nu == 0, must be > 0"),
        (DeepSVDD(objective="hard"), "one-class or soft-boundary, not 'hard'"),
        (AutoencoderDetector(false_alarm_rate=5), "false_alarm_rate == 5, must be < 1"),
        (CROSR(epochs=1.5), "epochs must be an instance of"),
        (OpenMax(device="tpu"), "'tpu' is not available"),
    ],
)
def test_a_bad_setting_is_named(estimator, message):
    with pytest.raises(SettingsError, match=message):
        estimator.fit(*noise((4,)))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("shape", [(64,), (8, 8)], ids=str)
@pytest.mark.parametrize("kind", [DeepSVDD, AutoencoderDetector, OpenMax, CROSR])
def test_a_gpu_detects_as_well_as_the_cpu(kind, shape, digits):
    pictures, labels, test, test_labels = digits
    known = labels < 3
    aucs = []
    for device in ("cpu", "cuda"):
        model = kind(device=device, random_state=0)
        model.fit(pictures[known].reshape(-1, *shape), labels[known])
        assert next(model.network_.parameters()).device.type == device
        aucs.append(roc_auc_score(test_labels < 3, model.score_samples(test.reshape(-1, *shape))))
    assert aucs[1] > aucs[0] - 0.05
