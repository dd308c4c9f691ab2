"""A model's answers, one for each row, and their CSV form."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
import pyarrow as pa
from pyarrow import csv

from camdot.client.data.dataset import LabelType
from camdot.client.data.labels import typed

if TYPE_CHECKING:
    import pandas as pd

# What a spreadsheet would run as a formula. A signed number is not one.
_FORMULA = re.compile(r"\s*[=@+\-]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


@dataclass(frozen=True, repr=False)
class Predictions:
    """Rows are in input order."""

    ids: np.ndarray
    classes: tuple[str, ...]
    # (rows, classes)
    probabilities: np.ndarray
    # `anomaly_score`, `is_anomaly`, `unknown_score` and `is_unknown`, for the heads in the model.
    heads: dict[str, np.ndarray]
    label_type: LabelType = "text"

    def __repr__(self) -> str:
        return f"Predictions(rows={len(self.ids)}, n_classes={len(self.classes)})"

    @property
    def class_numbers(self) -> np.ndarray:
        return self.probabilities.argmax(axis=1)

    @property
    def labels(self) -> np.ndarray:
        return typed(self.classes, self.label_type)[self.class_numbers]

    @property
    def confidence(self) -> np.ndarray:
        return self.probabilities.max(axis=1)

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame({"id": self.ids, "label": self.labels, **self._scores()})

    def write_csv(self, file: BinaryIO, *, header: bool = True) -> None:
        columns = {
            "id": self.ids if self.ids.dtype.kind == "i" else list(map(_inert, self.ids)),
            "label": pa.array(list(map(_inert, self.classes))).take(self.class_numbers),
            **self._scores(),
            "confidence": self.confidence.astype(np.float64).round(4),
        }
        if header:
            file.write(",".join(columns).encode() + b"\n")
        csv.write_csv(pa.table(columns), file, csv.WriteOptions(include_header=False))

    def _scores(self) -> dict[str, np.ndarray]:
        heads = {n: v if v.dtype == bool else v.astype(np.float32) for n, v in self.heads.items()}
        return {"confidence": self.confidence, **heads}


def _inert(text: str) -> str:
    """Keep a spreadsheet from running `text`."""
    return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
