"""A long-lived site's data, read again when its files have changed."""

import logging
import threading
import time
from pathlib import Path
from typing import Any

import pyarrow

from camdot.client.data.dataset import Dataset
from camdot.client.data.reading import read
from camdot.client.privacy.policy import Policy
from camdot.common.protocol.faults import Fault, Refusal

_PATIENCE_SECONDS = 10
_log = logging.getLogger(__name__)


class SiteData:
    """Each look at the files has a thread of its own, since a read may never return."""

    def __init__(self, path: Path, options: dict[str, Any] | None = None) -> None:
        self.path = path
        self.options = options or {}
        self._outcome: Dataset | Exception | None = None
        self._stamps: object = None
        self._changed = threading.Condition()
        # The numbers of the last look that began, and of the last that ended.
        self._begun = self._ended = 0
        self._waiting_since = 0.0

    @property
    def is_stuck(self) -> bool:
        return self._is_behind and time.monotonic() - self._waiting_since > _PATIENCE_SECONDS

    @property
    def _is_behind(self) -> bool:
        return self._ended < self._begun

    def get(self) -> Dataset:
        if not self._begun:
            self.refresh()
        if self._is_behind or self._outcome is None:
            raise Refusal(
                Fault.STUCK, f"reading {self.path} has not ended. Check its disk or share"
            )
        if isinstance(self._outcome, Exception):
            raise self._outcome
        return self._outcome

    def refresh(self) -> None:
        """Wait for a look at the files: until the next one, or briefly if the last never ended."""
        with self._changed:
            patience = _PATIENCE_SECONDS if self._is_behind else None
            if not self._is_behind:
                self._waiting_since = time.monotonic()
            self._begun = number = self._begun + 1
            threading.Thread(target=self._look, args=(number,), daemon=True).start()
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._is_behind or self._begun > number, patience)

    def for_source(self, policy: Policy) -> "SiteData":
        """The same files, as a source with this policy reads them."""
        return (
            SiteData(self.path, self.options | {"cell_by_cell": True})
            if policy.is_private
            else self
        )

    def read_alike(self, path: Path) -> Dataset:
        return read(path, **self.options, shared=True)

    def _look(self, number: int) -> None:
        with self._changed:
            outcome, last_stamps, stamps = self._outcome, self._stamps, None
        try:
            if (stamps := self._current_stamps()) != last_stamps:
                outcome = self._read()
        except Exception as error:
            outcome, stamps = error, None
        with self._changed:
            if number == self._begun:
                self._outcome, self._stamps, self._ended = outcome, stamps, number
                self._changed.notify_all()

    def _read(self) -> Dataset:
        dataset = read(self.path, **self.options)
        # Arrow would keep the memory that it parsed the file in, for as long as the site runs.
        pyarrow.default_memory_pool().release_unused()
        _log.info("Read %s rows from %s.", f"{dataset.n_rows:,}", self.path)
        for warning in dataset.warnings:
            _log.warning("%s", warning)
        return dataset

    def _current_stamps(self) -> object:
        paths = [self.path, *self.path.rglob("*"), *filter(None, [self.options.get("classes")])]
        stats = {path: path.stat() for path in paths if path.exists()}
        return {path: (stat.st_size, stat.st_mtime_ns, stat.st_ino) for path, stat in stats.items()}
