"""A site: it answers the server's requests from data that never leaves it."""

import logging
import secrets
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import TypeVar

from camdot.client import source, target
from camdot.client.agreement import check_match
from camdot.client.dataset import Dataset
from camdot.client.encoding import Encoding
from camdot.client.keyring import Keyring
from camdot.client.pca import Summary
from camdot.client.profile import Profile, describe
from camdot.client.results import StudyResult
from camdot.client.space import Space
from camdot.common import messages
from camdot.common.errors import CamdotError, StudyError
from camdot.common.faults import Fault, Refusal
from camdot.common.messages import SignedStudy, Study
from camdot.common.records import Record
from camdot.common.settings import StudySettings

R = TypeVar("R", bound=Record)
logger = logging.getLogger("camdot")


@dataclass(frozen=True)
class Submission:
    """A study that this site has asked for."""

    signed: SignedStudy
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
    ) -> None:
        self.name = keyring.name
        self._keyring = keyring
        self._read_data = read_data
        self._on_error = on_error
        self._submissions: dict[str, Submission] = {}

    def submit(self, settings: StudySettings, normal: Dataset | None = None) -> Submission:
        """Ask for a study with this site as its target. The server collects it by polling."""
        study = Study(id=secrets.token_hex(16), target=self.name, settings=settings)
        submission = Submission(self._keyring.sign(study), normal)
        self._submissions[study.id] = submission
        return submission

    def handle(self, request: Record) -> Record:
        """Reply to a request. An error goes back as a code, because its text may quote data."""
        if not isinstance(request, messages.StudyRequest):
            waiting = [s.signed for s in list(self._submissions.values()) if not s.result.done()]
            return messages.Pending(studies=tuple(waiting))
        try:
            self._keyring.verify(request.signed)
            if request.study.target == self.name:
                return self._answer_as_target(request)
            return self._answer_as_source(request)
        except Exception as error:
            self._on_error(self.name, error)
            self._fail(request.study, error)
            return messages.Failure(fault=_fault_of(error))

    def _answer_as_source(self, request: messages.StudyRequest) -> Record:
        study, dataset = request.study, self._read_data()
        match request:
            case messages.Describe():
                profile = describe(dataset, as_source=True)
                return messages.Described(profile=self._keyring.seal(profile, study))
            case messages.Summarise():
                encoding = self._from_target(request.encoding, Encoding, study)
                summary = source.summarise_site(dataset, encoding)
                return messages.Summarised(summary=self._keyring.seal(summary, study))
            case messages.Upload():
                space = self._from_target(request.space, Space, study)
                return source.reduce_rows(dataset, space, request, self.name)
        raise Refusal(Fault.UNTRUSTED, "the server asked a source for the target's part")

    def _answer_as_target(self, request: messages.StudyRequest) -> Record:
        study = request.study
        if isinstance(request, messages.Abort):
            self._fail(study, StudyError(request.reason))
            return messages.Done()
        dataset = self._read_data()
        match request:
            case messages.AgreeEncoding():
                return self._agree_encoding(request, dataset)
            case messages.AgreeSpace():
                return self._agree_space(request, dataset)
            case messages.Upload():
                space = self._from_target(request.space, Space, study)
                return source.reduce_rows(dataset, space, request, self.name)
            case messages.Deliver():
                submission = self._submissions.get(study.id)
                if submission and not submission.result.done():
                    space = self._from_target(request.space, Space, study)
                    notes = self._from_target(request.notes, target.Notes, study)
                    submission.result.set_result(
                        target.finish(
                            study, dataset, submission.normal, space, notes, request.outcome
                        )
                    )
                return messages.Done()
        raise Refusal(Fault.UNTRUSTED, "the server asked the target for a source's part")

    def _agree_encoding(self, request: messages.AgreeEncoding, dataset: Dataset) -> Record:
        study, own = request.study, describe(dataset, as_source=False)
        profiles, refused = self._from_sources(
            request.profiles, Profile, study, lambda profile: check_match(profile, own)
        )
        encoding, notes = target.agree_encoding(own, profiles, refused)
        return messages.EncodingAgreed(
            encoding=self._keyring.seal(encoding, study),
            notes=self._keyring.seal(notes, study),
            n_classes=len(encoding.columns.classes),
            refused={name: _fault_of(error) for name, error in refused.items()},
        )

    def _agree_space(self, request: messages.AgreeSpace, dataset: Dataset) -> Record:
        study = request.study
        encoding = self._from_target(request.encoding, Encoding, study)
        summaries, refused = self._from_sources(
            request.summaries, Summary, study, lambda one: target.check_summary(one, encoding)
        )
        space = target.agree_space(dataset, encoding, summaries)
        return messages.SpaceAgreed(
            space=self._keyring.seal(space, study),
            n_components=space.basis.shape[1],
            refused={name: _fault_of(error) for name, error in refused.items()},
        )

    def _from_target(self, blob: bytes, record_type: type[R], study: Study) -> R:
        return self._keyring.unseal(blob, record_type, study, study.target)

    def _from_sources(
        self,
        blobs: Mapping[str, bytes],
        record_type: type[R],
        study: Study,
        check: Callable[[R], None],
    ) -> tuple[dict[str, R], dict[str, CamdotError]]:
        records, refused = {}, {}
        for name in sorted(blobs):
            try:
                record = self._keyring.unseal(blobs[name], record_type, study, name)
                check(record)
                records[name] = record
            except CamdotError as error:
                self._on_error(name, error)
                refused[name] = error
        if not records:
            causes = "; ".join(f"site {name!r}: {error}" for name, error in refused.items())
            raise Refusal(Fault.MISMATCH, f"no source can be used: {causes}")
        return records, refused

    def _fail(self, study: Study, error: Exception) -> None:
        submission = self._submissions.get(study.id)
        if submission and not submission.result.done():
            submission.result.set_exception(error)


def _fault_of(error: Exception) -> Fault:
    if isinstance(error, Refusal):
        return error.fault
    return Fault.UNREADABLE if isinstance(error, CamdotError | OSError) else Fault.CRASHED
