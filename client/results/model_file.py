"""The wrapping of `model.camdot`: one line with a version and a checksum, then a record."""

import hashlib
import re
from collections.abc import Callable
from typing import Any, BinaryIO

from camdot.common.errors import FormatError

VERSION = 2
MAX_BYTES = 2**30
_HEADER = re.compile(rb"camdot-model (\d{1,6}) ([0-9a-f]{64})\n")


def pack(record: bytes) -> bytes:
    return f"camdot-model {VERSION} {hashlib.sha256(record).hexdigest()}\n".encode() + record


def unpack(file: BinaryIO) -> tuple[bytes, Callable[[Any], None] | None]:
    """The record, and what brings its fields up to date."""
    header = _HEADER.fullmatch(file.readline(100))
    if header is None:
        raise FormatError("it is damaged, or is not a CAMDOT model")
    if not 1 <= (version := int(header[1])) <= VERSION:
        raise FormatError(
            f"it has format {version}, and this release reads 1 to {VERSION}; upgrade"
        )
    start = file.tell()
    if file.seek(0, 2) > MAX_BYTES:
        raise FormatError(f"it is larger than any model ({MAX_BYTES:,} bytes)")
    file.seek(start)
    record = file.read()
    if hashlib.sha256(record).hexdigest() != header[2].decode():
        raise FormatError("it is damaged or cut short; its checksum does not match")
    return record, _from_version_1 if version == 1 else None


def _from_version_1(fields: Any) -> None:
    """The defaults of the fields that it lacks give the answers that it gave."""
    del fields["space"]["encoding"]["scaling"]["levels"]
