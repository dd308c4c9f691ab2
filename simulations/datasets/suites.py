"""The suites. In a suite, each site is the target in turn and the others are its sources."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from camdot.client.data.labels import label_type, typed
from camdot.client.data.reading import read
from camdot.client.features.space import Space
from camdot.common.errors import DataError
from camdot.common.models.rows import Labelled

Sites = dict[str, tuple[Any, np.ndarray]]

# Name: the folder under the data root, and its sites' files.
SUITES = {
    "Office-Caltech SURF": ("office-caltech/surf", "*.mat"),
    "Office-Caltech DINOv2": ("office-caltech/dinov2-small", "*.npz"),
    "Heart disease": ("heart-disease", "processed.*.data"),
    "Gas drift": ("gas-drift", "*.dat"),
    "Amazon reviews": ("amazon-reviews", "*.svmlight"),
    "Digits": ("digits", "*.npz"),
    "EMG gestures": ("emg-gestures", "*.npz"),
    "Review sentences": ("review-sentences", "*.csv"),
    "Hotel bookings": ("tables/hotel-bookings", "*.csv"),
    "Stroke trial": ("tables/stroke-trial", "*.csv"),
    "SUPPORT2": ("tables/support2", "*.csv"),
    "Bank marketing": ("tables/bank-marketing", "*.csv"),
    "Software defects": ("tables/software-defects", "*.csv"),
    "Diabetes readmission": ("tables/diabetes-readmission", "*.csv"),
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
    if pattern == "*.csv":
        return {file.stem: _table(file) for file in files}
    datasets = {file.stem: read(file, labelled=True) for file in files}
    labels = {site: list(np.asarray(dataset.labels)) for site, dataset in datasets.items()}
    kind = label_type(set().union(*labels.values()))
    return {site: (d.numbers, typed(labels[site], kind)) for site, d in datasets.items()}


def reduce_site(space: Space, site: tuple[Any, np.ndarray]) -> Labelled:
    """A site's real rows in a study's space, for the methods that it is compared with."""
    rows = space.project(space.encoding.encode(read(site[0])))
    return Labelled(rows, space.encoding.columns.class_numbers(site[1]))


def _table(file: Path) -> tuple[pd.DataFrame, np.ndarray]:
    # `None` is a category in one of the tables.
    table = pd.read_csv(file, keep_default_na=False, na_values="", low_memory=False)
    return table.drop(columns="label"), table["label"].to_numpy(object)


def _heart_disease(file: Path) -> tuple[np.ndarray, np.ndarray]:
    """Hungary records only the presence of disease, so the grades 1 to 4 become one class."""
    table = pd.read_csv(file, header=None, na_values="?").to_numpy(float)
    return table[:, :-1], (table[:, -1] > 0).astype(int)
