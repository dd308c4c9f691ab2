"""Opening a text file, whatever its encoding."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import chardet

from camdot.client.data import limits
from camdot.common.errors import DataError

_SAMPLE_BYTES = 16_000_000
BLOCK_CHARACTERS = 4_000_000


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    with path.open("rb") as file:
        encoding = chardet.detect(
            file.read(_SAMPLE_BYTES),
            max_bytes=_SAMPLE_BYTES,
            encoding_era=chardet.EncodingEra.MODERN_WEB,
        )["encoding"]
    if encoding is None:
        raise DataError("this is not text, nor another format that CAMDOT reads")
    try:
        with path.open(encoding=encoding.replace("ascii", "utf-8")) as text:
            yield text
    except UnicodeError as error:
        raise DataError("its text is not all in one encoding; save it again as UTF-8") from error


def read_lines(file: TextIO, size: int = BLOCK_CHARACTERS) -> str:
    """About `size` characters, ending where a line ends."""
    block = file.read(size)
    rest = file.readline(limits.LINE_LENGTH.most + 1)
    limits.LINE_LENGTH.check(len(rest))
    return block + rest
