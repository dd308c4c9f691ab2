import numpy as np
import pytest


@pytest.fixture(scope="session")
def blobs():
    """Draws rows of the given classes, which lie well apart in 12 columns."""
    centres = np.random.default_rng(0).normal(size=(8, 12)) * 3

    def draw(classes, n_rows, seed=0, shift=0.0):
        random = np.random.default_rng(seed)
        labels = np.resize(classes, n_rows)
        rows = centres[labels] + random.normal(size=(n_rows, 12)) + shift
        return rows.astype(np.float32), labels

    return draw


@pytest.fixture(scope="session")
def digits():
    """scikit-learn's 8 by 8 digits: training pictures and labels, then test ones."""
    from sklearn.datasets import load_digits

    data = load_digits()
    order = np.random.default_rng(0).permutation(len(data.target))
    pictures, labels = data.images[order] / 16, data.target[order]
    return pictures[:1200], labels[:1200], pictures[1200:], labels[1200:]
