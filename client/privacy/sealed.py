"""The records that pass between sites, besides a `Summary`, the `Space` and a `Frame`."""

from pydantic import NonNegativeInt, PositiveInt

from camdot.client.features.encoding import Encoding
from camdot.client.features.profile import Profile
from camdot.client.features.ranges import Ranges
from camdot.client.privacy.ledger import Budget
from camdot.common.protocol.records import Record


class Form(Record):
    """The form in which a site took part."""

    means_of: PositiveInt
    # Rows left out, each rounded up to a whole group: an exact count would describe a few rows.
    unlabelled: NonNegativeInt
    held_back: NonNegativeInt
    # Of a private source, which sends no rows or means, and no counts of those left out.
    budget: Budget | None = None


class Offer(Record):
    profile: Profile
    form: Form
    sends_experts: bool
    most_components: PositiveInt


class Terms(Record):
    encoding: Encoding
    # The lowest limit that any site's policy sets.
    most_components: PositiveInt


class Notes(Record):
    """What the target learnt from the profiles. It travels sealed, so the target keeps no state."""

    warnings: tuple[str, ...]
    # Site: why the target could not use it.
    refused: dict[str, str]
    forms: dict[str, Form]
    # Site: how many column names, category values and class names it gave.
    named: dict[str, tuple[int, int, int]]
    # For a table.
    ranges: Ranges | None
    # The share of its columns that a source's row fills.
    filled: float
    # Columns that most sources have and the target lacks, and those that it records otherwise.
    lost: tuple[str, ...]
    mismatched: tuple[str, ...]
