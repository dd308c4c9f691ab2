"""The coordinates in which private sources measure their rows. The target chooses them."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from camdot.client.data.dataset import Matrix, dense, take_columns
from camdot.client.features.matching import arranged_statistics
from camdot.client.features.pca import Summary
from camdot.client.features.profile import Profile
from camdot.client.features.space import Space
from camdot.common.errors import FormatError
from camdot.common.models.moments import (
    MAX_COORDINATES,
    Moments,
    clipping_radius,
    measured_components,
)
from camdot.common.protocol.records import Array, Record

_MOST_GAPS, _RARE_GAP = 32, 0.05
# A gap in half of the rows then varies as much as a numeric column.
_GAP_SCALE = 2.0


class Frame(Record):
    """The space's leading components, then whether each of some columns has a gap."""

    n_components: int = Field(ge=1)
    # Among the arranged columns.
    gaps: Array
    centre: Array
    radius: float = Field(gt=0)

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        width = self.n_components + self.gaps.size
        if self.centre.shape != (width,) or width > MAX_COORDINATES or self.gaps.ndim != 1:
            raise ValueError("the centre does not fit the coordinates")
        if self.gaps.dtype != np.int64 or (np.diff(self.gaps, prepend=-1) <= 0).any():
            raise ValueError("the gaps are out of order")
        return self

    def place(self, space: Space, arranged: Matrix) -> np.ndarray:
        """Each row by itself, before any clipping. The radius becomes 1."""
        basis = space.basis[:, : self.n_components].astype(float)
        reduced = space.encoding.scaling.apply(arranged) @ basis - space.mean @ basis
        gaps = np.isnan(dense(take_columns(arranged, self.gaps))) * _GAP_SCALE * space.gain
        return (np.hstack([reduced, gaps]) - self.centre) / self.radius

    def checked(self, moments: Moments, space: Space) -> Moments:
        if moments.sums.shape != (len(space.encoding.columns.classes), len(self.centre)):
            raise FormatError("they do not have the agreed columns and classes")
        return moments

    def slopes(self, space: Space, watched: np.ndarray) -> np.ndarray:
        """(encoded columns and then the gaps in the `watched` ones, coordinates)"""
        slopes = np.zeros((len(space.mean) + len(watched), len(self.centre)))
        slopes[: len(space.mean), : self.n_components] = space.basis[:, : self.n_components]
        is_gap = watched[:, None] == self.gaps
        slopes[len(space.mean) :, self.n_components :] = is_gap * _GAP_SCALE * space.gain
        return slopes / self.radius


def choose_frame(space: Space, own: Summary, profile: Profile, most: int) -> Frame:
    """From what the target has described of itself, with `most` coordinates at most."""
    schema = space.encoding.columns
    count = measured_components(space.basis.shape[1], len(schema.classes))
    basis, gaps, shares = space.basis[:, :count], np.zeros(0, np.int64), np.zeros(0)
    if space.encoding.scaling.kind == "mixed":
        statistics = arranged_statistics(schema, profile)
        gaps = np.intersect1d(
            schema.firsts[schema.firsts < schema.width], space.encoding.scaling.columns
        )
        shares = 1 - statistics.present[gaps]
        evenness = np.minimum(shares, 1 - shares)
        kept = np.sort(np.argsort(-evenness, kind="stable")[: min(_MOST_GAPS, most - count)])
        kept = kept[evenness[kept] > _RARE_GAP]
        gaps, shares = gaps[kept].astype(np.int64), shares[kept]
    step = _GAP_SCALE * space.gain
    variance = ((own.factor() @ basis) ** 2).sum() + step**2 * (shares * (1 - shares)).sum()
    return Frame(
        n_components=count,
        gaps=gaps,
        centre=np.append((own.mean - space.mean) @ basis, step * shares),
        radius=clipping_radius(float(variance)),
    )
