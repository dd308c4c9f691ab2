"""Classification-reconstruction learning for open-set recognition."""

from camdot.common.heads.openmax import OpenMax


class CROSR(OpenMax):
    """CROSR (Yoshihashi et al. 2019): OpenMax on a DHRNet, with the same parameters.

    The network also learns to rebuild its input from a bottleneck at each level, and distances
    are taken in the logits and the bottlenecks together. These keep what classifying alone
    would discard, which is often what sets an unknown class apart.
    """

    _reconstructs = True
