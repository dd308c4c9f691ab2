"""A model's answers, one for each row, and their CSV form."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, BinaryIO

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
_MOST_PROBABILITIES = 20


@dataclass(frozen=True, repr=False)
class Predictions:
    """Rows are in input order."""

    ids: np.ndarray
    classes: tuple[str, ...]
    label_type: LabelType
    # (rows, classes). A row that is not judged has the classes' usual shares.
    probabilities: np.ndarray
    is_judged: np.ndarray
    notes: np.ndarray
    # Whether the user gave the label, and a digest of the row by which the model knows that.
    is_given: np.ndarray
    keys: np.ndarray
    # `anomaly_score`, `is_anomaly`, `unknown_score` and `is_unknown`, for the heads in the model.
    heads: dict[str, np.ndarray] = field(default_factory=dict)
    # The rows to look at, for a model that searches for a class.
    flagged: np.ndarray | None = None
    # How the rows, taken together, differ from those that the model was fitted to.
    drift: tuple[str, ...] = ()
    # (rows, 3): the columns that weighed most, in words.
    reasons: np.ndarray | None = None

    def __repr__(self) -> str:
        return f"Predictions(rows={len(self.ids)}, n_classes={len(self.classes)})"

    @cached_property
    def class_numbers(self) -> np.ndarray:
        """-1 for a row that is not judged."""
        return np.where(self.is_judged, self.probabilities.argmax(axis=1), -1)

    @property
    def labels(self) -> np.ndarray:
        """None for a row that is not judged."""
        names = typed(self.classes, self.label_type)
        return (names if self.is_judged.all() else np.array([*names.tolist(), None], object))[
            self.class_numbers
        ]

    @property
    def confidence(self) -> np.ndarray:
        return np.where(self.is_judged, self.probabilities.max(axis=1), np.nan)

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self._columns() | {"label": self.labels})

    def write_csv(self, file: BinaryIO, *, header: bool = True) -> None:
        columns = self._columns()
        for name in columns.keys() - self.heads.keys():
            if columns[name].dtype.kind == "f":
                columns[name] = columns[name].round(4 if name == "confidence" else 6)
        write_table(file, columns, header=header)

    def _columns(self) -> dict[str, np.ndarray]:
        risks = np.where(self.is_judged[:, None], self.probabilities, np.nan)
        shown = self.classes if len(self.classes) <= _MOST_PROBABILITIES else ()
        return {
            "id": self.ids,
            "label": np.array([*self.classes, ""], object)[self.class_numbers],
            "confidence": self.confidence,
            **{n: v if v.dtype == bool else v.astype(np.float32) for n, v in self.heads.items()},
            **{f"probability:{name}": risks[:, c] for c, name in enumerate(shown)},
            "note": self.notes,
            **({} if self.flagged is None else {"flagged": self.flagged}),
            **(
                {}
                if self.reasons is None
                else {f"reason_{n}": r for n, r in enumerate(self.reasons.T, 1)}
            ),
        }


def write_table(file: BinaryIO, columns: Mapping[str, np.ndarray], *, header: bool = True) -> None:
    """As CSV in which a spreadsheet finds nothing to run. NaN and "" are empty cells."""
    if header:
        quoted = (
            n if re.fullmatch(r"[\w:]+", n) else '"' + n.replace('"', '""') + '"' for n in columns
        )
        file.write(",".join(quoted).encode() + b"\n")
    table = pa.table({name: _cells(values) for name, values in columns.items()})
    csv.write_csv(table, file, csv.WriteOptions(include_header=False))


def _cells(values: np.ndarray) -> Any:
    if values.dtype != object:
        return pa.array(values, from_pandas=True)
    texts = pa.array(values, pa.string()).dictionary_encode()
    inert = [_inert(text) or None for text in texts.dictionary.to_pylist()]
    return pa.array(inert, pa.string()).take(texts.indices)


def _inert(text: str) -> str:
    return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
