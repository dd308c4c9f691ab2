import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import camdot
from camdot.simulations import demo


@parametrize_with_checks([camdot.SCNNClassifier(device="cpu")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_target_rows_help_and_a_mislabelled_source_is_dropped():
    sites = demo.sites()
    target, truth = sites.pop(demo.TARGET)
    rows, labels = (np.concatenate(part) for part in zip(*sites.values(), strict=True))
    groups = np.repeat(list(sites), [len(y) for _, y in sites.values()])

    blind = camdot.SCNNClassifier(random_state=0).fit(rows, labels, groups=groups)
    adapted = camdot.SCNNClassifier(random_state=0)
    adapted.fit(rows, labels, X_target=target, groups=groups)

    assert adapted.score(target, truth) > max(0.9, blind.score(target, truth) + 0.05)
    assert [source.site for source in adapted.sources_ if not source.selected] == ["mislabelled"]


def test_a_target_of_another_width_is_refused():
    rows, labels = demo.sites()["sharp"]
    with pytest.raises(ValueError, match="63 features"):
        camdot.SCNNClassifier().fit(rows, labels, X_target=rows[:, 1:])
