"""Following the running client from another command."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from camdot.client.node.orders import Answer, Order
from camdot.common.deployment.board import Board
from camdot.common.deployment.kit import Status, is_occupied, state_folder
from camdot.common.errors import DeploymentError

_STARTING_SECONDS = 10
# Long enough for a service manager to restart the client.
_RESTARTING_SECONDS = 60
_PATIENCE_SECONDS = {"refused": 5, "unreachable": 30}
_BOARD_SECONDS = 30
_GLANCE_SECONDS = 0.05
_MISSING_SECONDS = 3


def await_client(kit: Path, seconds: float = _STARTING_SECONDS) -> None:
    if os.name == "posix" and kit.stat().st_uid != os.geteuid():
        raise DeploymentError(f"run this as the owner of {kit}, who also runs `camdot client`")
    deadline = time.monotonic() + seconds
    while not is_occupied(kit):
        if time.monotonic() > deadline:
            raise DeploymentError(
                f"no client is running on {kit}. Start one with `camdot client {kit} --data DATA`."
            )
        time.sleep(_GLANCE_SECONDS)


def await_board(kit: Path) -> Board:
    await_client(kit, seconds=2)
    deadline, stale = time.monotonic() + _BOARD_SECONDS, _reported_at(kit)
    while True:
        is_fresh, status = _reported_at(kit) != stale, _status(kit)
        if is_fresh and status.board is not None:
            return status.board
        if time.monotonic() > deadline:
            cause = status.problem.text if status.problem else "it has not been polled"
            raise DeploymentError(f"the client has no news from the server: {cause}")
        time.sleep(_GLANCE_SECONDS)


def await_answer(kit: Path, order: Path, show: Callable[[str], None]) -> Answer:
    """`show` hears of all progress. Once the server has the request, an outage is waited out."""
    shown, accepted, last_hope = None, False, time.monotonic()
    while not Answer.is_in(order):
        if not Order.is_in(order):
            raise _cannot_write(kit)
        status = _status(kit)
        progress = status.board and _progress(status.board, order.name)
        accepted = accepted or bool(progress)
        problem = status.problem
        if (
            not problem
            or problem.kind == "starting"
            or (problem.kind == "unreachable" and accepted)
        ):
            last_hope = time.monotonic()
        elif time.monotonic() - last_hope > _PATIENCE_SECONDS[problem.kind]:
            raise DeploymentError(problem.text)
        if problem:
            progress = f"waiting: {problem.text}"
        if progress and progress != shown:
            show(shown := progress)
        await_client(kit, _RESTARTING_SECONDS if accepted else _STARTING_SECONDS)
        time.sleep(_GLANCE_SECONDS)
    return Answer.read(order)


def _reported_at(kit: Path) -> int:
    with suppress(FileNotFoundError):
        return (kit / Status.FILE).stat().st_mtime_ns
    return 0


def _status(kit: Path) -> Status:
    """A client writes its status as it starts, and deletes it when it cannot keep it current."""
    deadline = time.monotonic() + _MISSING_SECONDS
    while time.monotonic() < deadline:
        with suppress(DeploymentError, FileNotFoundError, PermissionError):
            return Status.read(kit)
        time.sleep(_GLANCE_SECONDS)
    raise _cannot_write(kit)


def _cannot_write(kit: Path) -> DeploymentError:
    return DeploymentError(
        f"the client cannot write to {state_folder(kit)}, whose disk may be full. "
        "Its log has the cause."
    )


def _progress(board: Board, study_id: str) -> str | None:
    for ahead, entry in enumerate(entry for entry in board.studies if entry.is_open):
        if entry.id == study_id:
            behind = f", behind {ahead}" if ahead and entry.progress() == "queued" else ""
            return entry.progress() + behind
    return None
