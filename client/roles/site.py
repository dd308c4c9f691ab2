"""A site: it answers the server's requests from data that never leaves it."""

import logging
import secrets
from collections.abc import Callable
from pathlib import Path

from camdot.client.data.dataset import Dataset
from camdot.client.privacy.contribution import Contribution, contribute
from camdot.client.privacy.keyring import Keyring
from camdot.client.privacy.ledger import Ledger
from camdot.client.privacy.policy import Policy
from camdot.client.privacy.release import Departure, Draft, Release
from camdot.client.roles.source import SourceRole
from camdot.client.roles.target import Submission, TargetRole
from camdot.common.errors import StudyError, describe
from camdot.common.protocol import messages
from camdot.common.protocol.faults import Fault, Refusal, fault_of
from camdot.common.protocol.limits import MAX_PENDING
from camdot.common.protocol.messages import Study
from camdot.common.protocol.records import Record
from camdot.common.settings import StudySettings, Wanted
from camdot.common.threads import one_blas_thread

logger = logging.getLogger("camdot")


def log_error(site: str, error: Exception) -> None:
    is_unexpected = fault_of(error) is Fault.CRASHED
    logger.error("site %r: %s", site, describe(error), exc_info=is_unexpected)


class Site:
    """`on_error` hears, with the name of the site at fault, what the server is not told."""

    def __init__(
        self,
        keyring: Keyring,
        read_data: Callable[[], Dataset],
        on_error: Callable[[str, Exception], None] = log_error,
        policy: Policy | None = None,
        on_departure: Callable[[Departure], None] = lambda _: None,
        ledger: Ledger | None = None,
    ) -> None:
        self.name = keyring.name
        self.release = Release(keyring, policy or Policy(), on_departure, ledger or Ledger())
        self._read_data = read_data
        self._on_error = on_error
        self._kept: tuple[Dataset, bool, Contribution] | None = None
        self._space: tuple[Study, bytes] | None = None
        self._submissions: dict[str, Submission] = {}

    def submit(
        self,
        settings: StudySettings,
        normal: Dataset | None = None,
        wanted: Wanted | None = None,
        study_id: str | None = None,
        wait_for: int = 0,
        out: Path | None = None,
    ) -> Submission:
        """Ask for a study with this site as its target. The server collects it by polling."""
        study_id = study_id or secrets.token_hex(16)
        study = Study(id=study_id, target=self.name, settings=settings, wait_for=wait_for)
        self.release.request(study)
        self._submissions[study.id] = submission = Submission(study, normal, wanted, out)
        return submission

    def withdraw(self, study_id: str) -> None:
        self._submissions.pop(study_id, None)

    @one_blas_thread()
    def handle(self, request: Record) -> Record:
        """Reply to a request. An error goes back as a code, because its text may quote data."""
        if not isinstance(request, messages.StudyRequest):
            waiting = [s.study for s in list(self._submissions.values()) if not s.result.done()]
            signed = map(self.release.keyring.sign, waiting[:MAX_PENDING])
            return messages.Pending(studies=tuple(signed), trouble=self._trouble())
        study, release = request.study, self._release_for(request.signed)
        try:
            release.keyring.verify(request.signed)
            release.check_role(study)
            return self._reply(request, release)
        except Exception as error:
            self._on_error(self.name, error)
            if submission := self._waiting(study):
                submission.result.set_exception(error)
            return release.send(study, Draft(messages.Failure, fault=fault_of(error)))

    def _read_privately(self) -> Dataset:
        """A site that takes both roles must read its data cell by cell for this one."""
        return self._read_data()

    def _trouble(self) -> Fault | None:
        return None

    def _release_for(self, signed: messages.SignedStudy) -> Release:
        return self.release

    def _reply(self, request: messages.StudyRequest, release: Release) -> Record:
        study, keyring, policy = request.study, release.keyring, release.policy
        submission = self._waiting(study)
        if isinstance(request, messages.Upload):
            if request.space is not None:
                self._space = study, request.space
            if self._space is None or self._space[0] != study:
                return messages.Forgotten()
            request = request.model_copy(update={"space": self._space[1]})
        if release.is_private(study):
            # Only here, since loading OpenDP costs time and memory.
            from camdot.client.roles.private_source import PrivateSourceRole

            private = PrivateSourceRole(study, self._read_privately(), release)
            return release.send(study, private.answer(request))
        if study.target != self.name:
            own = self._contribution(self._read_data(), as_source=True)
            return release.send(study, SourceRole(study, own, keyring, policy).answer(request), own)
        if submission and not isinstance(request, messages.Abort):
            own = self._contribution(dataset := self._read_data(), as_source=False)
            role = TargetRole(study, own, keyring, policy, dataset, submission, self._on_error)
            reply = release.send(study, role.answer(request), own)
            if isinstance(reply, messages.SpaceAgreed):
                self._space = study, reply.space
            return reply
        if not isinstance(request, messages.Deliver | messages.Abort):
            raise Refusal(Fault.WITHDRAWN, "the server went on with a study that is not wanted")
        if submission and isinstance(request, messages.Abort):
            submission.result.set_exception(StudyError(request.reason))
        return release.send(study, Draft(messages.Done))

    def _contribution(self, dataset: Dataset, *, as_source: bool) -> Contribution:
        """Kept while the data and the role stay the same, since forming groups takes time."""
        if self._kept is None or self._kept[0] is not dataset or self._kept[1] != as_source:
            self._kept = (
                dataset,
                as_source,
                contribute(dataset, self.release.policy, as_source=as_source),
            )
        return self._kept[2]

    def _waiting(self, study: Study) -> Submission | None:
        submission = self._submissions.get(study.id)
        if submission and submission.study == study and not submission.result.done():
            return submission
        return None
