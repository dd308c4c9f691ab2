"""`camdot simulate` and `camdot demo`."""

import argparse
from pathlib import Path
from typing import Any

from camdot.client.digest import digest
from camdot.commands.data_options import add_data_options, add_result_options, data_options
from camdot.common.settings import add_study_options, study_options


def register(commands: Any) -> None:
    demo = commands.add_parser("demo", help="run a small study that needs no data")
    demo.add_argument(
        "--out", type=Path, default=Path("camdot-demo"), metavar="DIR", help="where results go"
    )
    demo.set_defaults(run=run_demo)

    parser = commands.add_parser("simulate", help="run a study with all sites on this machine")
    parser.add_argument(
        "sites", nargs="+", metavar="SITE", help="a file or folder, named by its stem, or NAME=PATH"
    )
    parser.add_argument("--target", required=True, metavar="NAME", help="the site to label")
    add_result_options(parser)
    add_data_options(parser)
    add_study_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from camdot.simulations.simulate import simulate

    result = simulate(
        arguments.sites,
        arguments.target,
        out=arguments.out,
        normal=arguments.normal,
        **data_options(arguments),
        **study_options(arguments),
    )
    print(digest(result.to_dict(), arguments.out))


def run_demo(arguments: argparse.Namespace) -> None:
    from camdot.simulations import demo
    from camdot.simulations.simulate import simulate

    print(demo.INTRODUCTION, flush=True)
    result = simulate(demo.sites(), demo.TARGET, out=arguments.out)
    print(digest(result.to_dict(), arguments.out))
