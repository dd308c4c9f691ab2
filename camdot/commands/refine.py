"""`camdot refine`."""

import argparse
from pathlib import Path
from typing import Any

from camdot.client.results.digest import FILES, digest
from camdot.commands.data_options import (
    add_data_options,
    add_drift_option,
    add_search_options,
    data_options,
)
from camdot.common.errors import SettingsError
from camdot.common.files import check_writable_folder
from camdot.common.settings import make_wanted


def register(commands: Any) -> None:
    parser = commands.add_parser("refine", help="improve a model with some labels of your own")
    parser.add_argument("model", type=Path, metavar="MODEL", help="a model.camdot file")
    parser.add_argument("data", type=Path, metavar="DATA", help="a file or a folder of pictures")
    parser.add_argument(
        "--labels", type=Path, required=True, metavar="FILE", help="to-label.csv, partly filled in"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="where results go")
    add_search_options(parser)
    add_drift_option(parser)
    add_data_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from camdot.client.refining.refinement import refine
    from camdot.client.results.model import load

    out, wanted = arguments.out, make_wanted(arguments.find, arguments.recall)
    check_writable_folder(out)
    if any((out / name).resolve() == arguments.data.resolve() for name in FILES):
        raise SettingsError(f"--out would overwrite {arguments.data}; choose another folder")
    given = arguments.data, arguments.labels, wanted, arguments.accept_drift
    result = refine(load(arguments.model), *given, data_options(arguments))
    result.save(out)
    print(digest(result.to_dict(), out))
