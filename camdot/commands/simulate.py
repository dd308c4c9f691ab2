"""`camdot simulate` and `camdot demo`."""

import argparse
from pathlib import Path
from typing import Any

from camdot.client.results.digest import digest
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
    parser.add_argument("--target", metavar="NAME", help="the site to label")
    parser.add_argument(
        "--split",
        type=int,
        metavar="N",
        help="deal one data set out to site1 (the target) to siteN",
    )
    parser.add_argument(
        "--skew",
        type=float,
        default=0,
        metavar="S",
        help="with --split, how much class shares differ: 0 (default) not, 1 clearly, 10 extremely",
    )
    parser.add_argument(
        "--runtime",
        choices=("process", "flower"),
        default="process",
        help="this process (default), or Flower's simulation runtime, which needs the ray extra",
    )
    parser.add_argument(
        "--policy",
        action="append",
        metavar="[NAME=]FILE",
        help="a policy.toml for all sites, or for the one named; may be repeated",
    )
    add_result_options(parser)
    add_data_options(parser)
    add_study_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    names = ("sites", "target", "out", "normal", "split", "skew", "policy", "find", "recall")
    given = {name: getattr(arguments, name) for name in names}
    given |= data_options(arguments) | study_options(arguments)
    if arguments.runtime == "flower":
        from camdot.simulations.flower.launch import run_on_flower

        result = run_on_flower(**given)
    else:
        from camdot.api import run_plan
        from camdot.simulations.runtime.plan import Plan

        result = run_plan(Plan(**given)).to_dict()
    print(digest(result, arguments.out))


def run_demo(arguments: argparse.Namespace) -> None:
    from camdot.api import simulate
    from camdot.simulations import demo

    print(demo.INTRODUCTION, flush=True)
    result = simulate(demo.sites(), demo.TARGET, out=arguments.out)
    print(digest(result.to_dict(), arguments.out))
