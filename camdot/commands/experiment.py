"""`camdot experiment`."""

import argparse
from dataclasses import fields
from importlib import import_module
from pathlib import Path
from typing import Any

from camdot.common.errors import SettingsError
from camdot.common.files import check_writable_folder
from camdot.simulations.options import FEATURES, ExperimentOptions

# Name: the module under camdot.simulations whose `run(options)` is the experiment, and its help.
_EXPERIMENTS = {
    "office-caltech": ("experiments.office_caltech", "the paper's tasks and comparators"),
    "spirals": ("experiments.spirals", "the paper's spirals, from 3, 6 and 9 sources"),
    "suites": ("experiments.suites", "tables, sensors, pictures and text, beside peers"),
    "privacy": ("experiments.privacy", "accuracy against epsilon, with every source private"),
    "one-class": ("experiments.one_class", "the anomaly detectors on MNIST"),
    "open-set": ("experiments.open_set", "the detectors of unknown classes"),
    "speed": ("benchmarks.speed", "time and memory of each feature, beside its peer"),
}


def register(commands: Any) -> None:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--data", type=Path, metavar="DIR", help="the folder of data sets")
    common.add_argument("--out", type=Path, metavar="DIR", required=True, help="where results go")
    common.add_argument("--quick", action="store_true", help="a short run, with rougher figures")
    common.add_argument(
        "--seeds", type=int, default=ExperimentOptions.seeds, metavar="N", help="seeds to average"
    )
    common.add_argument("--device", default=ExperimentOptions.device, help="auto, cpu or cuda")

    parser = commands.add_parser("experiment", help="measure CAMDOT beside other methods")
    parser.set_defaults(run=run)
    names = parser.add_subparsers(title="experiments", dest="name", required=True)
    parsers = {
        name: names.add_parser(name, parents=[common], help=description)
        for name, (_, description) in _EXPERIMENTS.items()
    }
    parsers["office-caltech"].add_argument(
        "--features", choices=FEATURES, help=f"what the sites hold (default: {FEATURES[0]})"
    )
    parts = {"office-caltech": "METHOD", "speed": "PART", "suites": "SUITE", "privacy": "SUITE"}
    for name, part in parts.items():
        parsers[name].add_argument(
            "--only", nargs="+", metavar=part, help=f"run just these {part.lower()}s"
        )


def run(arguments: argparse.Namespace) -> None:
    from camdot.common.devices import resolve_device

    if arguments.seeds < 1:
        raise SettingsError(f"--seeds must be 1 or more, not {arguments.seeds}")
    if arguments.data is not None and not arguments.data.is_dir():
        raise SettingsError(f"--data must be a folder, and {arguments.data} is not one")
    check_writable_folder(arguments.out)
    resolve_device(arguments.device)
    given = {one.name: getattr(arguments, one.name, None) for one in fields(ExperimentOptions)}
    options = {name: value for name, value in given.items() if value is not None}
    module, _ = _EXPERIMENTS[arguments.name]
    import_module(f"camdot.simulations.{module}").run(ExperimentOptions(**options))
