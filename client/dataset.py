"""A site's data as read, whatever the format it came in."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from scipy import sparse

Matrix: TypeAlias = np.ndarray | sparse.csr_array


@dataclass(frozen=True)
class Dataset:
    """Rows in input order. Text arrays hold `str` objects, with "" for a missing value."""

    # (rows, numeric columns), float32 or float64; NaN is missing, and nothing is infinite.
    numbers: Matrix
    # One per numeric column. None for a bare matrix, whose columns are matched by position.
    # A table without a header names its columns by their number in the file: "1", "2", ...
    names: tuple[str, ...] | None = None
    # Text columns by name. The label and id columns are not among them.
    categories: Mapping[str, np.ndarray] = field(default_factory=dict)
    labels: np.ndarray | None = None
    ids: np.ndarray | None = None
    # True when the format leaves out trailing zero columns (svmlight), so width is a minimum.
    open_width: bool = False
    # For pictures: the model that embedded them, as the user named it, and a digest of it.
    embedder: str | None = None
    embedder_digest: str | None = None
    # How the data was read, and what looks wrong with it, in the user's terms.
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def n_rows(self) -> int:
        return self.numbers.shape[0]
