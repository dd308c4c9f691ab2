"""The sources' own models, and their merging."""

import lightgbm
import numpy as np
import pytest
from study.blobs import blobs
from study.recording import Recording

from camdot.client.experts import trees
from camdot.client.experts.fitting import Experts
from camdot.common.errors import FormatError
from camdot.common.models.rows import Labelled


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_arrays_give_lightgbms_own_scores(n_classes, monkeypatch):
    monkeypatch.setattr(trees, "LEAST_LEAF_ROWS", 1)
    boosters, train = [], lightgbm.train
    monkeypatch.setattr(lightgbm, "train", lambda *a: boosters.append(train(*a)) or boosters[0])
    known, fresh = blobs((600, 200), width=6, n_classes=n_classes).values()
    logits = trees.fit_trees(Labelled(*known), n_classes).logits(fresh[0], n_classes)
    expected = boosters[0].predict(np.rint(fresh[0] * 16), raw_score=True)
    np.testing.assert_allclose(logits[:, 1] if n_classes == 2 else logits, expected, atol=1e-5)


def test_experts_that_do_not_add_up_are_refused_on_arrival():
    recording = Recording(blobs(width=6))
    experts = recording.experts("s1")
    experts.check_against(recording.encoding())
    far = experts.trees.model_copy(update={"columns": experts.trees.columns + 99})
    for damage in ({"trees": far}, {"mean": experts.mean[1:]}, {"counts": experts.counts * 0}):
        with pytest.raises(FormatError):
            Experts.from_bytes(experts.model_copy(update=damage).to_bytes())
    with pytest.raises(FormatError, match="agreed columns"):
        experts.check_against(Recording(blobs(width=7)).encoding())
