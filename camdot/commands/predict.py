"""`camdot predict`."""

import argparse
from pathlib import Path
from typing import Any

from camdot.commands.data_options import add_embedder_option, add_label_option
from camdot.common.errors import SettingsError


def register(commands: Any) -> None:
    parser = commands.add_parser("predict", help="label new rows with a study's model")
    parser.add_argument("model", type=Path, metavar="MODEL", help="a model.camdot file")
    parser.add_argument("data", type=Path, metavar="DATA", help="a file or a folder of pictures")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.csv", help="what to write")
    add_label_option(parser)
    add_embedder_option(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from camdot.client.results.model import load

    out = arguments.out
    for given in (arguments.model, arguments.data):
        if out.exists() and given.exists() and out.samefile(given):
            raise SettingsError(f"--out would overwrite {given}; choose another file")
    count = load(arguments.model).write_predictions(
        arguments.data, out, arguments.label, arguments.embedder
    )
    print(f"Wrote {count:,} predictions to {out}")
