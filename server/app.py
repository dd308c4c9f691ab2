"""The Flower ServerApp, the same in a simulation and on a real server."""

import logging
import threading
import time
from functools import partial

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from camdot.common.errors import CamdotError, is_out_of_memory
from camdot.common.protocol import messages
from camdot.common.protocol.limits import DEADLINE_SECONDS
from camdot.common.protocol.messages import SignedStudy
from camdot.server.federation.link import Link
from camdot.server.federation.queue import StudyQueue
from camdot.server.study import run_study

_POLL_SECONDS = 0.5
_MOST_POLLS_PER_SECOND = 20
_POLL_DEADLINE_SECONDS = 30
# A study that keeps killing the server, or its target, must not hold up the queue for ever.
_MOST_STARTS = 3
_log = logging.getLogger(__name__)


def build_server_app(
    queue: StudyQueue | None = None, deadline: float = DEADLINE_SECONDS
) -> ServerApp:
    """An app that runs the studies that sites are waiting for. With a queue it never returns."""
    app = ServerApp()

    @app.main()
    def main(grid: Grid, context: Context) -> None:
        if queue is None:
            link = Link(grid, deadline)
            for signed in _pending_studies(link):
                _attempt(link, signed)
        else:
            threading.Thread(target=_keep_polling, args=(grid, queue), daemon=True).start()
            while True:
                _serve_next(grid, queue, deadline)

    return app


def _attempt(link: Link, signed: SignedStudy) -> bool:
    try:
        run_study(link, signed)
    except CamdotError as error:
        return _abort(link, signed, str(error))
    return True


def _abort(link: Link, signed: SignedStudy, reason: str) -> bool:
    _log.info("Study %s has failed: %s", signed.study.id[:8], reason)
    abort = messages.Abort(signed=signed, reason=reason)
    list(link.ask({signed.study.target: abort}, messages.Done))
    return False


def _serve_next(grid: Grid, queue: StudyQueue, deadline: float) -> None:
    signed, starts = queue.take()
    name = signed.study.id[:8]
    link = Link(
        grid,
        deadline,
        queue.roster,
        partial(queue.note_stage, signed),
        lambda: queue.board.troubles,
    )
    _log.info("Study %s starts, for %s.", name, signed.study.target)
    try:
        if starts < _MOST_STARTS:
            succeeded = _attempt(link, signed)
        else:
            succeeded = _abort(link, signed, f"it was cut short {starts} times; see the logs")
    except Exception as error:
        if is_out_of_memory(error):
            succeeded = _abort(link, signed, "the server ran out of memory")
        else:
            _log.exception("Study %s met an unexpected error.", name)
            succeeded = _abort(link, signed, "the server failed; its own log has the cause")
    queue.finish(signed, succeeded)
    if succeeded:
        _log.info("Study %s is done.", name)


def _pending_studies(link: Link) -> list[SignedStudy]:
    replies = link.ask(dict.fromkeys(link.sites(), messages.Poll()), messages.Pending)
    return [
        signed
        for site, reply in sorted(replies)
        if isinstance(reply, messages.Pending)
        for signed in reply.of(site)
    ]


def _keep_polling(grid: Grid, queue: StudyQueue) -> None:
    """Each site is polled by a thread of its own, so that a slow one delays no other."""
    polls: dict[str, threading.Thread] = {}
    while True:
        link = Link(grid, _POLL_DEADLINE_SECONDS)
        queue.note_online(online := link.sites())
        for site in online:
            if site not in polls or not polls[site].is_alive():
                polls[site] = threading.Thread(target=_poll, args=(link, site, queue), daemon=True)
                polls[site].start()
        time.sleep(max(_POLL_SECONDS, len(online) / _MOST_POLLS_PER_SECOND))


def _poll(link: Link, site: str, queue: StudyQueue) -> None:
    asked_at = time.monotonic()
    for _, reply in link.ask({site: messages.Poll(board=queue.board)}, messages.Pending):
        if isinstance(reply, messages.Pending):
            queue.note_trouble(site, reply.trouble)
            queue.note_offers(site, reply.of(site), asked_at)
