"""What the four detectors share as scikit-learn estimators."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils import Tags, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor

from camdot.common.devices import resolve_device
from camdot.common.errors import DataError, SettingsError
from camdot.common.models.training import false_alarm_threshold, held_out_count
from camdot.estimators.standardising import Standardiser

_SHARE = {"target_type": Real, "min_val": 0, "max_val": 1, "include_boundaries": "neither"}
_NUMBERS: dict[str, dict[str, Any]] = {
    "false_alarm_rate": _SHARE,
    "nu": _SHARE,
    "learning_rate": {"target_type": Real, "min_val": 0, "include_boundaries": "neither"},
    "weight_decay": {"target_type": Real, "min_val": 0},
    "epochs": {"target_type": Integral, "min_val": 0},
    "pretrain_epochs": {"target_type": Integral, "min_val": 0},
    "code_size": {"target_type": Integral, "min_val": 1},
    "tail_size": {"target_type": Integral, "min_val": 2},
    "alpha": {"target_type": Integral, "min_val": 1},
}
_CHOSEN_WHEN_NONE = {"epochs", "pretrain_epochs", "code_size"}


@dataclass(kw_only=True, repr=False, eq=False)
class Detector(BaseEstimator):
    """Takes rows (n, columns) or pictures (n, height, width) or (n, channels, height, width)."""

    false_alarm_rate: float = 0.05
    device: str = "auto"
    random_state: int | np.random.RandomState | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def _begin_fit(self) -> torch.Generator:
        for name, value in self.get_params().items():
            if name in _NUMBERS and not (value is None and name in _CHOSEN_WHEN_NONE):
                try:
                    check_scalar(value, name, **_NUMBERS[name])
                except (TypeError, ValueError) as error:
                    raise SettingsError(str(error)) from None
        self.device_ = resolve_device(self.device)
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        return torch.Generator().manual_seed(int(seed))

    def _validate(self, *data: ArrayLike, **options: Any) -> Any:
        try:
            return validate_data(self, *data, dtype=np.float32, allow_nd=True, **options)
        except ValueError as error:
            raise DataError(str(error)) from None

    def _tensor(self, array: np.ndarray, *, fitting: bool = False) -> Tensor:
        if array.ndim > 4 or array.size == 0:
            raise DataError(
                f"X has shape {array.shape}; give (n, columns), (n, height, width) "
                "or (n, channels, height, width)"
            )
        if fitting:
            self.input_shape_, self._standardiser = array.shape[1:], Standardiser.of(array)
        elif array.shape[1:] != self.input_shape_:
            raise DataError(f"X has rows of shape {array.shape[1:]}; fit saw {self.input_shape_}")
        rows = torch.tensor(
            np.ascontiguousarray(self._standardiser.apply(array)), device=self.device_
        )
        return rows[:, None] if rows.ndim == 3 else rows

    def _rows(self, X: ArrayLike) -> Tensor:
        check_is_fitted(self, "offset_")
        return self._tensor(self._validate(X, reset=False))


class OneClassDetector(OutlierMixin, Detector, ABC):
    """Learns from normal rows. A fifth of them, or 1,000 at most, only set the threshold."""

    @abstractmethod
    def _learn(self, rows: Tensor, generator: torch.Generator) -> None: ...

    @abstractmethod
    def _anomaly_scores(self, rows: Tensor) -> np.ndarray: ...

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        generator = self._begin_fit()
        rows = self._tensor(self._validate(X, ensure_min_samples=3), fitting=True)
        rows = rows[torch.randperm(len(rows), generator=generator)]
        n_held_out = max(1, held_out_count(len(rows)))
        self._learn(rows[n_held_out:], generator)
        self._calibrate(rows, n_held_out)
        return self

    def _calibrate(self, rows: Tensor, n_held_out: int) -> None:
        self.offset_ = -false_alarm_threshold(
            self._anomaly_scores(rows[:n_held_out]), self.false_alarm_rate
        )

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """One score a row. Higher is more normal."""
        return -self._anomaly_scores(self._rows(X))

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """The score less `offset_`: negative for an anomaly."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> np.ndarray:
        """1 for a normal row and -1 for an anomaly."""
        return np.where(self.decision_function(X) < 0, -1, 1)
