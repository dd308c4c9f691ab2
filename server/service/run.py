"""Starting a real server from its kit."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime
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
from camdot.server.service.health import Health
from camdot.server.service.listener import Certificate, bind, serve_sites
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
        health = Health(health_port)
        saved = _SavedBoard(kit, health.port)
        queue = StudyQueue(resumed or Board(), saved.save)
        superlink = SuperLink(lambda: queue.is_running)

        def admit() -> None:
            node_keys = admissions.latest().node_keys
            superlink.admit(node_keys)
            queue.roster, queue.copied = list(node_keys), superlink.copied_sites()

        admit()
        queue.note_online(())
        listener = serve_sites(Gateway(superlink), listening, certificate)

        def check_health() -> None:
            is_valid = certificate.expires > datetime.now(UTC)
            health.set(is_serving=saved.catch_up() and is_valid and listener.is_alive())

        check_health()
        saved.save(queue.board)
        chores = (admit, check_health)
        threading.Thread(target=_follow_kit, args=(chores, certificate), daemon=True).start()
        _log.info(
            "Serving %s on %s port %d. The gRPC health service is on 127.0.0.1:%d.",
            ", ".join(queue.roster),
            *listening.getsockname()[:2],
            health.port,
        )
        build_server_app(queue, deadline)(superlink.grid, superlink.context)


class _SavedBoard:
    """Studies go on while the disk is full, and the board is written once there is room."""

    def __init__(self, kit: Path, health_port: int) -> None:
        self._kit, self._health_port = kit, health_port
        self._unsaved: Board | None = None
        self._lock = threading.RLock()

    def save(self, board: Board) -> None:
        with self._lock:
            try:
                Status(board=board, health_port=self._health_port).write(self._kit)
                self._unsaved = None
            except OSError as error:
                if self._unsaved is None:
                    _log.error(
                        "The queue cannot be saved, and would not survive a restart: %s", error
                    )
                self._unsaved = board

    def catch_up(self) -> bool:
        with self._lock:
            if self._unsaved is not None:
                self.save(self._unsaved)
            return self._unsaved is None


def _follow_kit(chores: Iterable[Callable[[], None]], certificate: Certificate) -> None:
    """Apply the custodian's new files, and say once a day what is wrong with the certificate."""
    last_said = None
    while True:
        for chore in chores:
            chore()
        try:
            certificate.refresh()
            warning = expiry_warning(certificate.expires)
        except DeploymentError as error:
            warning = str(error)
        if warning and last_said != (warning, date.today()):
            _log.warning("%s", warning)
            last_said = (warning, date.today())
        time.sleep(_KIT_CHECK_SECONDS)
