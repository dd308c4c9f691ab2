"""Options that say how a site's data is read, and what a study is to give."""

import argparse
from pathlib import Path
from typing import Any

from camdot.client.data.options import DATA_OPTIONS, REPEATABLE
from camdot.common.settings import DEFAULT_RECALL

_MODEL = "a Hugging Face name, name@revision, or a folder"
_OPTIONS = {
    "label": ("COLUMN", "a table's label column: its name, or its number from 1"),
    "classes": ("FILE", "maps a site's own labels to the common ones"),
    "embedder": ("MODEL", f"the model that embeds pictures: {_MODEL}"),
    "text_embedder": ("MODEL", f"the model that embeds text: {_MODEL}"),
    "missing": ("CODE", "a number or word that means no value; 'none' if no number does"),
    "category": ("COLUMN", "a column of categories, whatever its values look like"),
    "text": ("COLUMN", "a column of free text"),
    "id": ("COLUMN", "the column that identifies the rows"),
    "ignore": ("COLUMN", "a column to leave out"),
    "sheet": ("NAME", "the sheet of a workbook"),
    "encoding": ("NAME", "the encoding of text that is not UTF-8, UTF-16 or Windows-1252"),
}


def add_data_options(parser: argparse.ArgumentParser, *, without: tuple[str, ...] = ()) -> None:
    group = parser.add_argument_group("data options", "Codes and columns may be given repeatedly.")
    for name in (name for name in DATA_OPTIONS if name not in without):
        group.add_argument(
            f"--{name.replace('_', '-')}",
            metavar=_OPTIONS[name][0],
            help=_OPTIONS[name][1],
            type=Path if name == "classes" else str,
            action="append" if name in REPEATABLE else "store",
        )


def data_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The keywords for `read`."""
    return {name: getattr(arguments, name) for name in DATA_OPTIONS if name in arguments}


def add_result_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="where results go")
    parser.add_argument(
        "--normal", type=Path, metavar="DATA", help="clean rows to train the anomaly head on"
    )
    add_search_options(parser)


def add_search_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--find", metavar="CLASS", help="flag the rows to look at for this class")
    parser.add_argument(
        "--recall",
        type=float,
        metavar="SHARE",
        help=f"with --find, the share of the class to find (default: {DEFAULT_RECALL})",
    )


def add_drift_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--accept-drift",
        action="store_true",
        help="go on even if the rows plainly have another unit, coding or kind",
    )
