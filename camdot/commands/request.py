"""`camdot request`."""

import argparse
import sys
from pathlib import Path
from typing import Any

from camdot.commands.data_options import add_result_options
from camdot.common.errors import SettingsError, StudyError
from camdot.common.files import check_writable_folder
from camdot.common.settings import (
    add_study_options,
    check_normal,
    make_settings,
    make_wanted,
    study_options,
)


def register(commands: Any) -> None:
    parser = commands.add_parser("request", help="ask for a study, with this site as its target")
    parser.add_argument("kit", type=Path, metavar="KIT", help="the kit of the running client")
    add_result_options(parser)
    parser.add_argument(
        "--wait-for", type=int, default=0, metavar="N", help="wait until N sources are online"
    )
    add_study_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from camdot.client.node.orders import place
    from camdot.client.node.watching import await_answer, await_client
    from camdot.common.deployment.kit import Consortium

    kit, out = arguments.kit, arguments.out.absolute()
    settings = make_settings(**study_options(arguments))
    wanted = make_wanted(arguments.find, arguments.recall)
    others = len(Consortium.read(kit).roster) - 1
    if not 0 <= arguments.wait_for <= others:
        raise SettingsError(f"--wait-for must be from 0 to {others}, the number of other sites")
    check_normal(arguments.normal, settings)
    check_writable_folder(out)
    await_client(kit)
    normal = arguments.normal and arguments.normal.absolute()
    with place(kit, settings, arguments.wait_for, out, normal, wanted) as order:
        print(f"requested study {order.name[:8]}", file=sys.stderr)
        answer = await_answer(kit, order, lambda progress: print(progress, file=sys.stderr))
    if not answer.succeeded:
        raise StudyError(answer.text)
    print(answer.text)
