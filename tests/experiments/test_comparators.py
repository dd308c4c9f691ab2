import numpy as np
import pytest
import torch

from camdot.simulations.baselines import kernel_methods
from camdot.simulations.baselines.kernel_methods import adaptive_svm, mtl_bdi, multi_kmm
from camdot.simulations.baselines.paper_scnn import paper_scnn

CLASSES = np.tile(range(3), 40)


def blobs(seed, shift=0):
    return np.random.default_rng(seed).normal(size=(120, 4)) + 6 * np.eye(4)[CLASSES] + shift


def accuracy(scores):
    return np.mean(scores.argmax(axis=1) == CLASSES)


def test_a_svm_mends_a_misleading_source_with_target_labels():
    sources, given = [(blobs(1), (CLASSES + 1) % 3)], np.arange(30)
    assert accuracy(adaptive_svm(sources, blobs(0), given, CLASSES[given])) > 0.95


def test_multi_kmm_is_an_svm_on_sources_moved_to_the_targets_mean(monkeypatch):
    monkeypatch.setattr(kernel_methods, "_kernel", lambda *_: lambda a, b: a @ b.T)
    sources, target = [blobs(1, [9, 0, 0, 0]), blobs(2, [0, -9, 0, 0])], blobs(0, [0, 0, 9, 0])
    moved = np.concatenate([rows - rows.mean(0) + target.mean(0) for rows in sources])
    expected = kernel_methods._decisions(moved @ moved.T, np.tile(CLASSES, 2), target @ moved.T)
    scores = multi_kmm([(rows, CLASSES) for rows in sources], target)
    np.testing.assert_allclose(scores, expected, atol=0.02)
    assert accuracy(scores) > 0.95


def test_mtl_bdi_trusts_the_near_source_over_two_far_and_wrong_ones():
    wrong = [(blobs(seed, [0, 0, 0, 2]), (CLASSES + 1) % 3) for seed in (2, 3)]
    assert accuracy(mtl_bdi([(blobs(1), CLASSES), *wrong], blobs(0))) > 0.95


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_papers_network_learns(device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    assert accuracy(paper_scnn([(blobs(1), CLASSES)], blobs(0), 50, 0, torch.device(device))) > 0.9
