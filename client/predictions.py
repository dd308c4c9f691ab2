"""A model's answers, one for each row, and their CSV form."""

import re
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import pyarrow as pa
from pyarrow import csv

# What a spreadsheet would run as a formula. A signed number is not one.
_FORMULA = re.compile(r"\s*[=@+\-]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


@dataclass(frozen=True)
class Predictions:
    """Rows are in input order."""

    ids: np.ndarray
    classes: tuple[str, ...]
    # (rows, classes)
    probabilities: np.ndarray
    # `anomaly_score`, `is_anomaly`, `unknown_score` and `is_unknown`, for the heads in the model.
    heads: dict[str, np.ndarray]

    @property
    def class_numbers(self) -> np.ndarray:
        return self.probabilities.argmax(axis=1)

    @property
    def labels(self) -> np.ndarray:
        return np.array(self.classes, object)[self.class_numbers]

    @property
    def confidence(self) -> np.ndarray:
        return self.probabilities.max(axis=1)

    def write_csv(self, file: BinaryIO, *, header: bool = True) -> None:
        ids = self.ids if self.ids.dtype.kind == "i" else list(map(_inert, self.ids))
        columns = {
            "id": ids,
            "label": pa.array(list(map(_inert, self.classes))).take(self.class_numbers),
            "confidence": self.confidence.astype(np.float64).round(4),
            **{
                name: values if values.dtype == bool else values.astype(np.float32)
                for name, values in self.heads.items()
            },
        }
        if header:
            file.write(",".join(columns).encode() + b"\n")
        csv.write_csv(pa.table(columns), file, csv.WriteOptions(include_header=False))


def _inert(text: str) -> str:
    """Keep a spreadsheet from running `text`."""
    return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
