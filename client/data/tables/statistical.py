"""The files of Stata, SPSS and SAS."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyreadstat

from camdot.client.data import limits
from camdot.client.data.dataset import Dataset
from camdot.client.data.options import ReadOptions
from camdot.client.data.tables.frames import read_frame
from camdot.common.errors import DataError

# Values that have labels are read as those.
_LABELS = {"apply_value_formats": True, "formats_as_category": False}
_FORMATS: dict[str, tuple[str, Any, dict[str, Any]]] = {
    ".dta": ("Stata", pyreadstat.read_dta, _LABELS),
    ".sav": ("SPSS", pyreadstat.read_sav, _LABELS),
    ".zsav": ("SPSS", pyreadstat.read_sav, _LABELS),
    ".sas7bdat": ("SAS", pyreadstat.read_sas7bdat, {}),
    ".xpt": ("SAS", pyreadstat.read_xport, {}),
}


def read_statistical(path: Path, options: ReadOptions) -> Iterator[Dataset]:
    name, read, settings = _FORMATS[path.suffix.lower()]
    try:
        _, details = read(path, metadataonly=True, encoding=options.encoding)
        n_rows = details.number_rows or 0
        limits.check_shape(n_rows, details.number_columns)
        limits.UNPACKED_BYTES.check(n_rows * sum(details.variable_storage_width.values()))
        frame, _ = read(path, encoding=options.encoding, **settings)
    except DataError:
        raise
    except (
        pyreadstat.ReadstatError,
        pyreadstat.PyreadstatError,
        OverflowError,
        ValueError,
    ) as error:
        raise DataError(
            f"this is not a {name} file, or it is damaged, or needs --encoding ({error})"
        ) from error
    return read_frame(frame, options, f"a {name} file")
