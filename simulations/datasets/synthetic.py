"""Generated sites of any size, with classes that overlap and a shift between sites."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

TARGET = "site0000"
Sample = tuple[np.ndarray, np.ndarray]
_FACTORS = 16


def make_site(number: int, n_rows: int, width: int, n_classes: int = 10) -> Sample:
    world, random = np.random.default_rng(0), np.random.default_rng([1, number])
    centres = world.standard_normal((n_classes, _FACTORS), np.float32)
    loadings = world.standard_normal((_FACTORS, width), np.float32) / np.float32(_FACTORS**0.5)
    labels = random.integers(n_classes, size=n_rows)
    shift = 0.4 * random.standard_normal(_FACTORS, np.float32)
    rows = random.standard_normal((n_rows, width), np.float32)
    rows *= 0.5
    rows += (centres[labels] + shift + random.standard_normal((n_rows, _FACTORS), "f")) @ loadings
    return rows, labels


def make_sites(n_sites: int, n_rows: int, width: int, n_classes: int = 10) -> dict[str, Sample]:
    return {
        f"site{number:04}": make_site(number, n_rows, width, n_classes) for number in range(n_sites)
    }


def make_patients(number: int, n_rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    """A table of 35 measurements with gaps and 15 categories, and a yes-or-no outcome."""
    weights, random = (
        np.random.default_rng(0).normal(0, 0.3, 35),
        np.random.default_rng([2, number]),
    )
    values = random.normal(random.normal(0, 0.1, 35), 1, (n_rows, 35))
    codes = random.integers(6, size=(n_rows, 15))
    risks = values @ weights + (values[:, 0] > 1) + (codes[:, 0] == 1) - (codes[:, 1] > 3) - 1
    values = np.where(random.random(values.shape) < 0.03, np.nan, (50 + 10 * values).round(2))
    columns = {f"measure{j}": column for j, column in enumerate(values.T)}
    columns |= {f"kind{j}": np.array([*"abcdef"], object)[own] for j, own in enumerate(codes.T)}
    return pd.DataFrame(columns), (risks + random.logistic(size=n_rows) > 0).astype(int)


def as_table(site: Sample) -> pa.Table:
    rows, labels = site
    columns = {f"x{number}": column.round(4) for number, column in enumerate(rows.T)}
    return pa.table({**columns, "label": labels})


def write_sites(folder: Path, sites: dict[str, Sample]) -> list[Path]:
    folder.mkdir()
    paths = [folder / f"{name}.csv" for name in sites]
    for path, site in zip(paths, sites.values(), strict=True):
        csv.write_csv(as_table(site), path)
    return paths
