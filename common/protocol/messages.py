"""The protocol: what the server asks of a site, and the site's replies.

A request carries all that is needed to answer it, so it is safe to repeat, also to a site that
has restarted. Only the space, which is large, may be left out for a site that has had it. `Blob`
fields are sealed: the server passes them on and cannot read them.
"""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from camdot.common.deployment.board import Board, StudyId
from camdot.common.models.label_score import LabelScore
from camdot.common.models.moments import Moments
from camdot.common.protocol.faults import Fault
from camdot.common.protocol.limits import MAX_CLASSES, MAX_COMPONENTS, MAX_PENDING
from camdot.common.protocol.outcome import Outcome
from camdot.common.protocol.records import Array, Blob, Record
from camdot.common.settings import StudySettings


class Study(Record):
    id: StudyId
    target: str
    settings: StudySettings
    # A real server holds the study back until this many sources are online.
    wait_for: int = Field(0, ge=0, le=100_000)


class SignedStudy(Record):
    study: Study
    # Seconds since 1970. The target signs afresh at each poll, so an old signature is a replay.
    signed_at: int
    # Which edition of the sealing key the target had, so that the study can outlast it.
    edition: str = Field(max_length=16)
    signature: Blob


class Poll(Record):
    """Asks a site for the studies that it wants, as their target, and brings it the news."""

    board: Board = Board()


class Pending(Record):
    studies: tuple[SignedStudy, ...] = Field(max_length=MAX_PENDING)
    # What would keep the site out of a study now.
    trouble: Fault | None = None

    def of(self, sender: str) -> list[SignedStudy]:
        """A site can ask only for itself."""
        return [signed for signed in self.studies if signed.study.target == sender]


class StudyRequest(Record):
    signed: SignedStudy

    @property
    def study(self) -> Study:
        return self.signed.study


class Describe(StudyRequest):
    """Asks a site for its column statistics."""


class Described(Record):
    profile: Blob


class AgreeEncoding(StudyRequest):
    """Asks the target how all sites are to encode and scale their columns."""

    profiles: dict[str, Blob]


class EncodingAgreed(Record):
    encoding: Blob
    notes: Blob
    n_classes: int = Field(ge=2, le=MAX_CLASSES)
    refused: dict[str, Fault]
    is_table: bool
    # The sources that have experts to send.
    advisers: tuple[str, ...]
    # Those that send noisy moments, in place of a summary and rows.
    private: tuple[str, ...]


class Summarise(StudyRequest):
    """Asks a source for the result of its local PCA."""

    encoding: Blob


class Summarised(Record):
    summary: Blob


class AgreeSpace(StudyRequest):
    """Asks the target to merge the summaries into the shared space."""

    encoding: Blob
    notes: Blob
    summaries: dict[str, Blob]


class SpaceAgreed(Record):
    space: Blob
    n_components: int = Field(ge=1, le=MAX_COMPONENTS)
    # For private sources, if there are any.
    frame: Blob | None
    refused: dict[str, Fault]


class Upload(StudyRequest):
    """Asks a site for a stretch of its reduced rows, in its secret order."""

    # None for a site that has had it in this study.
    space: Blob | None
    start: int = Field(ge=0)
    stop: int = Field(ge=1)


class Shard(Record):
    """Reduced rows, or the means of groups of them."""

    rows: Array
    # None from the target.
    classes: Array | None
    # All the lines that the site offers, of which this is a stretch.
    n_rows: int = Field(ge=1)
    # The rest is for groups. Of the rows about their means: F with FᵀF near their covariance,
    # and its diagonal.
    sizes: Array | None = None
    spread: Array | None = None
    variances: Array | None = None
    # Groups are made from the labels, so only the source can test those.
    label_score: LabelScore | None = None

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        if self.rows.ndim != 2 or self.rows.dtype != np.float16:
            raise ValueError("rows must be a float16 matrix")
        for values, kind in ((self.classes, np.uint16), (self.sizes, np.uint32)):
            if values is not None and (values.shape != self.rows.shape[:1] or values.dtype != kind):
                raise ValueError("classes and sizes must hold one whole number a row")
        if self.sizes is not None and not (
            self.sizes.all()
            and self.spread is not None
            and self.variances is not None
            and self.spread.shape[1:] == self.variances.shape == self.rows.shape[1:]
            and self.spread.dtype == self.variances.dtype == np.float16
            and (self.classes is None) == (self.label_score is None)
        ):
            raise ValueError("groups need sizes, a spread and, with classes, their score")
        return self


class Measure(StudyRequest):
    """Asks a private source for its noisy release."""

    space: Blob
    frame: Blob


class Measured(Record):
    # Of the space's leading components.
    moments: Moments


class Advise(StudyRequest):
    """Asks a selected source for its experts or, if it is private, for its release again."""

    encoding: Blob


class Advised(Record):
    experts: Blob


class Deliver(StudyRequest):
    """Gives the target its model."""

    space: Blob
    notes: Blob
    frame: Blob | None
    experts: dict[str, Blob]
    outcome: Outcome


class Abort(StudyRequest):
    """Tells the target why its study failed."""

    reason: str


class Forgotten(Record):
    """Takes the place of a `Shard`, from a site that no longer has the space."""


class Done(Record):
    pass


class Failure(Record):
    """Takes the place of any reply."""

    fault: Fault


REQUESTS: tuple[type[Record], ...] = (
    Poll,
    Describe,
    AgreeEncoding,
    Summarise,
    AgreeSpace,
    Upload,
    Measure,
    Advise,
    Deliver,
    Abort,
)
