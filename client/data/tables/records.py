"""Text formats that name their own columns: JSON Lines and ARFF."""

import html
import io
import json
from collections.abc import Iterator
from typing import TextIO

import pandas as pd

from camdot.client.data import limits
from camdot.client.data.dataset import Dataset
from camdot.client.data.options import ReadOptions
from camdot.client.data.tables.frames import read_frame
from camdot.client.data.text_files import read_lines
from camdot.common.errors import DataError


def read_json_lines(file: TextIO, options: ReadOptions) -> Iterator[Dataset]:
    rows, names = [], set[str]()
    for number, line in enumerate(_lines(file), 1):
        if not line.strip():
            continue
        try:
            rows.append(row := json.loads(line))
            names.update(row.keys())
        except (AttributeError, RecursionError, ValueError) as error:
            raise DataError(
                f'line {number:,} is not one JSON object, such as {{"age": 61}}'
            ) from error
        limits.check_shape(len(rows), len(names))
    return read_frame(pd.DataFrame(rows, dtype=object), options, "a JSON Lines file")


def read_arff(file: TextIO, options: ReadOptions) -> Iterator[Dataset]:
    from scipy.io import arff

    # SciPy keeps nominal values as ASCII, so other letters travel as escapes.
    text = "".join(_lines(file)).encode("ascii", "xmlcharrefreplace").decode()
    try:
        frame = pd.DataFrame(arff.loadarff(io.StringIO(text))[0])
    except (arff.ArffError, LookupError, NotImplementedError, StopIteration, ValueError) as error:
        raise DataError(
            f"this ARFF file cannot be read ({str(error) or 'it ends early'}). If it has string "
            "attributes or sparse rows, save it as CSV"
        ) from error
    for name in frame.select_dtypes(exclude=["number", "datetime"]):
        frame[name] = frame[name].map(lambda value: html.unescape(value.decode().strip("'")))
    return read_frame(frame.rename(columns=html.unescape), options, "an ARFF file")


def _lines(file: TextIO) -> Iterator[str]:
    size = 0
    while block := read_lines(file):
        limits.WHOLE_TEXT.check(size := size + len(block))
        yield from io.StringIO(block)
