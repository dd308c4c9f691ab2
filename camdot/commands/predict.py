"""`camdot predict`."""

import argparse
from pathlib import Path
from typing import Any

from camdot.commands.data_options import add_data_options, add_drift_option, data_options
from camdot.common.errors import SettingsError

_DRIFTS_SHOWN = 12


def register(commands: Any) -> None:
    parser = commands.add_parser("predict", help="label new rows with a study's model")
    parser.add_argument("model", type=Path, metavar="MODEL", help="a model.camdot file")
    parser.add_argument("data", type=Path, metavar="DATA", help="a file or a folder of pictures")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.csv", help="what to write")
    parser.add_argument(
        "--explain", action="store_true", help="for a table, add the columns that weighed most"
    )
    add_drift_option(parser)
    add_data_options(parser, without=("classes",))
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from camdot.client.results.model import load

    out = arguments.out
    for given in (arguments.model, arguments.data):
        if out.exists() and given.exists() and out.samefile(given):
            raise SettingsError(f"--out would overwrite {given}; choose another file")
    model = load(arguments.model)
    written = model.write_predictions(
        arguments.data, out, arguments.accept_drift, arguments.explain, data_options(arguments)
    )
    lines = [f"Drift: {text}." for text in written.drift[:_DRIFTS_SHOWN]]
    if len(written.drift) > _DRIFTS_SHOWN:
        lines.append(f"Drift: {len(written.drift) - _DRIFTS_SHOWN:,} more columns have changed.")
    if written.unlabelled:
        lines.append(f"{written.unlabelled:,} rows got no label. The column 'note' says why.")
    if model.search:
        name = model.classes[model.search.class_number]
        lines.append(f"Flagged {written.flagged:,} rows to look at for {name!r}.")
    print("\n".join([*lines, f"Wrote {written.rows:,} predictions to {out}"]))
