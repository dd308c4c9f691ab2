"""Generated sites of any size, with classes that overlap and a shift between sites."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

TARGET = "site0000"
Sample = tuple[np.ndarray, np.ndarray]
_CLASSES = 10
_FACTORS = 16


def make_site(number: int, n_rows: int, width: int) -> Sample:
    world, random = np.random.default_rng(0), np.random.default_rng([1, number])
    centres = world.standard_normal((_CLASSES, _FACTORS), np.float32)
    loadings = world.standard_normal((_FACTORS, width), np.float32) / np.float32(_FACTORS**0.5)
    labels = random.integers(_CLASSES, size=n_rows)
    shift = 0.4 * random.standard_normal(_FACTORS, np.float32)
    rows = random.standard_normal((n_rows, width), np.float32)
    rows *= 0.5
    rows += (centres[labels] + shift + random.standard_normal((n_rows, _FACTORS), "f")) @ loadings
    return rows, labels


def make_sites(n_sites: int, n_rows: int, width: int) -> dict[str, Sample]:
    return {f"site{number:04}": make_site(number, n_rows, width) for number in range(n_sites)}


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
