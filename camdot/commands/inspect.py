"""`camdot inspect`."""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from camdot.commands.data_options import add_data_options, data_options

if TYPE_CHECKING:
    from camdot.client.data.dataset import Dataset

_SHOWN_LINES = 40
_SHOWN_VALUES = 5


def register(commands: Any) -> None:
    parser = commands.add_parser("inspect", help="show how data is read, and what is wrong with it")
    parser.add_argument("data", type=Path, metavar="DATA", help="a file, or a folder of pictures")
    add_data_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from camdot.client.data.reading import read

    dataset = read(arguments.data, **data_options(arguments))
    print("\n".join(_describe(dataset)))


def _describe(dataset: "Dataset") -> Iterator[str]:
    from camdot.client.data.checks import find_faults
    from camdot.client.data.names import listed

    widths = f"{dataset.numbers.shape[1]:,} of numbers, {len(dataset.categories):,} of categories"
    yield f"Rows: {dataset.n_rows:,}\nColumns: {widths}"
    yield from _section("Read as", list(dataset.notes))
    yield from _section("Columns", list(_columns(dataset)))
    if dataset.labels is None:
        yield "\nNo labels: fine for a target. For a source, name their column with --label."
    else:
        counts = Counter(label for label in dataset.labels if label).most_common()
        yield from _section("Classes", [f"{listed([name])}: {n:,} rows" for name, n in counts])
    yield from _section("Worth checking", find_faults(dataset) or ["nothing"])


def _columns(dataset: "Dataset") -> Iterator[str]:
    import numpy as np

    from camdot.client.data.names import find_vectors, listed, whole_names

    def line(name: str, content: str, n_missing: int) -> str:
        return f"{listed([name]):<20} {content}" + (f"; {n_missing:,} missing" if n_missing else "")

    vectors = find_vectors(dataset.names)
    for name, places in vectors.items():
        content = (
            f"{'free text, as ' * (name in dataset.texts)}an embedding of {len(places):,} numbers"
        )
        yield line(name, content, int(np.isnan(dataset.numbers[:, places[0]]).sum()))
    for position, name in enumerate(whole_names(dataset.names)):
        if name in vectors:
            continue
        column = dataset.numbers[:, position]
        values = column[~np.isnan(column)]
        content = "empty"
        if len(values):
            content = f"numbers from {values.min():g} to {values.max():g}, mean {values.mean():g}"
        yield line(name, content, len(column) - len(values))
    for name, texts in dataset.categories.items():
        counts = Counter(texts)
        n_missing = counts.pop("", 0)
        commonest = listed(value for value, _ in counts.most_common(_SHOWN_VALUES))
        more = ", ..." if len(counts) > _SHOWN_VALUES else ""
        yield line(name, f"{len(counts):,} categories: {commonest}{more}", n_missing)


def _section(title: str, lines: list[str]) -> Iterator[str]:
    if lines:
        yield f"\n{title}"
    yield from (f"  {line}" for line in lines[:_SHOWN_LINES])
    if len(lines) > _SHOWN_LINES:
        yield f"  and {len(lines) - _SHOWN_LINES:,} more"
