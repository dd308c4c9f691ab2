"""Classifiers with closed-form fits, cheap enough to try many times on stand-in targets.

To add one, write an `Expert` in a file of its own, and list it here.
"""

from camdot.server.learning.experts.base import Expert
from camdot.server.learning.experts.kernel import Kernel, NarrowKernel
from camdot.server.learning.experts.linear import Linear

# The first that suits the data is the default, which the others must beat on the stand-ins.
EXPERTS: tuple[Expert, ...] = (Kernel(), NarrowKernel(), Linear())
