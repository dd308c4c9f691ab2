"""Staying connected to the server, and answering its messages with the installed ClientApp."""

import logging
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import httpx
from flwr.app import Context, Error, Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.common.constant import ErrorCode

from camdot.client.node.diagnosis import diagnose
from camdot.client.node.supernode import Connection
from camdot.common.deployment.kit import Consortium, Identity, Problem
from camdot.common.deployment.wire import HEARTBEAT_SECONDS
from camdot.common.errors import DeploymentError

_RETRY_SECONDS = (0.2, 0.5, 1, 2, 3)
# Polls are answered beside a study's work. The limit is for a server that floods the site.
_MOST_AT_ONCE = 8
_log = logging.getLogger(__name__)


class Worker:
    """`on_problem` hears why the server cannot be reached, and None when it can."""

    def __init__(
        self,
        app: ClientApp,
        identity: Identity,
        consortium: Callable[[], Consortium],
        on_problem: Callable[[Problem | None], None],
    ) -> None:
        self._app = app
        self._identity = identity
        self._consortium = consortium
        self._on_problem = on_problem
        self._room = threading.Semaphore(_MOST_AT_ONCE)
        self._in_hand: set[str] = set()
        self._instance = secrets.token_hex(8)
        self.connection = Connection(identity, consortium(), self._instance)

    def run(self) -> None:
        """Ends only if the site is refused from the start.

        Joining again, after any failure, makes the server repeat what was lost.
        """
        threading.Thread(target=self._keep_beating, daemon=True).start()
        failures, last_problem = 0, None
        while True:
            try:
                if (consortium := self._consortium()).address != self.connection.address:
                    self.connection = Connection(self._identity, consortium, self._instance)
                self.connection.join()
                _log.info("Connected to %s as %s.", self.connection.address, self._identity.name)
                failures, last_problem = 0, None
                self._on_problem(None)
                while True:
                    self._take_work()
            except httpx.HTTPError as error:
                problem = diagnose(error, self.connection.address)
            if problem != last_problem:
                self._on_problem(last_problem := problem)
                if problem.kind == "refused" and not self.connection.node_id:
                    raise DeploymentError(problem.text)
                _log.warning("Trying again, after: %s", problem.text)
            time.sleep(_pause(failures))
            failures += 1

    def leave(self) -> None:
        with suppress(httpx.HTTPError):
            self.connection.leave()

    def _keep_beating(self) -> None:
        while True:
            time.sleep(HEARTBEAT_SECONDS / 3)
            if self.connection.node_id:
                with suppress(httpx.HTTPError):
                    self.connection.beat()

    def _take_work(self) -> None:
        messages = self.connection.receive()
        if not messages:
            time.sleep(_RETRY_SECONDS[0])
        for message in messages:
            if message.metadata.message_id not in self._in_hand:
                self._room.acquire()
                self._in_hand.add(message.metadata.message_id)
                threading.Thread(target=self._answer, args=(message,), daemon=True).start()

    def _answer(self, message: Message) -> None:
        context = Context(message.metadata.run_id, self.connection.node_id, {}, RecordDict(), {})
        try:
            self._send(self._app(message, context))
        except Exception as error:
            # The text may quote data, so it stays here.
            _log.error("A message from the server was not answered: %s", error)
            self._send(Message(Error(ErrorCode.CLIENT_APP_RAISED_EXCEPTION), reply_to=message))
        finally:
            self._in_hand.discard(message.metadata.message_id)
            self._room.release()

    def _send(self, reply: Message) -> None:
        failures, node_id = 0, reply.metadata.src_node_id
        deadline = reply.metadata.created_at + reply.metadata.ttl
        # A restarted server gives the site a new id, and has forgotten what it asked.
        while time.time() < deadline and node_id == self.connection.node_id:
            with suppress(httpx.HTTPError):
                return self.connection.send(reply)
            time.sleep(_pause(failures))
            failures += 1


def _pause(failures: int) -> float:
    return _RETRY_SECONDS[min(failures, len(_RETRY_SECONDS) - 1)]
