"""What the server tells the target at the end of a study."""

from camdot.common.classifier import Classifier
from camdot.common.faults import Fault
from camdot.common.heads.stored import OpenSetHead
from camdot.common.picture import Picture
from camdot.common.records import Record


class SourceVerdict(Record):
    site: str
    mutual_information: float
    selected: bool
    reason: str
    weight: float = 0.0
    rows: int = 0
    # Two class numbers that this source seems to have exchanged.
    swapped: tuple[int, int] | None = None


class Choice(Record):
    """Something that CAMDOT decided by itself."""

    name: str
    value: str
    reason: str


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
    open_set: OpenSetHead | None = None
    sources: tuple[SourceVerdict, ...]
    # False when no source says more about the target than chance does.
    any_source_fits: bool
    left_out: dict[str, Fault]
    choices: tuple[Choice, ...]
    estimate: Estimate
    picture: Picture
    device: str
    stages: tuple[Stage, ...]
    # Site, then stage: the bytes that left it.
    traffic: dict[str, dict[str, int]]
