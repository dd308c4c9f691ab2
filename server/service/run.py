"""Starting a real server from its kit."""

import logging
import threading
import time
from collections.abc import Callable
from datetime import date
from pathlib import Path

from camdot.common.deployment.board import Board
from camdot.common.deployment.kit import (
    TLS_FILE,
    Admissions,
    Status,
    Watched,
    expiry_warning,
    occupy,
)
from camdot.common.errors import DeploymentError
from camdot.server.app import build_server_app
from camdot.server.federation.queue import StudyQueue
from camdot.server.service.gateway import Gateway
from camdot.server.service.listener import Certificate, bind, serve_health, serve_sites
from camdot.server.service.superlink import SuperLink

_KIT_CHECK_SECONDS = 1
_log = logging.getLogger(__name__)


def serve(
    kit: Path, *, interface: str | None, port: int | None, health_port: int, deadline: float
) -> None:
    admissions = Watched(Admissions, kit)
    with occupy(kit):
        certificate = Certificate(kit / TLS_FILE)
        resumed = Status.read(kit).board if Status.is_in(kit) else None
        listening = bind(admissions.latest().address, interface, port)
        _health, health_port = serve_health(health_port)

        def save(board: Board) -> None:
            Status(board=board, health_port=health_port).write(kit)

        superlink, queue = SuperLink(), StudyQueue(resumed or Board(), save)

        def admit() -> None:
            node_keys = admissions.latest().node_keys
            superlink.admit(node_keys)
            queue.roster = list(node_keys)

        admit()
        queue.note_online(())
        save(queue.board)
        serve_sites(Gateway(superlink), listening, certificate)
        threading.Thread(target=_follow_kit, args=(admit, certificate), daemon=True).start()
        _log.info(
            "Serving %s on %s port %d. The gRPC health service is on 127.0.0.1:%d.",
            ", ".join(queue.roster),
            *listening.getsockname()[:2],
            health_port,
        )
        build_server_app(queue, deadline)(superlink.grid, superlink.context)


def _follow_kit(admit: Callable[[], None], certificate: Certificate) -> None:
    """Apply the custodian's new files, and say once a day what is wrong with the certificate."""
    last_said = None
    while True:
        admit()
        try:
            certificate.refresh()
            warning = expiry_warning(certificate.expires)
        except DeploymentError as error:
            warning = str(error)
        if warning and last_said != (warning, date.today()):
            _log.warning("%s", warning)
            last_said = (warning, date.today())
        time.sleep(_KIT_CHECK_SECONDS)
