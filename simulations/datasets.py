"""The six suites. In a suite, each site is the target in turn and the others are its sources."""

from pathlib import Path

import numpy as np
import pandas as pd

from camdot.client.dataset import Matrix
from camdot.client.readers import read
from camdot.common.errors import DataError

Sites = dict[str, tuple[Matrix, np.ndarray]]

# Name: the folder under the data root, and its sites' files.
SUITES = {
    "Office-Caltech SURF": ("office-caltech/surf", "*.mat"),
    "Office-Caltech DINOv2": ("office-caltech/dinov2-small", "*.npz"),
    "Heart disease": ("heart-disease", "processed.*.data"),
    "Gas drift": ("gas-drift", "*.dat"),
    "Amazon reviews": ("amazon-reviews", "*.svmlight"),
    "Digits": ("digits", "*.npz"),
}


def load_suite(name: str, root: Path) -> Sites:
    return read_suite(name, root / SUITES[name][0])


def read_suite(name: str, folder: Path) -> Sites:
    """Each site's rows and labels. Missing values are NaN."""
    pattern = SUITES[name][1]
    files = sorted(folder.glob(pattern))
    if len(files) < 2:
        raise DataError(f"{folder} should hold a file {pattern} for each of its sites")
    if name == "Heart disease":
        return {file.stem.removeprefix("processed."): _heart_disease(file) for file in files}
    datasets = {file.stem: read(file, labelled=True) for file in files}
    return {site: (d.numbers, np.asarray(d.labels)) for site, d in datasets.items()}


def _heart_disease(file: Path) -> tuple[np.ndarray, np.ndarray]:
    """Hungary records only the presence of disease, so the grades 1 to 4 become one class."""
    table = pd.read_csv(file, header=None, na_values="?").to_numpy(float)
    return table[:, :-1], np.where(table[:, -1] > 0, "1", "0")
