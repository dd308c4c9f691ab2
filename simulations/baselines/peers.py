"""Other libraries' methods, given all sites' raw rows in one pool. skada is optional."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder, StandardScaler, normalize
from torch import nn

from camdot.client.data.dataset import dense

Sources = Sequence[tuple[Any, np.ndarray]]
SCALINGS = ("standardised", "unit length")
_HIDDEN = 256
_SUBSPACE = 100
_LEAST_CATEGORY_ROWS = 10
REGRESSION, TREES = "pooled logistic regression", "pooled boosted trees"


class _Pooled(NamedTuple):
    rows: np.ndarray
    # Class numbers. skada marks the target's rows with -1, here and in `domains`.
    classes: np.ndarray
    domains: np.ndarray
    names: np.ndarray

    @property
    def target(self) -> np.ndarray:
        return self.rows[self.domains < 0]


class Predicted(NamedTuple):
    classes: np.ndarray
    probabilities: np.ndarray

    @property
    def labels(self) -> np.ndarray:
        return self.classes[self.probabilities.argmax(axis=1)]


def _pool(sources: Sources, target: Any, scaling: str | None) -> _Pooled:
    """Categories become 0-or-1 columns. With no `scaling`, numbers stay as they are, gaps too."""
    parts, indicators = [*(rows for rows, _ in sources), target], []
    if isinstance(target, pd.DataFrame):
        table = pd.concat(parts)
        rows = table.select_dtypes("number").to_numpy(float)
        texts = table.select_dtypes(exclude="number")
        if list(table) == ["text"]:
            return _pool_words(sources, target, scaling)
        if texts.shape[1]:
            encoder = OneHotEncoder(min_frequency=_LEAST_CATEGORY_ROWS, sparse_output=False)
            indicators = [encoder.fit_transform(texts.fillna("").astype(str))]
    else:
        rows = np.vstack([dense(part) for part in parts])
    if scaling:
        rows = SimpleImputer().fit_transform(rows)
        rows = StandardScaler().fit_transform(rows) if scaling == SCALINGS[0] else normalize(rows)
    names, numbers = np.unique(np.concatenate([y for _, y in sources]), return_inverse=True)
    classes = np.concatenate([numbers, np.full(target.shape[0], -1)])
    rows = np.hstack([rows, *indicators], dtype=np.float32)
    return _Pooled(rows, classes, np.where(classes < 0, -1, 1), names)


def _pool_words(sources: Sources, target: pd.DataFrame, scaling: str | None) -> _Pooled:
    words = TfidfVectorizer(min_df=2).fit(pd.concat([*(x for x, _ in sources), target])["text"])
    counted = [(words.transform(rows["text"]), labels) for rows, labels in sources]
    return _pool(
        [(dense(x), y) for x, y in counted], dense(words.transform(target["text"])), scaling
    )


def _softmax_regression() -> LogisticRegression:
    return LogisticRegression(max_iter=300)


def pooled_regression(
    sources: Sources, target: Any, seed: int, scaling: str = SCALINGS[0]
) -> Predicted:
    return _source_only(_softmax_regression(), _pool(sources, target, scaling))


def pooled_trees(sources: Sources, target: Any, seed: int, scaling: None = None) -> Predicted:
    model = HistGradientBoostingClassifier(random_state=seed)
    return _source_only(model, _pool(sources, target, scaling))


def _source_only(model: Any, data: _Pooled) -> Predicted:
    with warnings.catch_warnings(action="ignore"):
        model.fit(data.rows[data.domains > 0], data.classes[data.domains > 0])
    return Predicted(data.names, model.predict_proba(data.target))


def _shallow(
    method: str, sources: Sources, target: Any, seed: int, scaling: str = SCALINGS[0]
) -> Predicted:
    import skada

    data = _pool(sources, target, scaling)
    options = {}
    if method == "SubspaceAlignment":
        width = min(_SUBSPACE, data.rows.shape[1], len(data.target))
        options = {"n_components": width, "random_state": seed}
    with warnings.catch_warnings(action="ignore"):
        model = getattr(skada, method)(_softmax_regression(), **options)
        model.fit(data.rows, data.classes, sample_domain=data.domains)
        predicted = model.predict_proba(data.target, sample_domain=np.full(len(data.target), -1))
    return Predicted(data.names, predicted)


class _Perceptron(nn.Module):
    def __init__(self, width: int, n_classes: int) -> None:
        super().__init__()
        self.features = nn.Sequential(nn.Linear(width, _HIDDEN), nn.ReLU())
        self.head = nn.Linear(_HIDDEN, n_classes)

    def forward(self, rows: torch.Tensor, sample_weight: Any = None) -> torch.Tensor:
        return self.head(self.features(rows))


def _deep(
    method: str, sources: Sources, target: Any, seed: int, scaling: str = SCALINGS[0]
) -> Predicted:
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
        predicted = model.predict_proba(data.target, sample_domain=np.full(len(data.target), -1))
    return Predicted(data.names, predicted)


mcc = partial(_deep, "MCC")

# Each takes the sources, the target's rows, a seed and, but for trees, one of `SCALINGS`.
PEERS: dict[str, Callable[..., Predicted]] = {
    REGRESSION: pooled_regression,
    TREES: pooled_trees,
    "CORAL": partial(_shallow, "CORAL"),
    "linear OT": partial(_shallow, "LinearOTMapping"),
    "subspace alignment": partial(_shallow, "SubspaceAlignment"),
    "DANN": partial(_deep, "DANN"),
    "DeepCORAL": partial(_deep, "DeepCoral"),
    "MCC": mcc,
}
