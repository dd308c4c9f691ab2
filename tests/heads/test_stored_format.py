"""Version 1 of each head, spelled out: models that users have saved must keep their scores."""

import math

import numpy as np
import pytest
from scipy import sparse

from camdot.common.heads.stored import AnomalyHead, OpenSetHead, fold

ROWS = np.array([[0, 0, 0], [1, -2, 3], [40, 5, -6]], np.float32)


def made_up(shape):
    values = 0.3 * np.cos(np.arange(math.prod(shape)) ** 2 + len(shape)) + 0.02
    return values.reshape(shape).astype(np.float32)


def test_an_anomaly_head_keeps_its_scores():
    shapes = {
        "scaling.typical_size": (),
        "scaling.mean": (4,),
        "scaling.spread": (),
        "hidden.weight": (512, 5),
        "output.axes": (2, 516),
        "output.shrinkage": (2,),
        "gain": (),
    }
    weights = {name: made_up(shape) for name, shape in shapes.items()}
    head = AnomalyHead(n_columns=3, weights=weights, centre=made_up((516,)) / 99, threshold=1)
    assert head.score(ROWS) == pytest.approx([0.00862818, 0.549859, 2.21636], rel=1e-4)


def test_an_open_set_head_keeps_its_scores():
    layers = {
        "stages.0.1": (256, 3),
        "stages.1.1": (128, 256),
        "classifier": (2, 128),
        "compressions.0": (3, 3),
        "compressions.1": (64, 256),
        "compressions.2": (32, 128),
    }
    shapes = {
        **{f"encoder.{name}.weight": shape for name, shape in layers.items()},
        **{f"encoder.{name}.bias": shape[:1] for name, shape in layers.items()},
        "encoder.mean": (3,),
        "encoder.spread": (),
        "mean": (101,),
        "shared.axes": (2, 101),
        "shared.shrinkage": (2,),
        "typical_size": (),
        "class_means": (2, 102),
        "class_axes": (2, 1, 102),
        "class_shrinkage": (2, 1),
    }
    weights = {name: made_up(shape) for name, shape in shapes.items()}
    head = OpenSetHead(n_columns=3, weights=weights, weibull={"shape": 2, "scale": 3}, threshold=1)
    assert head.score(ROWS) == pytest.approx([-0.0189503, 0.937804, 1.63498], rel=1e-4)


def test_wide_rows_keep_their_folding():
    folded = fold(sparse.csr_array(np.arange(5000.0)[None]))
    assert folded[0, :6].tolist() == [-6144.0, -6147.0, -6150.0, -2045.0, 2052.0, 6149.0]
