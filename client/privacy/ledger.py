"""What a source has spent of its privacy budget, and on which studies."""

import os
from base64 import b64decode, b64encode
from collections.abc import Callable
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Self, TypeVar

from pydantic import Field

from camdot.client.privacy.policy import POLICY_FILE, Policy
from camdot.common.deployment.kit import AUDIT_FILE, KitFile
from camdot.common.errors import DeploymentError
from camdot.common.protocol.faults import Fault, Refusal
from camdot.common.protocol.limits import MAX_PENDING
from camdot.common.protocol.messages import Study
from camdot.common.protocol.records import Record

R = TypeVar("R", bound=Record)


class Budget(Record):
    """What one study costs, and where the site stands. None of it depends on its rows."""

    epsilon: float = Field(gt=0)
    delta: float = Field(gt=0)
    spent_epsilon: float
    spent_delta: float
    left_epsilon: float

    @property
    def is_spent(self) -> bool:
        return self.left_epsilon < self.epsilon

    def in_words(self) -> str:
        return (
            f"A study costs epsilon {self.epsilon:g} and delta {self.delta:g}. Spent so far: "
            f"epsilon {self.spent_epsilon:g} and delta {self.spent_delta:g}. Left: epsilon "
            f"{self.left_epsilon:g}{', too little for another study' * self.is_spent}."
        )


class _Answer(Record):
    # A digest of what was asked, and the noisy record in base64.
    question: str
    content: str


class _Entry(Record):
    study: str
    target: str
    time: datetime
    epsilon: float = Field(gt=0)
    delta: float = Field(gt=0)
    # By the record's name. None once the study is too old to be repeated.
    answers: dict[str, _Answer] | None


class Book(KitFile):
    FILE = "state/ledger.json"
    OWNER = "a private source's"
    REMEDY = "restore it from a backup. Without it, nothing may leave"
    entries: tuple[_Entry, ...] = ()


class Ledger:
    """An answer is in the book, and the book is saved, before the answer can leave."""

    def __init__(self, book: Book | None = None, save: Callable[[Book], None] = lambda _: None):
        self.book, self._save = book or Book(), save

    @classmethod
    def of_kit(cls, kit: Path) -> Self:
        if Book.is_in(kit):
            return cls(Book.read(kit), partial(_save_in, kit))
        if (log := kit / AUDIT_FILE).is_file() and b'"spent_epsilon"' in log.read_bytes():
            raise DeploymentError(
                f"{kit / Book.FILE} is missing, but {log} shows that budget was spent. Restore "
                "the ledger. To start afresh for other people's rows, move the log away too"
            )
        return cls(None, partial(_save_in, kit))

    def save(self) -> None:
        self._save(self.book)

    def budget(self, policy: Policy) -> Budget:
        assert policy.epsilon is not None
        spent = _total([entry.epsilon for entry in self.book.entries])
        return Budget(
            epsilon=policy.epsilon,
            delta=policy.delta,
            spent_epsilon=spent,
            spent_delta=_total([entry.delta for entry in self.book.entries]),
            left_epsilon=max(_total([policy.total_epsilon or policy.epsilon, -spent]), 0),
        )

    def answer(
        self, study: Study, policy: Policy, kind: type[R], question: bytes, draw: Callable[[], R]
    ) -> R:
        """A study gets one record of a kind. Asked again it gets the same, or none."""
        entry = self._find(study) or self._open(study, policy)
        digest = sha256(question).hexdigest()
        known = (entry.answers or {}).get(kind.__name__)
        if known and known.question == digest:
            return self.recall(study, kind)
        is_repriced = (entry.epsilon, entry.delta) != (policy.epsilon, policy.delta)
        if known or is_repriced or entry.answers is None:
            raise Refusal(Fault.ANSWERED, "it has answered this study before, on other terms")
        record = draw()
        new = _Answer(question=digest, content=b64encode(record.to_bytes()).decode())
        entries = [other for other in self.book.entries if other is not entry]
        entries.append(entry.model_copy(update={"answers": entry.answers | {kind.__name__: new}}))
        old = [other.model_copy(update={"answers": None}) for other in entries[:-MAX_PENDING]]
        book = Book(entries=(*old, *entries[-MAX_PENDING:]))
        self._save(book)
        self.book = book
        return record

    def recall(self, study: Study, kind: type[R]) -> R:
        entry = self._find(study)
        if not (entry and entry.answers and kind.__name__ in entry.answers):
            raise Refusal(Fault.UNTRUSTED, "the server asked for a release that was never made")
        return kind.from_bytes(b64decode(entry.answers[kind.__name__].content))

    def _find(self, study: Study) -> _Entry | None:
        own = (e for e in self.book.entries if (e.study, e.target) == (study.id, study.target))
        return next(own, None)

    def _open(self, study: Study, policy: Policy) -> _Entry:
        if (budget := self.budget(policy)).is_spent:
            raise Refusal(
                Fault.SPENT,
                f"its privacy budget is spent. {budget.in_words()} To allow more, raise "
                f"total_epsilon in {POLICY_FILE}",
            )
        return _Entry(
            study=study.id,
            target=study.target,
            time=datetime.now(UTC),
            epsilon=budget.epsilon,
            delta=budget.delta,
            answers={},
        )


def _total(amounts: list[float]) -> float:
    """In decimals, so that three studies at 0.1 fit a total of 0.3."""
    return float(sum(Decimal(str(amount)) for amount in amounts))


def _save_in(kit: Path, book: Book) -> None:
    try:
        book.write(kit)
        # The new file's name must survive a power cut, too.
        folder = os.open((kit / Book.FILE).parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
    except OSError as error:
        raise DeploymentError(
            f"the ledger {kit / Book.FILE} cannot be written ({error.strerror}), so nothing may "
            "leave"
        ) from error
