"""How sites differ: each row is its class's mean plus its site's offset, in its site's unit."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls

from camdot.common.models.rows import Labelled, class_means, one_hot, pool

_OFFSET_STEPS = 8
_SPREAD_ROWS = 1_000
# Class shares alone do not change a site's spread by this factor; another unit does.
_OTHER_UNIT = 3.0
# A target is unlike the sources if it has less than this share of their class structure.
_LEAST_STRUCTURE = 0.1
# Where the sources themselves have less than this, the test cannot tell.
_CLEAR_STRUCTURE = 4.5


class SitesModel:
    def __init__(self, sources: Sequence[Labelled], n_classes: int) -> None:
        members = [one_hot(source.classes, n_classes) for source in sources]
        counts = np.array([member.sum(axis=0) for member in members])
        sizes = np.maximum(counts.sum(axis=1, keepdims=True), 1)
        self.shares = counts.sum(axis=0) / counts.sum()
        # The mean squared distance of a source's class shares from the pooled ones.
        self.share_variance = float(
            sizes[:, 0] @ ((counts / sizes - self.shares) ** 2).sum(axis=1) / sizes.sum()
        )

        spreads = np.array([_spread(source.rows) for source in sources])
        typical = int(np.argsort(spreads)[len(spreads) // 2])
        rows, classes, _ = sources[typical]
        self._spread = float(spreads[typical])
        self._spread_in_class = _spread(rows - class_means(sources[typical], n_classes)[classes])
        home = rows.mean(axis=0)
        # For each source: less the first and over the second, its rows are in the usual unit.
        self.units = [self._to_usual_unit(source.rows, home) for source in sources]
        self.sources = [
            source if unit == 1 else Labelled((source.rows - origin) / unit, source.classes)
            for source, (origin, unit) in zip(sources, self.units, strict=True)
        ]

        class_sums = sum(m.T @ s.rows for m, s in zip(members, self.sources, strict=True))
        site_sums = np.array([source.rows.sum(axis=0) for source in self.sources])
        self.offsets = np.zeros_like(site_sums)
        for _ in range(_OFFSET_STEPS):
            self.means = (class_sums - counts.T @ self.offsets) / np.maximum(counts.sum(axis=0), 1)[
                :, None
            ]
            self.offsets = (site_sums - counts @ self.means) / sizes
        self.origin = self.shares @ self.means

    def unit_of(self, rows: np.ndarray) -> float:
        """1, unless a site's rows are far more or less spread than any mix of classes is."""
        spread = _spread(rows)
        is_usual = self._spread_in_class / _OTHER_UNIT <= spread <= self._spread * _OTHER_UNIT
        return 1.0 if is_usual or not spread * self._spread else spread / self._spread

    def unexplained_shift(self, rows: np.ndarray) -> float:
        """The squared part of a site's offset that no class shares explain, over its variance."""
        return float((self._unexplained(rows) ** 2).sum()) / (_spread(rows) ** 2 + 1e-12)

    def overshoot(self, rows: np.ndarray) -> float:
        """How far that part lies along the classes' differences, in a class's deviations."""
        between, source = (self.means - self.origin)[self.shares > 0].T, pool(self.sources)
        along = between @ np.linalg.lstsq(between, self._unexplained(rows), rcond=1e-3)[0]
        deviation = ((source.rows - self.means[source.classes]) @ along).std()
        return float(along @ along / (deviation + 1e-12))

    def _unexplained(self, rows: np.ndarray) -> np.ndarray:
        # The heavy extra equation makes the shares sum to one.
        heavy = 100 * (np.abs(self.means).max() + 1e-6)
        means, mean = self.means[self.shares > 0], rows.mean(axis=0)
        system = np.vstack([means.T, np.full(len(means), heavy)])
        return mean - nnls(system, np.append(mean, heavy), maxiter=30 * len(means))[0] @ means

    def has_class_structure(self, rows: np.ndarray) -> bool:
        """Whether a site varies along the sources' class differences more than noise would."""
        between = np.sqrt(self.shares)[:, None] * (self.means - self.origin)
        between = between / (np.linalg.norm(between) + 1e-12)

        def excess(moved: np.ndarray) -> float:
            return (
                float(((moved @ between.T) ** 2).sum(axis=1).mean() / ((moved**2).mean() + 1e-30))
                - 1
            )

        usual = np.median(
            [excess(s.rows - s.rows.mean(axis=0)) for s in self.sources if len(s.rows)]
        )
        # About the sources' mean too, for a site that holds a single class.
        found = max(excess(rows - rows.mean(axis=0)), excess(rows - self.origin))
        return bool(usual < _CLEAR_STRUCTURE or found > _LEAST_STRUCTURE * usual)

    def _to_usual_unit(self, rows: np.ndarray, home: np.ndarray) -> tuple[np.ndarray, float]:
        unit = self.unit_of(rows)
        return np.zeros_like(home) if unit == 1 else rows.mean(axis=0) - unit * home, unit


def _spread(rows: np.ndarray) -> float:
    return float(np.sqrt(rows[:_SPREAD_ROWS].var(axis=0).sum()))
