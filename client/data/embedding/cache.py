"""Embeddings kept by the content of their picture or text, in one SQLite file for each model."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Self

import numpy as np
from platformdirs import user_cache_path

_VERSION = 1
# So that an interrupted run keeps most of its work.
_WRITE_EVERY = 64


class EmbeddingCache:
    """A cache that cannot be used costs time, never the result."""

    def __init__(self, model_digest: str) -> None:
        self.path = user_cache_path("camdot") / f"embeddings-{_VERSION}" / f"{model_digest}.sqlite"
        self.warnings: tuple[str, ...] = ()
        self._unwritten: list[tuple[bytes, bytes]] = []
        self._database = sqlite3.connect(":memory:")

    def __enter__(self) -> Self:
        with self._tolerating_failure():
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._database.close()
            self._database = sqlite3.connect(self.path, timeout=60)
            self._database.execute("CREATE TABLE IF NOT EXISTS vectors (key PRIMARY KEY, vector)")
        return self

    def __exit__(self, *_: object) -> None:
        self._write()
        self._database.close()

    def fetch(self, keys: Iterable[bytes]) -> dict[bytes, np.ndarray]:
        vectors = {}
        with self._tolerating_failure():
            for key in keys:
                query = self._database.execute("SELECT vector FROM vectors WHERE key = ?", [key])
                for (content,) in query:
                    vectors[key] = np.frombuffer(content, "<f4")
        return vectors

    def store(self, key: bytes, vector: np.ndarray) -> None:
        self._unwritten.append((key, vector.astype("<f4").tobytes()))
        if len(self._unwritten) >= _WRITE_EVERY:
            self._write()

    def _write(self) -> None:
        with self._tolerating_failure(), self._database:
            self._database.executemany(
                "INSERT OR IGNORE INTO vectors VALUES (?, ?)", self._unwritten
            )
        self._unwritten.clear()

    @contextmanager
    def _tolerating_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            self.warnings = self.warnings or (
                f"the cache {self.path} cannot be used ({error}), so everything is embedded anew "
                "each time; delete it, or set XDG_CACHE_HOME to a folder that you can write to",
            )
