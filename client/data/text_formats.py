"""Text files, told apart by their content."""

from collections.abc import Iterator
from pathlib import Path

from camdot.client.data.arrays.svmlight import looks_like_svmlight, read_svmlight
from camdot.client.data.dataset import Dataset
from camdot.client.data.options import ReadOptions
from camdot.client.data.text_files import open_text, read_lines
from camdot.common.errors import DataError

_SAMPLE_CHARACTERS = 1_000_000
_NESTED = (".json", ".jsonl", ".xml", ".html")
_SVMLIGHT = (".svmlight", ".svm", ".libsvm")


def read_text(path: Path, options: ReadOptions) -> Iterator[Dataset]:
    if path.suffix.lower() in _NESTED:
        raise DataError(f"{path.suffix} files are not read; save the table as CSV or Parquet")
    with open_text(path) as file:
        # A second line, since one line of a very wide table can fill the sample.
        start = read_lines(file, _SAMPLE_CHARACTERS) + read_lines(file, 0)
        if path.suffix.lower() in _SVMLIGHT or looks_like_svmlight(start):
            file.seek(0)
            yield from read_svmlight(file, options)
            return
    from camdot.client.data.tables.delimited import read_delimited

    yield from read_delimited(path, start, file.encoding, options)
