"""Text files, told apart by their suffix and their content."""

import re
from collections.abc import Iterator
from pathlib import Path

from camdot.client.data.arrays.svmlight import looks_like_svmlight, read_svmlight
from camdot.client.data.dataset import Dataset
from camdot.client.data.options import ReadOptions
from camdot.client.data.text_files import inner_suffix, open_text, read_lines
from camdot.common.errors import DataError

_SAMPLE_CHARACTERS = 1_000_000
_SVMLIGHT = (".svmlight", ".svm", ".libsvm")
_JSON_LINES = re.compile(r'\s*\{\s*".*\}[ \t]*(\n|$)')
_ARFF = re.compile(r"(\s*%.*\n)*\s*@relation\s", re.IGNORECASE)
_OTHER_FORMATS = {
    "JSON": re.compile(r'\s*(\{\s*"|\[\s*[\[{])'),
    "XML or HTML": re.compile(r"\s*<(\?xml|!doctype|html|table)", re.IGNORECASE),
    "PDF": re.compile("%PDF-"),
    "RTF": re.compile(r"\{\\rtf"),
}


def read_text(path: Path, options: ReadOptions) -> Iterator[Dataset]:
    with open_text(path, options.encoding) as file:
        # A second line, since one line of a very wide table can fill the sample.
        start = read_lines(file, _SAMPLE_CHARACTERS) + read_lines(file, 0)
    suffix, encoding = inner_suffix(path), file.encoding
    is_json = suffix in (".jsonl", ".ndjson") or (
        _JSON_LINES.match(start) and "}\n" in start.strip()
    )
    if is_json or suffix == ".arff" or _ARFF.match(start):
        from camdot.client.data.tables.records import read_arff, read_json_lines

        with open_text(path, encoding) as file:
            yield from (read_json_lines if is_json else read_arff)(file, options)
        return
    for name, pattern in _OTHER_FORMATS.items():
        if pattern.match(start) or suffix == f".{name.lower()}":
            raise unread_format(name)
    if suffix in _SVMLIGHT or looks_like_svmlight(start):
        with open_text(path, encoding) as file:
            yield from read_svmlight(file, options)
        return
    from camdot.client.data.tables.delimited import read_delimited

    yield from read_delimited(path, start, encoding, options)


def unread_format(name: str) -> DataError:
    return DataError(f"{name} files are not read; save the table as CSV, JSON Lines or Parquet")
