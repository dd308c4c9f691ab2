"""`camdot client`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from camdot.commands.data_options import add_data_options, data_options

if TYPE_CHECKING:
    from camdot.client.node.data import SiteData


def register(commands: Any) -> None:
    parser = commands.add_parser("client", help="take part in studies, as a real site")
    parser.add_argument("kit", type=Path, metavar="KIT", help="this site's kit")
    parser.add_argument("--data", type=Path, required=True, help="a file, or a folder of pictures")
    add_data_options(parser)
    parser.add_argument(
        "--dry-run",
        type=Path,
        nargs="?",
        const=True,
        metavar="DIR",
        help="connect to nothing, and show what would leave; with DIR, also write it there",
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from camdot.common.deployment.daemon import run_until_stopped
    from camdot.common.deployment.kit import Identity, Problem, Status, occupy

    kit = arguments.kit
    name = Identity.read(kit).name
    if arguments.dry_run:
        print(_dry_run(name, arguments))
        return

    def program() -> None:
        # Before the slow imports, so that `camdot request` sees a client that is starting.
        with occupy(kit):
            starting = Problem(kind="starting", text="the client is starting, and reading its data")
            Status(problem=starting).write(kit)
            from camdot.client.node.run import serve

            serve(kit, _data(arguments))

    run_until_stopped(program)


def _dry_run(name: str, arguments: argparse.Namespace) -> str:
    from camdot.client.privacy.dry_run import check_folder
    from camdot.client.privacy.ledger import Ledger
    from camdot.client.privacy.policy import Policy
    from camdot.simulations.runtime.rehearsal import is_source, rehearse, rehearse_privately

    out = None if arguments.dry_run is True else arguments.dry_run
    if out is not None:
        check_folder(out, arguments.data)
    data, policy = _data(arguments), Policy.read(arguments.kit)
    if not (policy.is_private and is_source(data.get(), policy)):
        return rehearse(name, data.get(), policy, out)
    budget = Ledger.of_kit(arguments.kit).budget(policy)
    text = rehearse_privately(name, data.get(), data.for_source(policy).get(), policy, budget, out)
    if "target" not in policy.roles:
        return text
    as_target = rehearse(
        name, data.get(), Policy(**dict(policy) | {"roles": ("target",)}), out and out / "as-target"
    )
    return (
        f"{text}\n\nIts policy also lets it be a target, which the budget does not "
        f"cover.\n{as_target}"
    )


def _data(arguments: argparse.Namespace) -> "SiteData":
    from camdot.client.node.data import SiteData

    return SiteData(arguments.data, data_options(arguments))
