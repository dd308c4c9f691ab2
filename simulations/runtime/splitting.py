"""Dealing one data set out to several sites."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from camdot.client.data.dataset import Dataset
from camdot.common.errors import DataError, SettingsError
from camdot.common.protocol.limits import MIN_ROWS
from camdot.common.seeds import random_stream
from camdot.simulations.runtime.site_names import MAX_SITES, name_sites

MAX_SKEW = 100


def site_names(n_sites: Any, skew: Any) -> list[str]:
    """Check the options of a split, and name its sites."""
    for flag, value, kind, low, high in (
        ("--split", n_sites, int, 2, MAX_SITES),
        ("--skew", skew, float, 0, MAX_SKEW),
    ):
        try:
            allowed = low <= TypeAdapter(kind).validate_python(value, strict=True) <= high
        except ValidationError:
            allowed = False
        if not allowed:
            raise SettingsError(f"{flag} must be from {low} to {high:,}, not {value!r}")
    return [f"site{number}" for number in range(1, n_sites + 1)]


def sole_data(sites: Any) -> Any:
    """The data set to split: given bare, or as the only entry of a list or mapping of sites."""
    are_paths = isinstance(sites, list | tuple) and all(
        isinstance(site, str | os.PathLike) for site in sites
    )
    if not are_paths and not isinstance(sites, Mapping):
        return sites
    if len(sites) != 1:
        raise SettingsError(f"--split divides one data set, and {len(sites)} were given")
    return next(iter(name_sites(sites).values()))


def split_dataset(dataset: Dataset, names: list[str], skew: float, seed: int) -> dict[str, Dataset]:
    """Sites of equal size. Rows keep their order, and their number in the whole as their id."""
    if dataset.n_rows < MIN_ROWS * len(names):
        raise DataError(
            f"{dataset.n_rows:,} rows are too few for --split {len(names)}: each site needs "
            f"{MIN_ROWS}, so there can be {dataset.n_rows // MIN_ROWS:,} at most"
        )
    random = random_stream(seed, "split")
    owners = random.permutation(dataset.n_rows) % len(names)
    if skew and dataset.labels is not None:
        classes = np.unique(dataset.labels.astype(str), return_inverse=True)[1]
        counts = _skewed_counts(np.bincount(classes), np.bincount(owners), skew, random)
        by_class = np.lexsort((random.random(len(classes)), classes))
        owners[by_class] = np.repeat(np.tile(range(len(names)), len(counts)), counts.ravel())
    if dataset.ids is None:
        dataset = replace(dataset, ids=np.arange(1, dataset.n_rows + 1))
    shares = np.split(np.argsort(owners, kind="stable"), np.bincount(owners).cumsum()[:-1])
    return {name: dataset.take(rows) for name, rows in zip(names, shares, strict=True)}


def _skewed_counts(
    class_sizes: np.ndarray, site_sizes: np.ndarray, skew: float, random: np.random.Generator
) -> np.ndarray:
    """Rows by (class, site). Each site draws its class shares from a Dirichlet distribution."""
    concentrations = class_sizes / class_sizes.mean() / max(skew, 1e-9)
    counts, left = np.zeros((len(class_sizes), len(site_sizes)), int), class_sizes.copy()
    # The last sites to draw get what is left, so no site is always last.
    for site in random.permutation(len(site_sizes)):
        shares = random.dirichlet(concentrations) + 1e-12
        while short := site_sizes[site] - counts[:, site].sum():
            chances = shares * (left > 0)
            drawn = np.minimum(random.multinomial(short, chances / chances.sum()), left)
            counts[:, site] += drawn
            left -= drawn
    return counts
