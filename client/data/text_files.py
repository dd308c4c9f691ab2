"""Opening a text file, whatever its encoding and compression."""

import bz2
import codecs
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import chardet
import pyarrow as pa

from camdot.client.data import limits
from camdot.client.data.names import listed
from camdot.common.errors import DataError

_SAMPLE_BYTES = 16_000_000
BLOCK_CHARACTERS = 4_000_000
# Other code pages cannot be told from Windows-1252 by a few letters, so the user names them.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_SUPERSETS = {"ascii": "utf-8", "utf-8": "utf-8-sig"}
_DAMAGE = (EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile, OSError, RuntimeError)


def _only_member(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        return archive.open(_member_name(archive))


def _member_name(archive: zipfile.ZipFile) -> str:
    names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX/" not in n]
    if len(names) != 1:
        raise DataError(
            f"a zip file must hold one table, and this has {listed(names) or 'none'}; unpack it"
        )
    return names[0]


UNPACKERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
    ".zst": partial(pa.input_stream, compression="zstd"),
}


def inner_suffix(path: Path) -> str:
    """The suffix of the file or, if it is compressed, of what it holds."""
    if path.suffix.lower() == ".zip":
        with _unpacking(), zipfile.ZipFile(path) as archive:
            return Path(_member_name(archive)).suffix.lower()
    return (path.with_suffix("") if path.suffix.lower() in UNPACKERS else path).suffix.lower()


@contextmanager
def open_text(path: Path, encoding: str | None = None) -> Iterator[TextIO]:
    if encoding is None:
        with _open_bytes(path) as file:
            sample = file.read(_SAMPLE_BYTES)
        encoding = chardet.detect(sample, max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS)[
            "encoding"
        ]
    if encoding is None:
        raise DataError("this is not text, nor another format that CAMDOT reads")
    try:
        with io.TextIOWrapper(
            _open_bytes(path), _SUPERSETS.get(codecs.lookup(encoding).name, encoding)
        ) as text:
            yield text
    except UnicodeError as error:
        raise DataError(
            f"its text is not all in {encoding}; name its encoding with --encoding, or save it "
            f"again as UTF-8"
        ) from error


def _open_bytes(path: Path) -> Any:
    return (
        io.BufferedReader(_Unpacked(path)) if path.suffix.lower() in UNPACKERS else path.open("rb")
    )


class _Unpacked(io.RawIOBase):
    """A compressed file's content, which does not say in advance how large it is."""

    def __init__(self, path: Path) -> None:
        self._packed, self._unpacked = path.stat().st_size, 0
        with _unpacking():
            self._file = UNPACKERS[path.suffix.lower()](path)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _unpacking():
            count = self._file.readinto(buffer)
        self._unpacked += count
        limits.check_unpacked(self._unpacked, self._packed)
        return count

    def close(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()


@contextmanager
def _unpacking() -> Iterator[None]:
    try:
        yield
    except PermissionError:
        raise
    except _DAMAGE as error:
        raise DataError(
            f"it cannot be unpacked: it is damaged, or has a password ({error})"
        ) from error


def read_lines(file: TextIO, size: int = BLOCK_CHARACTERS) -> str:
    """About `size` characters, ending where a line ends."""
    block = file.read(size)
    rest = file.readline(limits.LINE_LENGTH.most + 1)
    limits.LINE_LENGTH.check(len(rest))
    return block + rest
