"""Class names, and the `--classes` mapping from a site's own names to the common ones."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from camdot.client.data.dataset import Dataset, LabelType
from camdot.client.data.names import canonical, listed, value_key
from camdot.common.errors import DataError

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")


def as_text(values: np.ndarray) -> np.ndarray:
    """Canonical text for each value, worked out once per distinct value."""
    if values.dtype == object:
        names = {value: canonical(value) for value in set(values.tolist())}
        return np.array([names.get(value, "") for value in values.tolist()], dtype=object)
    distinct, positions = np.unique(values, return_inverse=True)
    return np.array([canonical(value) for value in distinct], dtype=object)[positions]


def holds_text(values: Any) -> bool:
    return values.dtype.kind in "SUT" or (
        values.dtype == object and any(isinstance(v, str | bytes) for v in set(values.tolist()))
    )


def label_type(names: Collection[str]) -> LabelType:
    """The type that holds all of these class names, and gives them back as they are."""
    if all(name.lower() in ("true", "false") for name in names):
        return "boolean"
    if all(_INTEGER.fullmatch(name) for name in names):
        return "integer"
    return "float" if all(_DECIMAL.fullmatch(name) for name in names) else "text"


def typed(names: Sequence[str], kind: LabelType) -> np.ndarray:
    if kind == "boolean":
        return np.array([name.lower() == "true" for name in names])
    return np.array(names, object).astype({"text": object, "integer": int, "float": float}[kind])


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
