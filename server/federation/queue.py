"""The order in which a long-lived server runs the studies that sites ask for.

A site keeps offering a request until it has an answer. So a study that was cut short, by a restart
of the server or of its target, simply comes up again.
"""

import threading
import time
from collections.abc import Callable, Collection, Sequence
from datetime import UTC, datetime

from camdot.common.deployment.board import Board, Entry
from camdot.common.protocol.faults import Fault
from camdot.common.protocol.messages import SignedStudy

# Sites that start, or return after a restart of the server, arrive within moments of each other.
_SETTLING_SECONDS = 10
_REMEMBERED = 20

_Key = tuple[str, str]


class StudyQueue:
    """`on_change` is given each new board. Passing the last one back in resumes the queue."""

    def __init__(self, board: Board, on_change: Callable[[Board], None]) -> None:
        self.roster: Collection[str] = ()
        self.copied: Collection[str] = ()
        self.board = board
        self._troubles: dict[str, Fault | None] = {}
        self._on_change = on_change
        self._changed = threading.Condition()
        self._entries = {(entry.target, entry.id): entry for entry in board.studies}
        self._offers: dict[_Key, SignedStudy] = {}
        self._ended: dict[str, float] = {}
        self._online: set[str] = set()
        self._last_arrival = time.monotonic()
        for key, entry in self._entries.items():
            if entry.state == "running":
                self._set(key, state="queued", stage="")

    @property
    def is_running(self) -> bool:
        return any(entry.state == "running" for entry in self.board.studies)

    def note_trouble(self, site: str, trouble: Fault | None) -> None:
        with self._changed:
            self._troubles[site] = trouble

    def note_online(self, sites: Collection[str]) -> None:
        with self._changed:
            if set(sites) - self._online:
                self._last_arrival = time.monotonic()
            self._online = set(sites)
            for site in {target for target, _ in self._entries} - set(self.roster):
                self._withdraw(site, keep=())
            self._publish()

    def note_offers(self, site: str, studies: Sequence[SignedStudy], asked_at: float) -> None:
        """Take in all that `site` was waiting for when it was polled, at that monotonic time."""
        offers = {_key(signed): signed for signed in studies}
        with self._changed:
            if asked_at < self._ended.get(site, asked_at):
                return
            self._withdraw(site, keep=offers)
            for key in offers:
                entry = Entry(id=key[1], target=site, requested=datetime.now(UTC))
                if not self._entries.setdefault(key, entry).is_open:
                    self._set(key, state="queued")
            self._offers.update(offers)
            self._publish()

    def take(self) -> tuple[SignedStudy, int]:
        """Wait for the oldest study that can start. Return it, and how often it started before."""
        with self._changed:
            self._changed.wait_for(self._startable)
            key = self._startable()[0]
            starts = self._entries[key].starts
            self._set(key, state="running", stage="", starts=starts + 1)
            self._publish()
            return self._offers.pop(key), starts

    def note_stage(self, signed: SignedStudy, stage: str) -> None:
        with self._changed:
            self._set(_key(signed), stage=stage)
            self._publish()

    def finish(self, signed: SignedStudy, succeeded: bool) -> None:
        with self._changed:
            self._set(_key(signed), state="done" if succeeded else "failed", stage="")
            self._offers.pop(_key(signed), None)
            self._ended[signed.study.target] = time.monotonic()
            self._publish()

    def _set(self, key: _Key, **fields: object) -> None:
        self._entries[key] = self._entries[key].model_copy(update=fields)

    def _queued(self) -> list[_Key]:
        return [key for key, entry in self._entries.items() if entry.state == "queued"]

    def _withdraw(self, site: str, keep: Collection[_Key]) -> None:
        for key in self._queued():
            if key[0] == site and key not in keep:
                self._set(key, state="withdrawn", stage="")
                self._offers.pop(key, None)

    def _startable(self) -> list[_Key]:
        return [key for key in self._queued() if not self._obstacle(key)]

    def _obstacle(self, key: _Key) -> str:
        if key not in self._offers or key[0] not in self._online:
            return "waiting for the target"
        sources, wanted = len(self._online) - 1, self._offers[key].study.wait_for
        if sources < wanted:
            return f"waiting for {wanted} sources, with {sources} online"
        settled = time.monotonic() > self._last_arrival + _SETTLING_SECONDS
        if not settled and self._online < set(self.roster):
            return "waiting briefly for the sites that are offline"
        return ""

    def _publish(self) -> None:
        for key in self._queued():
            self._set(key, stage=self._obstacle(key))
        closed = [key for key, entry in self._entries.items() if not entry.is_open]
        for key in closed[:-_REMEMBERED]:
            del self._entries[key]
        troubles = {s: t for s, t in self._troubles.items() if t and s in self._online}
        board = Board(
            troubles={**troubles, **dict.fromkeys(self.copied, Fault.COPIED)},
            sites={site: site in self._online for site in sorted(self.roster)},
            studies=tuple(self._entries.values()),
        )
        if board != self.board:
            self.board = board
            self._on_change(board)
        self._changed.notify_all()


def _key(signed: SignedStudy) -> _Key:
    return signed.study.target, signed.study.id
