"""Writing files so that a failure never leaves half of one."""

import errno
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from camdot.common.errors import SettingsError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_READER_PAUSES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1)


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
        _replace(draft, path)
    except OSError as error:
        if error.errno in _NO_ROOM or error.filename == str(draft):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        draft.unlink(missing_ok=True)


def _replace(draft: Path, path: Path) -> None:
    # Windows refuses to replace a file while another program reads it.
    for pause in _READER_PAUSES:
        with suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(pause)
    draft.replace(path)


def write_atomically(path: Path, content: bytes, mode: int = 0o666) -> None:
    with atomic_writer(path, mode) as file:
        file.write(content)


def check_writable_folder(folder: Path) -> None:
    """Fail before a long job, rather than after it, when its results have nowhere to go."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise SettingsError(f"cannot write to {folder}: {nearest} is not a writable folder")
