"""Fetching files whose checksums are known, once."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import httpx

from camdot.common.errors import DataError
from camdot.common.files import write_atomically
from camdot.common.http import http_client
from camdot.common.progress import progress

MAX_FILE_BYTES = 20_000_000
_CONNECTIONS = 8
_ADVICE = "run the command again to go on from here, or give a copy of the data with --data"


class Wanted(NamedTuple):
    remote: str
    local: str
    sha256: str


def download(address: str, folder: Path, files: Sequence[Wanted]) -> None:
    """Files that `folder` already holds intact are not asked for."""
    missing = [file for file in files if not _is_intact(folder / file.local, file.sha256)]
    if not missing:
        return
    client = http_client(base_url=address, follow_redirects=True, timeout=60)
    with client, ThreadPoolExecutor(_CONNECTIONS) as pool:
        fetched = pool.map(partial(_fetch, client, folder), missing)
        list(progress(fetched, "Downloading", len(missing)))


def _is_intact(path: Path, sha256: str) -> bool:
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == sha256


def _fetch(client: httpx.Client, folder: Path, file: Wanted) -> None:
    failed, content = f"cannot download {client.base_url.join(file.remote)}", bytearray()
    try:
        with client.stream("GET", file.remote) as response:
            if not response.is_success:
                raise DataError(f"{failed}: HTTP status {response.status_code}; {_ADVICE}")
            for part in response.iter_bytes():
                content += part
                if len(content) > MAX_FILE_BYTES:
                    raise DataError(f"{failed}: it is over {MAX_FILE_BYTES:,} bytes; {_ADVICE}")
    except httpx.HTTPError as error:
        raise DataError(f"{failed}: {error}; {_ADVICE}") from error
    if hashlib.sha256(content).hexdigest() != file.sha256:
        raise DataError(f"{failed}: what arrived has the wrong checksum; {_ADVICE}")
    write_atomically(folder / file.local, bytes(content))
