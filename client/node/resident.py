"""A site that lives in a kit: it takes orders, follows new keys, and records what leaves."""

import logging
import os
import threading
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from camdot.client.node.data import SiteData
from camdot.client.node.orders import Answer, Order, unanswered
from camdot.client.privacy.audit import record_departure
from camdot.client.privacy.keyring import Keyring
from camdot.client.privacy.policy import Policy
from camdot.client.results.digest import digest
from camdot.client.results.study_result import StudyResult
from camdot.client.roles.site import Site
from camdot.common.deployment.kit import Consortium, Identity, Status, Watched
from camdot.common.files import check_writable_folder
from camdot.common.protocol import messages
from camdot.common.protocol.records import Record

_log = logging.getLogger(__name__)


def keyring_of(identity: Identity, consortium: Consortium) -> Keyring:
    return Keyring(
        identity.name,
        bytes.fromhex(consortium.sealing_key),
        Ed25519PrivateKey.from_private_bytes(bytes.fromhex(identity.signing_key)),
        {
            name: Ed25519PublicKey.from_public_bytes(bytes.fromhex(key))
            for name, key in consortium.roster.items()
        },
    )


class ResidentSite(Site):
    def __init__(self, kit: Path, data: SiteData) -> None:
        self.identity = Identity.read(kit)
        self.consortium = Watched(Consortium, kit)
        keyring = keyring_of(self.identity, self.consortium.latest())
        policy, audit = Policy.read(kit), partial(record_departure, kit)
        super().__init__(keyring, data.get, policy=policy, on_departure=audit)
        self._kit = kit
        self._data = data
        self._status: Status | None = None
        self._taken: set[Path] = set()
        # Polls are answered while a step of a study is under way.
        self._state_lock, self._study_lock = threading.RLock(), threading.Lock()

    def report(self, status: Status) -> None:
        with self._state_lock:
            if status != self._status or not Status.is_in(self._kit):
                status.write(self._kit)
                self._status = status
            # `camdot status` waits for news that is later than its own start.
            os.utime(self._kit / Status.FILE)

    def handle(self, request: Record) -> Record:
        with self._state_lock:
            self.release.keyring = keyring_of(self.identity, self.consortium.latest())
            self._take_orders()
            if isinstance(request, messages.Poll):
                self.report(Status(board=request.board))
                return super().handle(request)
        with self._study_lock:
            if isinstance(request, messages.Describe | messages.AgreeEncoding):
                self._data.forget_if_changed()
            return super().handle(request)

    def _take_orders(self) -> None:
        orders = unanswered(self._kit)
        for folder in self._taken - orders.keys():
            self.withdraw(folder.name)
        for folder, order in orders.items():
            if folder not in self._taken:
                self._take(folder, order)
        self._taken = set(orders)

    def _take(self, folder: Path, order: Order) -> None:
        try:
            # A service may be barred from a folder that its user can write to.
            check_writable_folder(order.out)
            normal = self._data.read_alike(order.normal) if order.normal else None
            submission = self.submit(
                order.settings, normal, order.wanted, folder.name, order.wait_for
            )
        except Exception as error:
            return _answer(folder, _failure(error))
        submission.result.add_done_callback(partial(_conclude, folder, order.out))


def _conclude(folder: Path, out: Path, outcome: Future[StudyResult]) -> None:
    try:
        result = outcome.result()
        result.save(out)
        answer = Answer(succeeded=True, text=digest(result.to_dict(), out))
    except Exception as error:
        answer = _failure(error)
    _log.info("Study %s %s.", folder.name[:8], "is done" if answer.succeeded else "has failed")
    _answer(folder, answer)


def _failure(error: Exception) -> Answer:
    # The text may come from the server, and must not act on the terminal.
    text = "".join(c if c.isprintable() else " " for c in str(error))
    return Answer(succeeded=False, text=text or type(error).__name__)


def _answer(folder: Path, answer: Answer) -> None:
    if Order.is_in(folder):
        with suppress(FileNotFoundError):
            answer.write(folder)
