"""The largest input that is read. Each limit is checked before the memory for it is taken."""

from dataclasses import dataclass

from camdot.common.errors import DataError


@dataclass(frozen=True)
class Limit:
    most: int
    unit: str

    def check(self, amount: int, subject: str = "it") -> None:
        if amount > self.most:
            raise self.error(subject)

    def error(self, subject: str) -> DataError:
        return DataError(f"{subject} has more than the limit of {self.most:,} {self.unit}")


ROWS = Limit(50_000_000, "rows")
COLUMNS = Limit(100_000, "columns")
SPARSE_COLUMNS = Limit(20_000_000, "sparse columns")
VALUES = Limit(2_000_000_000, "values")
LINE_LENGTH = Limit(16_000_000, "characters in a line")
UNPACKED_BYTES = Limit(16_000_000_000, "bytes when unpacked")
COMPRESSION = Limit(200, "bytes for each packed byte")
_ALWAYS_UNPACKED = 100_000_000
WHOLE_TEXT = Limit(2_000_000_000, "characters of JSON Lines or ARFF")
WORKBOOK_BYTES = Limit(1_000_000_000, "bytes in an unpacked workbook")
SHEET_CELLS = Limit(100_000_000, "cells between A1 and its farthest value")
PIXELS = Limit(170_000_000, "pixels")


def check_shape(n_rows: int, n_columns: int) -> None:
    COLUMNS.check(n_columns)
    ROWS.check(n_rows)
    VALUES.check(n_rows * n_columns)


def check_unpacked(unpacked: int, packed: int) -> None:
    UNPACKED_BYTES.check(unpacked)
    if unpacked > _ALWAYS_UNPACKED:
        COMPRESSION.check(unpacked // max(packed, 1))
