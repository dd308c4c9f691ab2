"""Other libraries' methods, given all sites' raw rows in one pool. skada is optional."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler, normalize
from torch import nn

from camdot.client.data.dataset import Matrix

Sources = Sequence[tuple[Matrix, np.ndarray]]
SCALINGS = ("standardised", "unit length")
_HIDDEN = 256
_SUBSPACE = 100


class _Pooled(NamedTuple):
    rows: np.ndarray
    # Class numbers. skada marks the target's rows with -1, here and in `domains`.
    classes: np.ndarray
    domains: np.ndarray
    names: np.ndarray

    @property
    def target(self) -> np.ndarray:
        return self.rows[self.domains < 0]


def _pool(sources: Sources, target: Matrix, scaling: str) -> _Pooled:
    parts = [*(rows for rows, _ in sources), target]
    rows = np.vstack([p.toarray() if isinstance(p, sparse.csr_array) else p for p in parts])
    rows = SimpleImputer().fit_transform(rows)
    rows = StandardScaler().fit_transform(rows) if scaling == "standardised" else normalize(rows)
    names, numbers = np.unique(np.concatenate([y for _, y in sources]), return_inverse=True)
    classes = np.concatenate([numbers, np.full(target.shape[0], -1)])
    return _Pooled(rows.astype(np.float32), classes, np.where(classes < 0, -1, 1), names)


def _softmax_regression() -> LogisticRegression:
    return LogisticRegression(max_iter=300)


def pooled_regression(
    sources: Sources, target: Matrix, seed: int, scaling: str = SCALINGS[0]
) -> np.ndarray:
    data = _pool(sources, target, scaling)
    is_source = data.domains > 0
    with warnings.catch_warnings(action="ignore"):
        model = _softmax_regression().fit(data.rows[is_source], data.classes[is_source])
    return data.names[model.predict(data.target)]


def _shallow(
    method: str, sources: Sources, target: Matrix, seed: int, scaling: str = SCALINGS[0]
) -> np.ndarray:
    import skada

    data = _pool(sources, target, scaling)
    options = {}
    if method == "SubspaceAlignment":
        width = min(_SUBSPACE, data.rows.shape[1], len(data.target))
        options = {"n_components": width, "random_state": seed}
    with warnings.catch_warnings(action="ignore"):
        model = getattr(skada, method)(_softmax_regression(), **options)
        model.fit(data.rows, data.classes, sample_domain=data.domains)
        predicted = model.predict(data.target, sample_domain=np.full(len(data.target), -1))
    return data.names[predicted]


class _Perceptron(nn.Module):
    def __init__(self, width: int, n_classes: int) -> None:
        super().__init__()
        self.features = nn.Sequential(nn.Linear(width, _HIDDEN), nn.ReLU())
        self.head = nn.Linear(_HIDDEN, n_classes)

    def forward(self, rows: torch.Tensor, sample_weight: Any = None) -> torch.Tensor:
        return self.head(self.features(rows))


def _deep(
    method: str, sources: Sources, target: Matrix, seed: int, scaling: str = SCALINGS[0]
) -> np.ndarray:
    import skada.deep

    data = _pool(sources, target, scaling)
    with torch.random.fork_rng(), warnings.catch_warnings(action="ignore"):
        torch.manual_seed(seed)
        model = getattr(skada.deep, method)(
            _Perceptron(data.rows.shape[1], len(data.names)),
            layer_name="features",
            batch_size=64,
            max_epochs=30,
            optimizer=torch.optim.Adam,
            lr=1e-3,
            train_split=None,
            verbose=0,
            **({"num_features": _HIDDEN} if method == "DANN" else {}),
        )
        model.fit(data.rows, data.classes, sample_domain=data.domains)
        predicted = model.predict(data.target, sample_domain=np.full(len(data.target), -1))
    return data.names[predicted]


mcc = partial(_deep, "MCC")

# Each takes the sources, the target's rows, a seed and one of `SCALINGS`, and returns labels.
PEERS: dict[str, Callable[..., np.ndarray]] = {
    "pooled logistic regression": pooled_regression,
    "CORAL": partial(_shallow, "CORAL"),
    "linear OT": partial(_shallow, "LinearOTMapping"),
    "subspace alignment": partial(_shallow, "SubspaceAlignment"),
    "DANN": partial(_deep, "DANN"),
    "DeepCORAL": partial(_deep, "DeepCoral"),
    "MCC": mcc,
}
