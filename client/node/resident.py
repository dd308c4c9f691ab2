"""A site that lives in a kit: it takes orders, follows new keys, and records what leaves."""

import logging
import os
import threading
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from camdot.client.data.dataset import Dataset
from camdot.client.node.data import SiteData
from camdot.client.node.editions import Editions
from camdot.client.node.orders import Answer, Order, unanswered
from camdot.client.privacy.audit import record_departure
from camdot.client.privacy.keyring import Keyring
from camdot.client.privacy.ledger import Book, Ledger
from camdot.client.privacy.policy import Policy
from camdot.client.privacy.release import Release
from camdot.client.results.digest import digest
from camdot.client.results.study_result import StudyResult
from camdot.client.roles.site import Site
from camdot.common.deployment.kit import Consortium, Identity, Status, Watched
from camdot.common.errors import describe
from camdot.common.files import check_writable_folder
from camdot.common.protocol import messages
from camdot.common.protocol.faults import Fault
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
        ledger = Ledger.of_kit(kit) if policy.is_private else None
        if ledger and not Book.is_in(kit):
            # Even a refusal's audit line names the budget, and the ledger would then seem lost.
            ledger.save()
        super().__init__(keyring, data.get, policy=policy, on_departure=audit, ledger=ledger)
        self.source_data = data.for_source(policy)
        self._kit = kit
        self._editions = Editions(keyring)
        self._data = data
        self._status: Status | None = None
        self._taken: set[Path] = set()
        # Polls are answered while a step of a study is under way.
        self._state_lock, self._study_lock = threading.RLock(), threading.Lock()

    def report(self, status: Status) -> None:
        with self._state_lock:
            try:
                if status != self._status or not Status.is_in(self._kit):
                    status.write(self._kit)
                    self._status = status
                # `camdot status` waits for news that is later than its own start.
                os.utime(self._kit / Status.FILE)
            except OSError as error:
                if self._status:
                    _log.error("The status cannot be written: %s", error)
                self._status = None
                _withdraw_file(self._kit / Status.FILE)

    def handle(self, request: Record) -> Record:
        with self._state_lock:
            self._editions.update(keyring_of(self.identity, self.consortium.latest()))
            self.release.keyring = self._editions.latest
            self._take_orders()
            if isinstance(request, messages.Poll):
                self.report(Status(board=request.board))
                return super().handle(request)
        if isinstance(request, messages.Describe):
            self.source_data.refresh()
        elif isinstance(request, messages.AgreeEncoding):
            self._data.refresh()
        with self._study_lock:
            return super().handle(request)

    def _read_privately(self) -> Dataset:
        return self.source_data.get()

    def _trouble(self) -> Fault | None:
        return Fault.STUCK if self._data.is_stuck or self.source_data.is_stuck else None

    def _release_for(self, signed: messages.SignedStudy) -> Release:
        with self._state_lock:
            return replace(self.release, keyring=self._editions.for_study(signed))

    def _take_orders(self) -> None:
        orders = unanswered(self._kit)
        for folder in self._taken - orders.keys():
            self.withdraw(folder.name)
        for folder, order in orders.items():
            if folder in self._taken:
                continue
            if order.normal:
                # Reading may take long, or never end.
                threading.Thread(target=self._take, args=(folder, order), daemon=True).start()
            else:
                self._take(folder, order)
        self._taken = set(orders)

    def _take(self, folder: Path, order: Order) -> None:
        try:
            # A service may be barred from a folder that its user can write to.
            check_writable_folder(order.out)
            normal = self._data.read_alike(order.normal) if order.normal else None
            with self._state_lock:
                if Order.is_in(folder):
                    submission = self.submit(
                        order.settings, normal, order.wanted, folder.name, order.wait_for, order.out
                    )
                    submission.result.add_done_callback(partial(_conclude, folder, order.out))
        except Exception as error:
            _answer(folder, _failure(error))


def _conclude(folder: Path, out: Path, outcome: Future[StudyResult]) -> None:
    try:
        answer = Answer(succeeded=True, text=digest(outcome.result().to_dict(), out))
    except Exception as error:
        answer = _failure(error)
    _log.info("Study %s %s.", folder.name[:8], "is done" if answer.succeeded else "has failed")
    _answer(folder, answer)


def _failure(error: Exception) -> Answer:
    # The text may come from the server, and must not act on the terminal.
    text = "".join(c if c.isprintable() else " " for c in describe(error))
    return Answer(succeeded=False, text=text)


def _answer(folder: Path, answer: Answer) -> None:
    if Order.is_in(folder):
        try:
            answer.write(folder)
        except OSError as error:
            _log.error("%s. The answer was: %s", error, answer.text)
            _withdraw_file(folder / Order.FILE)


def _withdraw_file(path: Path) -> None:
    """Deleting needs no room, so it is how other commands learn that the disk is full."""
    with suppress(OSError):
        path.unlink()
