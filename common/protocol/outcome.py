"""What the server tells the target at the end of a study."""

from enum import StrEnum, auto
from typing import Literal

from pydantic import Field

from camdot.common.heads.stored import OpenSetDraft
from camdot.common.models.classifier import Classifier
from camdot.common.models.label_score import LabelScore
from camdot.common.protocol.faults import Fault
from camdot.common.protocol.picture import Picture
from camdot.common.protocol.receipts import Receipt
from camdot.common.protocol.records import Array, Record

Flaw = Literal["chance_labels", "unrelated_labels", "swapped_codes", "one_class"]
Topic = Literal[
    "classifier",
    "alignment",
    "class_shares",
    "class_confusion",
]
Reason = Literal[
    "held_out_sources",
    "held_out_rows",
    "untested",
    "worse_clusters",
    "remote_target",
    "near_target",
]


class Centring(StrEnum):
    SHARE_AWARE = auto()
    NONE = auto()


class Shares(StrEnum):
    LIKE_SOURCES = auto()
    ESTIMATED = auto()


class RankedSource(Record):
    site: str
    mutual_information: float
    # That as a share of the best source's, and the least share that the study asked for.
    relevance: float
    least_relevance: float
    # Why it is dropped.
    objection: Flaw | Literal["too_many", "irrelevant"] | None
    # 0 unless it is selected.
    weight: float
    label_score: LabelScore
    rows: int = 0
    # Of a private source: the share of its rows that its noisy release is worth.
    reliability: float | None = None
    # Two class numbers that this source seems to have exchanged.
    swapped: tuple[int, int] | None

    @property
    def selected(self) -> bool:
        return self.weight > 0


class Choice(Record):
    """Something that the server decided by itself. The target puts it into words."""

    topic: Topic
    value: str
    reason: Reason
    # Each option's score on the stand-ins, or the one figure that decided.
    scores: dict[str, float] = Field(default_factory=dict)
    figure: float = 0.0


class Estimate(Record):
    accuracy: float
    low: float
    high: float


class Stage(Record):
    name: str
    seconds: float
    bytes_to_sites: int
    bytes_from_sites: int


class Outcome(Record):
    classifier: Classifier
    source_only: Classifier
    open_set: OpenSetDraft | None = None
    sources: tuple[RankedSource, ...]
    # False when no source says more about the target than chance does.
    any_source_fits: bool
    # Whether the target's measurements are plainly shifted from the sources'.
    has_offset: bool
    # The selected sources' share of each class, and how often their neighbours share one.
    class_shares: Array
    purity: float
    # The share of their rows whose classes are too rare for any private source to name.
    unnamed_share: float = Field(0, ge=0, le=1)
    left_out: dict[str, Fault]
    choices: tuple[Choice, ...]
    estimate: Estimate
    stand_in_accuracy: float
    picture: Picture
    device: str
    stages: tuple[Stage, ...]
    # Site, then stage: the bytes that left it.
    traffic: dict[str, dict[str, int]]
    receipts: dict[str, tuple[Receipt, ...]]

    @property
    def private_share(self) -> float:
        """Of the selected sources' weight."""
        return sum(source.weight for source in self.sources if source.reliability is not None)
