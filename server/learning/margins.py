"""By how much an alternative must beat the default on the stand-ins, which are few."""

from typing import NamedTuple


class Margin(NamedTuple):
    standard_errors: float
    accuracy: float


NO_LOSS = Margin(0, -0.01)
ANY_GAIN = Margin(0, 0)
CLEAR_GAIN = Margin(1, 0.003)
# For a change that can lose far more at a target unlike the stand-ins than it gains otherwise.
LARGE_GAIN = Margin(1.5, 0.015)
# For a change of which the stand-ins, being unlike the target, say little.
HUGE_GAIN = Margin(2, 0.1)
