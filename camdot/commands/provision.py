"""`camdot provision`."""

import argparse
from pathlib import Path
from typing import Any

from camdot.common.errors import SettingsError

_CUSTODY = (
    "The sites' kits hold the sealing key, which the server must never have. So a custodian "
    "among the sites runs this command, never the server's operator, and each kit must go to "
    "its owner alone."
)


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "provision", help="make the kits for a server and its sites", description=_CUSTODY
    )
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("--sites", type=_names, metavar="A,B,C", help="found a consortium")
    action.add_argument("--add", type=_names, metavar="D", help="make kits for more sites")
    action.add_argument(
        "--revoke", type=_names, metavar="B", help="drop sites, and change the sealing key"
    )
    action.add_argument("--renew", action="store_true", help="renew the server's certificate")
    parser.add_argument("--host", help="the DNS name or IP address by which sites reach the server")
    parser.add_argument("--port", type=int, help="the server's port")
    parser.add_argument(
        "--days", type=int, default=365, help="how long the certificate lasts (%(default)s)"
    )
    parser.add_argument("--out", type=Path, metavar="KITS", required=True, help="the kits' folder")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from camdot.client.provisioning import provision

    kits, host, port = arguments.out, arguments.host, arguments.port
    if arguments.sites:
        if host is None or port is None:
            raise SettingsError("--sites needs the server's --host and --port")
        paths = provision.create(kits, arguments.sites, host, port, arguments.days)
    elif arguments.renew:
        paths = provision.renew(kits, host, port, arguments.days)
    elif host is not None or port is not None:
        raise SettingsError("--host and --port go with --sites, or with --renew to move the server")
    elif arguments.add:
        paths = provision.add(kits, arguments.add)
    else:
        paths = provision.revoke(kits, arguments.revoke)

    print(f"{_CUSTODY}\n\nSend, over a channel that you trust:")
    for path in paths:
        owner = path.relative_to(kits).parts[0]
        recipient = "the server's operator" if owner == provision.SERVER else f"site {owner}"
        print(f"  {path} to {recipient}")
    if not arguments.sites:
        print("A file takes the place of its namesake in the owner's kit.")
    print(f"\nKeep {kits / provision.CUSTODIAN} to yourself: later changes need it.")


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]
