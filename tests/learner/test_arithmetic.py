"""What CAMDOT works out itself, to spare an import, agrees with the library that it spares."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score

from camdot.client.results.scores import Roc
from camdot.common.models.forward import Forward
from camdot.common.models.network import SCNN
from camdot.common.models.rows import Labelled
from camdot.common.models.softmax import fit_softmax


@given(seed=st.integers(0, 99), width=st.integers(1, 40), n_classes=st.integers(2, 9))
def test_the_forward_pass_is_the_networks(seed, width, n_classes):
    random, network = np.random.default_rng(seed), SCNN(width, n_classes).double()
    weights = {name: random.normal(size=w.shape) for name, w in network.state_dict().items()}
    network.load_state_dict({name: torch.tensor(w) for name, w in weights.items()})
    rows = random.normal(size=(600, width))
    expected = network(torch.tensor(rows)).detach().numpy()
    np.testing.assert_allclose(Forward(weights)(rows), expected, atol=1e-8)


@given(seed=st.integers(0, 99), n_levels=st.sampled_from([1, 3, 1000]))
def test_ranking_scores_are_scikit_learns_also_with_ties(seed, n_levels):
    random = np.random.default_rng(seed)
    is_member, scores = np.arange(50) % 3 == 0, random.integers(n_levels, size=50) / n_levels
    roc = Roc.of(is_member, scores)
    assert roc.roc_auc == pytest.approx(roc_auc_score(is_member, scores))
    assert roc.average_precision == pytest.approx(average_precision_score(is_member, scores))


@pytest.mark.parametrize("xp", [np, torch])
def test_softmax_regression_is_scikit_learns(xp):
    random = np.random.default_rng(0)
    classes = random.integers(3, size=600)
    rows = np.float32(random.normal(size=(600, 5)) * [1, 1, 5, 0.2, 0] + classes[:, None])
    weights, _ = fit_softmax(Labelled(rows, classes), 3, 10, most_steps=200, tolerance=1e-9, xp=xp)
    expected = LogisticRegression(C=0.1, tol=1e-8, max_iter=999).fit(rows, classes).coef_
    np.testing.assert_allclose(weights, expected, atol=0.02)
