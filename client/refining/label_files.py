"""The labels that a user hands back, as a spreadsheet or a program leaves them."""

import os
import re
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any

import numpy as np

from camdot.client.data.labels import as_text
from camdot.client.data.names import canonical, category_key, listed, tidy, value_key
from camdot.client.data.reading import read
from camdot.client.results.to_label import distinct_ids
from camdot.common.errors import DataError
from camdot.common.protocol.limits import MAX_CLASSES

_ALIKE = 0.75


def read_labels(labels: Any, ids: np.ndarray, classes: Any) -> dict[int, str]:
    """By row. `labels` is a table of `id` and `label`, a mapping by id, or one entry a row."""
    if isinstance(labels, str | os.PathLike) or hasattr(labels, "columns"):
        table = read(labels, classes=classes, label="label", id="id", only_labels=True, shared=True)
        if table.unmatched or table.label_column is None or table.ids is None:
            raise DataError("the labels need the columns 'id' and 'label', as in to-label.csv")
        pairs = [] if table.labels is None else list(zip(table.ids, table.labels, strict=True))
    elif isinstance(labels, Mapping) or (hasattr(labels, "iloc") and len(labels) != len(ids)):
        pairs = [(str(name), canonical(label)) for name, label in labels.items()]
    elif np.shape(labels) == ids.shape:
        pairs = list(
            zip(map(str, distinct_ids(ids)), as_text(np.asarray(labels, object)), strict=True)
        )
    else:
        raise DataError(f"give the labels by id, or one for each of the {len(ids):,} rows")
    given = _by_row([(name, _typed(label)) for name, label in pairs if label], distinct_ids(ids))
    if not given:
        raise DataError("no row has a label yet; fill in the column 'label' from the top")
    return given


def _typed(cell: str) -> str:
    """Without the mark that keeps a spreadsheet from running it."""
    return re.sub(r"^'(?=\s*[=@+-])", "", tidy(cell))


def _by_row(pairs: list[tuple[str, str]], ids: np.ndarray) -> dict[int, str]:
    exact = {tidy(str(name)): row for row, name in enumerate(ids.tolist())}
    # A spreadsheet drops an id's leading zeros, and may change its case.
    loose: dict[str, int | None] = {}
    if any(_typed(name) not in exact for name, _ in pairs):
        for name, number in exact.items():
            loose[value_key(name)] = None if value_key(name) in loose else number
    given: dict[int, str] = {}
    rows = [exact.get(_typed(name), loose.get(value_key(_typed(name)))) for name, _ in pairs]
    if unknown := [name for (name, _), row in zip(pairs, rows, strict=True) if row is None]:
        raise DataError(
            f"the labels have ids that no row of the data has: {listed(unknown)}. Give the data "
            "that they were made for, and keep a spreadsheet from changing the ids"
        )
    for (name, label), row in zip(pairs, rows, strict=True):
        assert row is not None
        if category_key(first := given.setdefault(row, label)) != category_key(label):
            raise DataError(f"id {name!r} has two labels, {listed([first, label])}; keep one")
    return given


def new_classes(labels: Sequence[str], known: Sequence[str]) -> list[str]:
    """The labels that are no class yet. One that looks like a typing slip is an error."""
    names = {category_key(name): name for name in known}
    if not any(category_key(label) in names for label in labels):
        raise DataError(
            f"none of the labels ({listed(dict.fromkeys(labels))}) is a class of the model "
            f"({listed(known)}); write them as the model does, or map them with --classes"
        )
    for label in sorted(set(labels), key=lambda label: (-labels.count(label), label)):
        if (key := category_key(label)) in names:
            continue
        if meant := [name for other, name in names.items() if _is_slip(key, other)]:
            raise DataError(
                f"the label {label!r} is no class, and looks like {listed(meant)}. Correct it or, "
                "if it is a new class, give it a name that differs more"
            )
        names[key] = label
        if len(names) > MAX_CLASSES:
            raise DataError(f"the labels take more than {MAX_CLASSES:,} values")
    return list(names.values())[len({*map(category_key, known)}) :]


def _is_slip(typed: str, known: str) -> bool:
    # Classes are often numbered: stage 3 is no slip for stage 2.
    if re.sub(r"\d+", "0", typed) == re.sub(r"\d+", "0", known):
        return False
    is_near = SequenceMatcher(None, typed, known).ratio() >= _ALIKE
    return (
        is_near
        or sorted(typed) == sorted(known)
        or known.startswith(typed)
        or typed.strip(".,;:?!") == known
    )
