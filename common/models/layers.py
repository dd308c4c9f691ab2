"""Building blocks of the networks. None of them draws on torch's global generator."""

from typing import Self, TypeAlias

import torch
from torch import Tensor, nn

# Of one row: (columns,) or (channels, height, width).
Shape: TypeAlias = tuple[int, ...]


class _Undrawn:
    """Leaves the weights for `initialise` to draw, or for a stored head to fill."""

    def reset_parameters(self) -> None:
        pass


def _product(rows: Tensor, weights: Tensor, exact: bool) -> Tensor:
    """BLAS rounds a row according to its place in the batch, which double precision hides."""
    if exact and rows.is_cpu:
        return (rows.double() @ weights.double()).to(rows.dtype)
    return rows @ weights


class Dense(_Undrawn, nn.Linear):
    def forward(self, rows: Tensor) -> Tensor:
        if self.training:
            return super().forward(rows)
        outputs = _product(rows, self.weight.T, exact=True)
        return outputs if self.bias is None else outputs + self.bias


class Conv(_Undrawn, nn.Conv2d):
    pass


class UpConv(_Undrawn, nn.ConvTranspose2d):
    pass


def initialise(network: nn.Module, generator: torch.Generator, device: torch.device) -> None:
    """Draw the weights on the CPU, so that every device starts alike, and move them."""
    for layer in network.modules():
        if isinstance(layer, Dense | Conv | UpConv):
            nn.init.kaiming_uniform_(layer.weight, nonlinearity="linear", generator=generator)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def root_mean_square(values: Tensor) -> Tensor:
    """The typical size of the values, or 1 when they are all zero."""
    size = torch.linalg.vector_norm(values, dtype=torch.float64) / values.numel() ** 0.5
    return torch.where(size > 0, size, 1).float()


def mean_and_spread(rows: Tensor) -> tuple[Tensor, Tensor]:
    """The mean of each column or channel, and one spread for them all."""
    mean = rows.mean([0, *range(2, rows.ndim)], keepdim=True)[0]
    return mean, root_mean_square(rows - mean)


def polar(rows: Tensor, typical_size: Tensor) -> tuple[Tensor, Tensor]:
    """Split each row into a pattern of unit size and the log of its size. Nothing is lost.

    Otherwise a faint picture or short document is close to everything. A few columns say little
    about a row's size, so the estimate counts four more columns of typical size.
    """
    width = rows[0].numel()
    dims = tuple(range(1, rows.ndim))
    lengths = torch.linalg.vector_norm(rows, dim=dims, keepdim=True, dtype=torch.float64)
    sizes = ((lengths.square() + 4 * typical_size**2) / (width + 4)).sqrt().float()
    return rows / sizes, (sizes / typical_size).log().flatten(1)


class InputNorm(nn.Module):
    """Fixed scaling of a network's input: `polar`, then centred, and of unit spread overall."""

    typical_size: Tensor
    mean: Tensor
    spread: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        # A row's log size becomes one more column. A picture has no place for it.
        self.shape = (shape[0] + 1,) if len(shape) == 1 else shape
        self.register_buffer("typical_size", torch.ones(()))
        self.register_buffer("mean", torch.zeros(self.shape[0], *[1] * (len(shape) - 1)))
        self.register_buffer("spread", torch.ones(()))

    def fit(self, rows: Tensor) -> None:
        self.typical_size = root_mean_square(rows)
        self.mean, self.spread = mean_and_spread(self._patterns(rows)[0])

    def _patterns(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        patterns, log_sizes = polar(rows, self.typical_size)
        if rows.ndim == 2:
            patterns = torch.cat([patterns, log_sizes * rows.shape[1] ** 0.5], dim=1)
        return patterns, log_sizes

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The scaled rows, and their log sizes."""
        patterns, log_sizes = self._patterns(rows)
        return (patterns - self.mean) / self.spread, log_sizes


def leading_eigenvectors(
    centred: Tensor, max_rank: int, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """Leading variances and axes, by subspace iteration (Halko et al. 2011).

    Gives at most one axis per four rows, and one more variance than axes: the largest of those
    that are left out.
    """
    n_rows, width = centred.shape
    rank = min(max_rank, n_rows // 4, width - 1)
    basis = torch.randn(width, min(rank + 16, width), generator=generator).to(centred.device)
    for _ in range(2):
        basis = torch.linalg.qr(centred.T @ (centred @ basis)).Q
    scores = (centred @ basis).double()
    variances, rotation = torch.linalg.eigh(scores.T @ scores / n_rows)
    axes = (basis @ rotation.flip(1)[:, :rank].float()).T
    return variances.flip(0)[: rank + 1].clamp(min=0).float(), axes.contiguous()


class Whitening(nn.Module):
    """A linear layer without bias that shrinks the directions in which its rows vary most.

    It minimises mean ‖W(h - mean h)‖² + λ‖W‖² - log det WᵀW, up to scale and a limit on rank:
    the one-class objective with weight decay, and a term that rules out collapse.
    """

    axes: Tensor
    shrinkage: Tensor

    def __init__(self, axes: Tensor, shrinkage: Tensor) -> None:
        super().__init__()
        self.register_buffer("axes", axes)
        self.register_buffer("shrinkage", shrinkage)

    @classmethod
    def solve(
        cls, centred: Tensor, max_rank: int, decay: float, generator: torch.Generator
    ) -> Self:
        """`decay` is λ as a share of the rows' total variance."""
        variances, axes = leading_eigenvectors(centred, max_rank, generator)
        variances = variances + decay * centred.shape[1] * root_mean_square(centred) ** 2
        return cls(axes, 1 - (variances[-1] / variances[:-1]).sqrt())

    def forward(self, rows: Tensor) -> Tensor:
        removed = _product(rows, self.axes.T, exact=not self.training) * self.shrinkage
        return rows - _product(removed, self.axes, exact=not self.training)
