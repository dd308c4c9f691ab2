"""The server's learner as a scikit-learn estimator, for data that is already in one place."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.decomposition import PCA
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from camdot.client.results.wording import word_choice, word_sources
from camdot.common.devices import resolve_device
from camdot.common.errors import DataError, SettingsError
from camdot.common.models.rows import Labelled
from camdot.common.protocol.limits import WIDE
from camdot.common.settings import make_settings
from camdot.common.threads import one_blas_thread
from camdot.estimators.standardising import Standardiser
from camdot.server.delimitation.selection import delimit
from camdot.server.federation.uploads import TARGET_SAMPLE
from camdot.server.learning.training import train

_FEWEST_ROWS = 6


class SCNNClassifier(ClassifierMixin, BaseEstimator):
    """Delimitation and the S-CNN loop, on the principal components of all the rows.

    Columns are not scaled, so put a scaler before it where their units differ.

    Parameters
    ----------
    n_components : the most principal components to use.
    device : "auto" (a GPU where there is one), "cpu", "cuda" or "cuda:N".
    random_state : the same seed gives the same result on the CPU.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    sources_ : each source, best first, and why it was used or not.
    choices_ : what was chosen, and why.
    estimated_accuracy_ : on `X_target`, without its labels.
    """

    def __init__(
        self, n_components: int = 128, *, device: str = "auto", random_state: Any = None
    ) -> None:
        self.n_components = n_components
        self.device = device
        self.random_state = random_state

    @one_blas_thread()
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        X_target: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn from the sources' rows `X` (n, d) and labels `y` (n,).

        `X_target` (m, d) holds the target's unlabelled rows; without it, `X` is its own target.
        `groups` (n,) names each row's source; without it, there is one source.
        """
        if not isinstance(self.n_components, int | np.integer) or self.n_components < 1:
            raise SettingsError(f"n_components must be 1 or more, not {self.n_components!r}")
        rows, labels = validate_data(self, X, y, dtype=np.float64, ensure_min_samples=_FEWEST_ROWS)
        check_classification_targets(labels)
        self.classes_, classes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise DataError("y has one class, and a classifier needs two")
        sites = np.full(len(rows), "source") if groups is None else column_or_1d(groups).astype(str)
        check_consistent_length(rows, sites)
        target = rows if X_target is None else self._checked(X_target, _FEWEST_ROWS)

        random = check_random_state(self.random_state)
        settings = make_settings(seed=int(random.randint(2**31)), device=self.device)
        everyone = rows if X_target is None else np.vstack([rows, target])
        if not np.ptp(everyone, axis=0).any():
            raise DataError("all rows are the same, so there is nothing to learn from")
        self._standardiser = Standardiser.of(everyone)
        everyone = self._standardiser.apply(everyone)
        self._pca = PCA(min(self.n_components, *everyone.shape), random_state=random).fit(everyone)
        self._length = np.sqrt(self._pca.explained_variance_.sum())

        order = random.permutation(len(rows))
        shuffled, sites = Labelled(self._reduce(rows), classes).take(order), sites[order]
        sources = {str(site): shuffled.take(sites == site) for site in np.unique(sites)}
        reduced = self._reduce(target[random.permutation(len(target))[:TARGET_SAMPLE]])
        n_classes = len(self.classes_)
        delimitation = delimit(sources, {}, reduced, n_classes, settings)
        device = resolve_device(self.device)
        learnt = train(
            sources, delimitation, reduced, n_classes, rows.shape[1] < WIDE, settings, device
        ).learning
        self._classifier = learnt.classifier.calibrated(
            reduced, learnt.estimate.accuracy, learnt.class_shares
        )
        self.sources_ = word_sources(delimitation.ranking)
        self.choices_ = list(map(word_choice, learnt.choices))
        self.estimated_accuracy_ = learnt.estimate.accuracy
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Calibrated probabilities (n, n_classes) for rows of the target."""
        check_is_fitted(self)
        return self._classifier.probabilities(self._reduce(self._checked(X, 1)))

    def predict(self, X: ArrayLike) -> np.ndarray:
        numbers = self.predict_proba(X).argmax(axis=1)
        return self.classes_[numbers]

    def _checked(self, X: ArrayLike, fewest_rows: int) -> np.ndarray:
        return validate_data(self, X, dtype=np.float64, reset=False, ensure_min_samples=fewest_rows)

    def _reduce(self, rows: np.ndarray) -> np.ndarray:
        rows = self._standardiser.apply(rows)
        return ((rows - self._pca.mean_) @ self._pca.components_.T / self._length).astype(
            np.float32
        )
