"""The sites in two dimensions, as the target may see them: sources only as groups of rows."""

from typing import Self

from pydantic import model_validator

from camdot.common.protocol.records import Array, Record

# The picture is a square of this many steps a side.
SIDE = 32


class View(Record):
    # Site: one line of (x, y, side, rows) for each square cell. Cells of different sizes may
    # overlap, but count different rows.
    cells: dict[str, Array]
    # Class number: the mean of its rows over the sources.
    class_means: dict[int, tuple[float, float]]
    # (rows, 2): a sample of the target's own rows.
    target: Array

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        widths = {cells.shape[1:] for cells in self.cells.values()}
        if self.target.shape[1:] != (2,) or widths - {(4,)}:
            raise ValueError("a point has two numbers, and a cell has four")
        return self


class Picture(Record):
    before: View
    after: View
