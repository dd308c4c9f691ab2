"""`camdot server`."""

import argparse
from pathlib import Path
from typing import Any

from camdot.common.errors import SettingsError
from camdot.common.protocol.limits import DEADLINE_SECONDS

_LONGEST_DEADLINE = 86_400


def register(commands: Any) -> None:
    parser = commands.add_parser("server", help="run the studies that real sites ask for")
    parser.add_argument("kit", type=Path, metavar="KIT", help="the server's kit")
    parser.add_argument(
        "--interface",
        metavar="ADDRESS",
        help="where to listen (default: everywhere, or on loopback for a loopback kit)",
    )
    parser.add_argument("--port", type=int, help="the port, if the kit's is forwarded to another")
    parser.add_argument(
        "--health-port",
        type=int,
        default=0,
        metavar="PORT",
        help="the gRPC health service's port on 127.0.0.1 (default: a free one)",
    )
    parser.add_argument(
        "--deadline",
        type=int,
        default=DEADLINE_SECONDS,
        metavar="SECONDS",
        help="how long a site may take over one step of a study (default: %(default)s)",
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from camdot.common.deployment.daemon import run_until_stopped

    if not 1 <= arguments.deadline <= _LONGEST_DEADLINE:
        raise SettingsError(f"--deadline must be from 1 to {_LONGEST_DEADLINE} seconds")
    if not 0 <= arguments.health_port <= 65535:
        raise SettingsError("--health-port must be from 0 to 65535")

    def program() -> None:
        from camdot.server.service.run import serve

        serve(
            arguments.kit,
            interface=arguments.interface,
            port=arguments.port,
            health_port=arguments.health_port,
            deadline=arguments.deadline,
        )

    run_until_stopped(program)
