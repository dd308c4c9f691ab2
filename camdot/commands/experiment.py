"""`camdot experiment`."""

import argparse
from importlib import import_module
from pathlib import Path
from typing import Any

from camdot.common.errors import SettingsError
from camdot.simulations.options import ExperimentOptions

# Name: the module under camdot.simulations whose `run(options)` is the experiment.
_EXPERIMENTS = {
    "suites": "suites",
    "one-class": "one_class",
    "open-set": "open_set",
}


def register(commands: Any) -> None:
    parser = commands.add_parser("experiment", help="measure CAMDOT beside other methods")
    parser.add_argument("name", choices=_EXPERIMENTS)
    parser.add_argument("--data", type=Path, metavar="DIR", help="the folder of data sets")
    parser.add_argument("--out", type=Path, metavar="DIR", required=True, help="where results go")
    parser.add_argument("--quick", action="store_true", help="a short run, with rougher figures")
    parser.add_argument(
        "--seeds", type=int, default=ExperimentOptions.seeds, metavar="N", help="seeds to average"
    )
    parser.add_argument("--device", default=ExperimentOptions.device, help="auto, cpu or cuda")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    if arguments.seeds < 1:
        raise SettingsError(f"--seeds must be 1 or more, not {arguments.seeds}")
    options = ExperimentOptions(
        arguments.out, arguments.data, arguments.quick, arguments.seeds, arguments.device
    )
    import_module(f"camdot.simulations.{_EXPERIMENTS[arguments.name]}").run(options)
