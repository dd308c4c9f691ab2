"""Text files, told apart by their content."""

from collections.abc import Iterator
from pathlib import Path

from camdot.client.dataset import Dataset
from camdot.client.readers.request import Request
from camdot.client.readers.svmlight import read_svmlight
from camdot.client.readers.text import open_text


def read_plain(path: Path, request: Request) -> Iterator[Dataset]:
    with open_text(path) as file:
        yield from read_svmlight(file, request)
