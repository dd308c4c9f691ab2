"""Options that say how a site's data is read."""

import argparse
from pathlib import Path
from typing import Any

from camdot.common.settings import DEFAULT_RECALL


def add_label_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--label", metavar="COLUMN", help="a table's label column: its name, or its number from 1"
    )


def add_data_options(parser: argparse.ArgumentParser) -> None:
    add_label_option(parser)
    add_embedder_option(parser)
    parser.add_argument(
        "--classes", type=Path, metavar="FILE", help="maps a site's own labels to the common ones"
    )


def add_embedder_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--embedder",
        metavar="MODEL",
        help="the model that embeds pictures: a Hugging Face name or a folder",
    )


def data_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The keywords for `read`."""
    return {name: getattr(arguments, name) for name in ("label", "classes", "embedder")}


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
