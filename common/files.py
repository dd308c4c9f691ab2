"""Writing files so that a failure never leaves half of one."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from camdot.common.errors import SettingsError


@contextmanager
def atomic_writer(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` only if the block succeeds.

    The umask limits `mode`, and so does that of the file it replaces.
    """
    if path.exists():
        if not path.is_file():
            kind = "a folder" if path.is_dir() else "a device or a pipe"
            raise OSError(f"{path} is {kind}, where a file is to be written")
        mode &= path.stat().st_mode
    # A link stays, and the file that it names is replaced.
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes, mode: int = 0o666) -> None:
    with atomic_writer(path, mode) as file:
        file.write(content)


def check_writable_folder(folder: Path) -> None:
    """Fail before a long job, rather than after it, when its results have nowhere to go."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise SettingsError(f"cannot write to {folder}: {nearest} is not a writable folder")
