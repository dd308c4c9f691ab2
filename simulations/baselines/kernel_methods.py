"""A-SVM, Multi-KMM and MTL-BDI, with one Gaussian kernel and one SVM cost for all of them.

Each takes the sources' (rows, class numbers), every source holding every class, and the target's
rows. It returns scores shaped (target rows, classes).
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy import linalg, optimize
from scipy.special import softmax
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

Sources = Sequence[tuple[np.ndarray, np.ndarray]]
Kernel = Callable[[np.ndarray, np.ndarray], np.ndarray]
_COST = 1.0
_ALTERNATIONS = 5


def adaptive_svm(
    sources: Sources, target: np.ndarray, given: np.ndarray, given_classes: np.ndarray
) -> np.ndarray:
    """Yang, Yan and Hauptmann (2007). `given` numbers the target rows whose classes it is told.

    The mean of the sources' SVMs, plus the smallest function that gives those rows their margin.
    """
    kernel = _kernel(sources, target)
    scores = _source_decisions(sources, target, kernel).mean(axis=0)
    # The added one stands for the bias.
    to_given = kernel(target, target[given]) + 1
    for number, column in enumerate(scores.T):
        signs = np.where(given_classes == number, 1.0, -1.0)
        hessian = to_given[given] * np.outer(signs, signs)
        column += to_given @ (signs * _dual_solution(hessian, 1 - signs * column[given]))
    return scores


def _dual_solution(hessian: np.ndarray, shortfall: np.ndarray) -> np.ndarray:
    def objective(alpha: np.ndarray) -> tuple[float, np.ndarray]:
        return alpha @ (hessian @ alpha / 2 - shortfall), hessian @ alpha - shortfall

    start = np.zeros(len(shortfall))
    return optimize.minimize(objective, start, jac=True, bounds=optimize.Bounds(0, _COST)).x


def multi_kmm(sources: Sources, target: np.ndarray) -> np.ndarray:
    """Schweikert et al. (2008): one SVM, after each source's mean is moved onto the target's.

    The move is made in the kernel's feature space. Moving all means to zero gives the same SVM.
    """
    parts = [*(rows for rows, _ in sources), target]
    pooled = np.concatenate(parts)
    gram = _kernel(sources, target)(pooled, pooled)
    cuts = np.cumsum([len(part) for part in parts])[:-1]
    for axis in (0, 1):
        for block in np.split(gram, cuts, axis):
            block -= block.mean(axis, keepdims=True)
    among_sources, from_target = np.split(gram[:, : cuts[-1]], cuts[-1:])
    return _decisions(among_sources, np.concatenate([y for _, y in sources]), from_target)


def mtl_bdi(sources: Sources, target: np.ndarray) -> np.ndarray:
    """Our reading of the abstract of Ji et al. (2019), which gives no formula.

    With f_s the SVM of source s, minimise over f, the domain weights b and the instance weights v

        Σ_s b_s Σ_i v_si ‖f(x_i) - f_s(x_i)‖² + ‖f‖² / (cost · n) + entropy terms in b and v

    on the target's n rows, one of the three at a time. The entropy of b is taken relative to a
    prior that favours sources whose kernel mean is near the target's.
    """
    kernel = _kernel(sources, target)
    decisions, gram = _source_decisions(sources, target, kernel), kernel(target, target)
    gaps = np.array(
        [gram.mean() + kernel(x, x).mean() - 2 * kernel(x, target).mean() for x, _ in sources]
    )
    prior = -gaps / max(gaps.mean(), 1e-12)
    domains, instances = softmax(prior), np.ones(decisions.shape[:2])
    centre = decisions.mean(axis=(0, 1))
    temperature = decisions.var(axis=1).sum(axis=1).mean()
    for _ in range(_ALTERNATIONS):
        weights = domains[:, None] * instances
        total = weights.sum(axis=0)
        consensus = np.einsum("si,sic->ic", weights / total, decisions) - centre
        ridge = np.diag(1 / (_COST * total))
        scores = centre + gram @ linalg.solve(gram + ridge, consensus, assume_a="pos")
        losses = ((decisions - scores) ** 2).sum(axis=2) / temperature
        instances = len(target) * softmax(-losses, axis=1)
        domains = softmax(prior - (instances * losses).mean(axis=1))
    return scores


def _kernel(sources: Sources, target: np.ndarray) -> Kernel:
    pooled = np.concatenate([*(rows for rows, _ in sources), target])
    return partial(rbf_kernel, gamma=1 / pooled.var(axis=0).sum())


def _source_decisions(sources: Sources, target: np.ndarray, kernel: Kernel) -> np.ndarray:
    """Shaped (sources, target rows, classes)."""
    return np.array([_decisions(kernel(x, x), y, kernel(target, x)) for x, y in sources])


def _decisions(gram: np.ndarray, classes: np.ndarray, from_target: np.ndarray) -> np.ndarray:
    indicators = np.eye(classes.max() + 1, dtype=int)[classes]
    machine = OneVsRestClassifier(SVC(C=_COST, kernel="precomputed")).fit(gram, indicators)
    return machine.decision_function(from_target)
