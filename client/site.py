"""A site: it answers the server's requests from data that never leaves it."""

import logging
import secrets
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field

from camdot.client import target
from camdot.client.dataset import Dataset
from camdot.client.keyring import Keyring
from camdot.client.negotiation import Negotiation
from camdot.client.policy import Policy
from camdot.client.restraint import Uploader, offered_rows
from camdot.client.results import StudyResult
from camdot.client.space import Space
from camdot.common import messages
from camdot.common.errors import CamdotError, StudyError
from camdot.common.faults import Fault, Refusal, fault_of
from camdot.common.limits import MAX_PENDING
from camdot.common.messages import Study
from camdot.common.records import Record
from camdot.common.settings import StudySettings
from camdot.common.threads import one_blas_thread

logger = logging.getLogger("camdot")


@dataclass(frozen=True)
class Submission:
    """A study that this site has asked for."""

    study: Study
    normal: Dataset | None
    result: Future[StudyResult] = field(default_factory=Future)


def log_error(site: str, error: Exception) -> None:
    logger.error("site %r: %s", site, error, exc_info=not isinstance(error, CamdotError))


class Site:
    """`on_error` hears, with the name of the site at fault, what the server is not told."""

    def __init__(
        self,
        keyring: Keyring,
        read_data: Callable[[], Dataset],
        on_error: Callable[[str, Exception], None] = log_error,
        policy: Policy | None = None,
    ) -> None:
        self.name = keyring.name
        self.keyring = keyring
        self.policy = policy or Policy()
        self._read_data = read_data
        self._on_error = on_error
        self._uploader = Uploader(self.name, self.policy)
        self._submissions: dict[str, Submission] = {}

    def submit(
        self,
        settings: StudySettings,
        normal: Dataset | None = None,
        study_id: str | None = None,
        wait_for: int = 0,
    ) -> Submission:
        """Ask for a study with this site as its target. The server collects it by polling."""
        if "target" not in self.policy.roles:
            raise Refusal(Fault.POLICY, "this site's policy does not list the role 'target'")
        study_id = study_id or secrets.token_hex(16)
        study = Study(id=study_id, target=self.name, settings=settings, wait_for=wait_for)
        self._submissions[study.id] = submission = Submission(study, normal)
        return submission

    def withdraw(self, study_id: str) -> None:
        self._submissions.pop(study_id, None)

    @one_blas_thread()
    def handle(self, request: Record) -> Record:
        """Reply to a request. An error goes back as a code, because its text may quote data."""
        if not isinstance(request, messages.StudyRequest):
            waiting = [s.study for s in list(self._submissions.values()) if not s.result.done()]
            return messages.Pending(studies=tuple(map(self.keyring.sign, waiting[:MAX_PENDING])))
        study = request.study
        talks = Negotiation(study, self.keyring, self.policy.most_components, self._on_error)
        try:
            self.keyring.verify(request.signed)
            if study.target == self.name:
                return self._answer_as_target(request, talks)
            return self._answer_as_source(request, talks)
        except Exception as error:
            self._on_error(self.name, error)
            if submission := self._waiting(study):
                submission.result.set_exception(error)
            return messages.Failure(fault=fault_of(error))

    def _answer_as_source(self, request: messages.StudyRequest, talks: Negotiation) -> Record:
        if not self.policy.serves(request.study.target):
            raise Refusal(Fault.POLICY, f"its policy does not serve {request.study.target!r}")
        dataset = offered_rows(self._read_data(), self.policy, as_source=True)
        match request:
            case messages.Describe():
                return talks.describe(dataset)
            case messages.Summarise():
                return talks.summarise(request, dataset)
            case messages.Upload():
                return self._upload(request, talks, dataset)
        raise Refusal(Fault.UNTRUSTED, "the server asked a source for the target's part")

    def _answer_as_target(self, request: messages.StudyRequest, talks: Negotiation) -> Record:
        submission = self._waiting(request.study)
        if submission is None:
            if isinstance(request, messages.Deliver | messages.Abort):
                return messages.Done()
            raise Refusal(Fault.WITHDRAWN, "the server went on with a study that is not wanted")
        if isinstance(request, messages.Abort):
            submission.result.set_exception(StudyError(request.reason))
            return messages.Done()
        dataset = offered_rows(self._read_data(), self.policy, as_source=False)
        match request:
            case messages.AgreeEncoding():
                return talks.agree_encoding(request, dataset)
            case messages.AgreeSpace():
                return talks.agree_space(request, dataset)
            case messages.Upload():
                return self._upload(request, talks, dataset)
            case messages.Deliver():
                space = talks.from_target(request.space, Space)
                notes = talks.from_target(request.notes, target.Notes)
                submission.result.set_result(
                    target.finish(
                        request.study, dataset, submission.normal, space, notes, request.outcome
                    )
                )
                return messages.Done()
        raise Refusal(Fault.UNTRUSTED, "the server asked the target for a source's part")

    def _upload(self, request: messages.Upload, talks: Negotiation, dataset: Dataset) -> Record:
        return self._uploader.shard(dataset, talks.from_target(request.space, Space), request)

    def _waiting(self, study: Study) -> Submission | None:
        submission = self._submissions.get(study.id)
        if submission and submission.study == study and not submission.result.done():
            return submission
        return None
