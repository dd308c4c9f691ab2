"""The svmlight format. Index j is column j at every site, so 1-based files have an empty one."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import TextIO

import numpy as np
from scipy import sparse

from camdot.client.data import limits
from camdot.client.data.arrays.matrices import find_infinite
from camdot.client.data.dataset import Dataset
from camdot.client.data.labels import as_text
from camdot.client.data.options import ReadOptions
from camdot.client.data.text_files import read_lines
from camdot.common.errors import DataError

_FIRST_PAIR = re.compile(r"^[ \t]*([-+.\w]+[ \t]+)?(qid:\d+[ \t]+)?\d+:[-+.\deE]+(?!\S)", re.M)
_NO_LABEL = re.compile(r"^(?=[ \t]*\d+:)", re.M)


def looks_like_svmlight(start: str) -> bool:
    """Whether the first line with more than a label holds only `index:value` pairs after it."""
    for line in start.splitlines():
        words = line.partition("#")[0].split()
        if len(words) > 1 or ":" in "".join(words):
            return bool(_FIRST_PAIR.match(line)) and all(":" in word for word in words[1:-1])
    return False


def read_svmlight(file: TextIO, options: ReadOptions) -> Iterator[Dataset]:
    first_line = 1
    while block := read_lines(file):
        try:
            dataset = _parse(block)
        except ValueError:
            _raise_for_first_bad_line(block.split("\n"), first_line)
            raise
        first_line += block.count("\n")
        yield replace(dataset, notes=("svmlight text, kept sparse",))


def _parse(block: str) -> Dataset:
    from sklearn.datasets import load_svmlight_file

    content = io.BytesIO(_NO_LABEL.sub("nan ", block).encode())
    try:
        matrix, labels = load_svmlight_file(content, zero_based=True)
    except OverflowError as error:
        raise ValueError("an index is too large") from error
    limits.SPARSE_COLUMNS.check(matrix.shape[1])
    # scikit-learn's own estimators want 32-bit indices, which its reader does not give.
    parts = matrix.data, matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    numbers = sparse.csr_array(parts, shape=matrix.shape)
    if place := find_infinite(numbers):
        raise ValueError(f"the value at index {place[1]} is infinite or too large")
    return Dataset(numbers, labels=as_text(labels), open_width=True)


def _raise_for_first_bad_line(lines: list[str], first_line: int) -> None:
    """Bisect, since the parser does not say where it stopped."""
    try:
        _parse("\n".join(lines))
    except ValueError as error:
        if len(lines) == 1:
            raise DataError(
                f"line {first_line:,}: {str(error)[:200]}; a line holds a numeric label, then "
                "index:value pairs in rising order"
            ) from error
        half = len(lines) // 2
        _raise_for_first_bad_line(lines[:half], first_line)
        _raise_for_first_bad_line(lines[half:], first_line + half)
