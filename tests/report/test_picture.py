import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from camdot.common.models.rows import Labelled
from camdot.common.protocol.limits import MIN_GROUP
from camdot.common.protocol.picture import SIDE, View
from camdot.server.learning.picture import draw_view


@given(st.integers(0, 1000), st.integers(20, 400), st.integers(1, 6))
def test_nothing_drawn_rests_on_a_few_rows(seed, n_rows, width):
    random = np.random.default_rng(seed)
    classes = (np.arange(n_rows) < MIN_GROUP - 1).astype(int)
    source = Labelled(random.standard_t(2, (n_rows, width)).astype(np.float32), classes)
    view = draw_view({"a": source}, random.normal(size=(30, width)).astype(np.float32))
    counts = View.from_bytes(view.to_bytes()).cells["a"][:, 3]
    assert (counts >= MIN_GROUP).all() and counts.sum() <= n_rows
    assert list(view.class_means) == [0]


def test_a_shift_shows_and_its_removal_too():
    random = np.random.default_rng(0)
    classes = np.arange(600) % 2
    source, target = random.normal(size=(2, 600, 8)) + 6 * np.eye(8)[classes]

    def gap(target):
        view = draw_view({"a": Labelled(source, classes)}, target)
        x, y, side, counts = view.cells["a"].T
        centre = np.average(np.column_stack([x, y]) + side[:, None] / 2, axis=0, weights=counts)
        return np.linalg.norm(centre - view.target.astype(float).mean(axis=0)) / SIDE

    assert gap(target) < 0.05 < 0.4 < gap(target + 12 * np.eye(8)[5])
