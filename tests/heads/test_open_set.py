import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from camdot import CROSR, OpenMax
from camdot.common.heads.weibull import Weibull
from camdot.estimators.openmax import revise


def test_revision_has_the_known_answer():
    revised = revise(np.array([[2.0, 6.0, 1.0]]), np.array([[1.0, 0.5, 1.0]]), alpha=2)
    assert revised.tolist() == [[1.0, 3.0, 1.0]]


def test_revision_never_raises_a_negative_logit_and_copes_with_few_classes():
    revised = revise(np.array([[4.0, -4.0]]), np.ones((1, 2)), alpha=10)
    assert revised.tolist() == [[0.0, -4.0]]


def test_the_weibull_fit_recovers_known_parameters():
    weibull = Weibull.of_tail(np.random.default_rng(0).weibull(4, 3000) * 70, 3000)
    assert (weibull.shape, weibull.scale) == pytest.approx((4, 70), rel=0.05)
    assert weibull.cdf(np.array([weibull.scale])) == pytest.approx(1 - 1 / np.e)


@given(st.lists(st.sampled_from([0.0, 1.0]) | st.floats(0, 1e6), min_size=1, max_size=25))
def test_the_weibull_fit_never_fails(distances):
    weibull = Weibull.of_tail(np.array(distances), 20)
    largest = max(*distances, 1e-3)
    near, far = weibull.cdf(np.array([0, 1000 * largest]))
    assert 0 <= near < far <= 1


@pytest.mark.parametrize("kind", [OpenMax, CROSR])
def test_classes_of_one_or_three_rows_do_not_break_the_fit(kind, blobs):
    rows, labels = blobs([0] * 60 + [1] * 60 + [2] * 3 + [3], 124)
    model = kind(random_state=0).fit(rows, labels)
    assert len(model.weibulls_) == 4
    fresh, truth = blobs([0, 1, 2], 90, seed=1)
    assert model.score(fresh, truth) > 0.95
    assert model.predict_open_proba(fresh).sum(1) == pytest.approx(1)


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("kind", [OpenMax, CROSR])
def test_known_rows_are_called_unknown_only_at_the_stated_rate(kind, n_classes, blobs):
    rows, labels = blobs(range(n_classes), 2000)
    names = np.array(list("abcde"))
    model = kind(false_alarm_rate=0.1, random_state=0).fit(rows, names[labels])
    fresh, truth = blobs(range(n_classes), 2000, seed=1)
    assert model.score(fresh, names[truth]) > 0.99
    assert model.predict_unknown(fresh).mean() == pytest.approx(0.1, abs=0.04)
    is_first = model.predict_open_proba(fresh).argmax(1) == n_classes
    assert (is_first == model.predict_unknown(fresh)).all()


def test_crosr_sees_what_classifying_discards():
    """Only the first column tells the classes apart, and only the others tell the unknown rows."""
    random = np.random.default_rng(0)
    labels = np.arange(900) % 2
    rows = random.normal(size=(900, 10)) * 0.3
    rows[:, 0] += 4 * labels
    rows[750:, 1:] += random.choice([-0.7, 0.7], (150, 9))
    unknown = np.arange(600, 900) >= 750
    openmax, crosr = (k(random_state=0).fit(rows[:600], labels[:600]) for k in (OpenMax, CROSR))
    assert roc_auc_score(unknown, -crosr.score_samples(rows[600:])) > 0.97
    assert roc_auc_score(unknown, -openmax.score_samples(rows[600:])) < 0.9
    assert crosr.predict_unknown(rows[750:]).mean() > 0.9
    assert np.mean(crosr.predict_open_proba(rows[750:]).argmax(1) == 2) > 0.8


def test_crosr_finds_unknown_digits_in_pictures(digits):
    pictures, labels, test, test_labels = digits
    model = CROSR(random_state=0).fit(pictures[labels < 6], labels[labels < 6])
    known = test_labels < 6
    assert model.score(test[known], test_labels[known]) > 0.97
    assert roc_auc_score(known, model.score_samples(test)) > 0.95
