"""Class names, and the `--classes` mapping from a site's own names to the common ones."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from camdot.client.dataset import Dataset
from camdot.client.spelling import canonical, listed, value_key
from camdot.common.errors import DataError


def as_text(values: np.ndarray) -> np.ndarray:
    """Canonical text for each value, worked out once per distinct value."""
    if values.dtype == object:
        names = {value: canonical(value) for value in set(values.tolist())}
        return np.array([names.get(value, "") for value in values.tolist()], dtype=object)
    distinct, positions = np.unique(values, return_inverse=True)
    return np.array([canonical(value) for value in distinct], dtype=object)[positions]


def class_map(pairs: Mapping[Any, Any] | list[tuple[str, str]]) -> dict[str, str]:
    mapping: dict[str, str] = {}
    for own, common in pairs.items() if isinstance(pairs, Mapping) else pairs:
        name = canonical(common)
        if mapping.setdefault(value_key(own), name) != name:
            both = listed([mapping[value_key(own)], name])
            raise DataError(f"the class {own!r} is mapped to both {both}; keep one of them")
    mapping.pop("", None)
    return mapping


def with_common_classes(dataset: Dataset, mapping: Mapping[str, str]) -> Dataset:
    """Rename the classes in `mapping`, and keep the others."""
    if dataset.labels is None or not mapping:
        return dataset
    names = {name: mapping.get(value_key(name), name) for name in set(dataset.labels)}
    changes = [f"{own} to {new or 'no label'}" for own, new in sorted(names.items()) if own != new]
    return replace(
        dataset,
        labels=np.array([names[name] for name in dataset.labels], dtype=object),
        notes=(*dataset.notes, f"--classes maps {listed(changes) or 'none of these classes'}"),
    )
