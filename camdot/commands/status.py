"""`camdot status`."""

import argparse
from datetime import datetime
from pathlib import Path
from typing import Any

from camdot.common.deployment.board import Board
from camdot.common.errors import DeploymentError


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "status", help="show the sites and studies, or why the server cannot be reached"
    )
    parser.add_argument("kit", type=Path, metavar="KIT", help="a site's kit, or the server's")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from camdot.common.deployment.kit import Admissions

    kit = arguments.kit
    board = _at_server(kit) if Admissions.is_in(kit) else _at_site(kit)
    width = max(map(len, board.sites), default=0)
    print("\nSites")
    for site, online in board.sites.items():
        state = board.troubles.get(site) or ("online" if online else "offline")
        print(f"  {site:<{width}}  {'unavailable: ' * (site in board.troubles)}{state}")
    print("\nStudies" if board.studies else "\nNo studies yet.")
    for entry in board.studies:
        requested = f"{entry.requested.astimezone():%Y-%m-%d %H:%M}"
        print(f"  {entry.id[:8]}  {requested}  {entry.target:<{width}}  {entry.progress()}")


def _at_server(kit: Path) -> Board:
    from cryptography import x509

    from camdot.common.deployment.kit import TLS_FILE, Status, is_occupied
    from camdot.server.service.health import is_serving

    try:
        _show_expiry(
            x509.load_pem_x509_certificate((kit / TLS_FILE).read_bytes()).not_valid_after_utc
        )
    except ValueError:
        print(f"Warning: {kit / TLS_FILE} is damaged.")
    if not is_occupied(kit) or not Status.is_in(kit):
        raise DeploymentError(f"the server is not running. Start it with `camdot server {kit}`.")
    status = Status.read(kit)
    if status.health_port and not is_serving(status.health_port):
        raise DeploymentError(
            f"the server is running, but is not healthy: its certificate has expired, it cannot "
            f"write to {kit}, or it is starting. Its log has the cause."
        )
    print(f"The server is running, with its health service on 127.0.0.1:{status.health_port}.")
    return status.board or Board()


def _at_site(kit: Path) -> Board:
    from camdot.client.node.diagnosis import check_connection
    from camdot.client.node.watching import await_board
    from camdot.client.privacy.policy import Policy
    from camdot.common.deployment.kit import Consortium, Identity

    identity, consortium = Identity.read(kit), Consortium.read(kit)
    if (policy := Policy.read(kit)).is_private:
        from camdot.client.privacy.ledger import Ledger

        print(f"Privacy budget. {Ledger.of_kit(kit).budget(policy).in_words()}")
    expires = check_connection(identity, consortium)
    print(f"The server at {consortium.address} accepts site {identity.name}.")
    _show_expiry(expires)
    return await_board(kit)


def _show_expiry(expires: datetime) -> None:
    from camdot.common.deployment.kit import expiry_warning

    warning = expiry_warning(expires)
    print(f"Warning: {warning}" if warning else f"The certificate lasts until {expires:%Y-%m-%d}.")
