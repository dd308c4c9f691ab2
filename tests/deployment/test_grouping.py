import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from camdot.client.privacy.groups import group_means


def test_similar_rows_share_a_group():
    rng = np.random.default_rng(0)
    centres = np.array([[0.0, 0], [10, 1], [20, -1], [30, 0]])
    rows = rng.permutation(np.repeat(centres, 5, axis=0) + rng.normal(0, 0.1, (20, 2)))
    means, _ = group_means(rows, np.zeros(20, int), 5)
    np.testing.assert_allclose(means[means[:, 0].argsort()], centres, atol=0.2)


@given(st.lists(st.integers(0, 3), min_size=1, max_size=80), st.integers(1, 7))
def test_every_mean_is_over_enough_rows_of_one_class(classes, size):
    classes = np.array(classes)
    # With a column for each row, a mean shows which rows are in it.
    means, mean_classes = group_means(np.eye(len(classes)), classes, size)
    members = means > 0
    assert all(size <= count < 2 * size for count in members.sum(axis=1))
    assert all(
        (classes[group] == label).all() for group, label in zip(members, mean_classes, strict=True)
    )
    np.testing.assert_array_equal(members.sum(axis=0), np.bincount(classes)[classes] >= size)
