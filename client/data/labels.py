"""Class names, and the `--classes` mapping from a site's own names to the common ones."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from camdot.client.data.dataset import Dataset, LabelType
from camdot.client.data.names import canonical, category_key, is_number_text, label_text, listed
from camdot.common.errors import DataError
from camdot.common.protocol.limits import MIN_GROUP

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_MOST_GRADES = 20
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")


def as_text(values: np.ndarray, name_of: Callable[[object], str] = canonical) -> np.ndarray:
    """Canonical text for each value, worked out once per distinct value."""
    if values.dtype == object:
        names = {value: name_of(value) for value in set(values.tolist())}
        return np.array([names.get(value, "") for value in values.tolist()], dtype=object)
    distinct, positions = np.unique(values, return_inverse=True)
    return np.array([name_of(value) for value in distinct], dtype=object)[positions]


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


class ClassMap:
    """A label is looked up as it is written, and then however it is spelled."""

    def __init__(self, pairs: Mapping[Any, Any] | list[tuple[str, str]]) -> None:
        self.exact: dict[str, str] = {}
        for own, common in pairs.items() if isinstance(pairs, Mapping) else pairs:
            name = canonical(common)
            if self.exact.setdefault(label_text(own), name) != name:
                both = listed([self.exact[label_text(own)], name])
                raise DataError(f"the class {own!r} is mapped to both {both}; keep one of them")
        self.exact.pop("", None)
        self._by_key = {category_key(own): name for own, name in self.exact.items()}
        self._by_key.pop("", None)

    def __getitem__(self, label: str) -> str:
        return self.exact.get(label, self._by_key.get(category_key(label), label))


def with_common_classes(dataset: Dataset, mapping: ClassMap, *, doubting: bool = True) -> Dataset:
    """Rename the classes in `mapping`, and keep the others."""
    if dataset.labels is None:
        return dataset
    counts = Counter(dataset.labels)
    names = {label: mapping[label] for label in counts}
    unmapped = {
        label: n
        for label, n in counts.items()
        if label and label not in mapping.exact and names[label] == label
    }
    warnings = list(_doubts(unmapped)) if doubting else []
    changes = [f"{own} to {new or 'no label'}" for own, new in sorted(names.items()) if own != new]
    notes = [f"--classes maps {listed(changes) or 'none of these classes'}"] * bool(mapping.exact)
    names = {label: canonical(name) for label, name in names.items()}
    return replace(
        dataset,
        labels=np.array([names[name] for name in dataset.labels], dtype=object),
        notes=(*dataset.notes, *notes),
        warnings=(*dataset.warnings, *warnings),
    )


def _doubts(counts: dict[str, int]) -> Iterator[str]:
    """About labels that would be merged or dropped. Short codes are likelier meant as written."""
    spellings = defaultdict(list)
    for label in sorted(counts):
        spellings[category_key(label)].append(label)
    for label in spellings.pop("", ()):
        found = f"{counts[label]:,} rows have the label {label!r}"
        advice = (
            f"If it is a class, give it another name with --classes, as in: {label},{label} class"
        )
        if spellings and all(
            len(own[0]) == 2 and own[0].isalpha() and own[0].isupper() for own in spellings.values()
        ):
            raise DataError(
                f"{found}, which may mean no label. {advice}. If not, map it to nothing"
            )
        yield f"{found}, which was read as no label. {advice}"
    for alike in (own for own in spellings.values() if len(own) > 1):
        second, first = sorted(counts[label] for label in alike)[-2:]
        are_codes = (
            all(len(label) <= 2 and label.isalpha() for label in alike)
            and category_key(alike[0]) != "0"
        )
        if are_codes and second >= max(MIN_GROUP, first / 10):
            raise DataError(
                f"the labels {listed(alike)} differ only in case. With --classes, map them to one "
                "name if they are one class, and to different words if they are not"
            )
        yield (
            f"the labels {listed(alike)} were read as one class. If they are not, give them "
            "different names with --classes"
        )


def is_measurement(counts: Mapping[str, int]) -> bool:
    """Whether numeric labels are an amount. Class numbers are few, or each has rows enough."""
    if len(counts) <= _MOST_GRADES or not all(map(is_number_text, counts)):
        return False
    values, sizes = np.array(sorted(map(float, counts))), np.array(list(counts.values()))
    has_thin_tails = (sizes < min(MIN_GROUP, sizes.mean() / 3)).mean() > 0.1
    is_scale = (
        values[0] not in (0, 1) and np.median(np.diff(values)) <= np.diff(values).min() * 1.01
    )
    return bool(has_thin_tails or is_scale or (values % 1).any())
