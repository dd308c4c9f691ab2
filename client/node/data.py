"""A long-lived site's data, read again when its files have changed."""

import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from camdot.client.data.dataset import Dataset
from camdot.client.data.reading import read

_log = logging.getLogger(__name__)


@dataclass
class SiteData:
    path: Path
    options: dict[str, Any] = field(default_factory=dict)
    _dataset: Dataset | None = field(default=None, init=False)
    _stamps: object = field(default=None, init=False)

    def get(self) -> Dataset:
        if self._dataset is None:
            self._stamps = self._current_stamps()
            self._dataset = read(self.path, **self.options)
            _log.info("Read %s rows from %s.", f"{self._dataset.n_rows:,}", self.path)
            for warning in self._dataset.warnings:
                _log.warning("%s", warning)
        return self._dataset

    def read_alike(self, path: Path) -> Dataset:
        return read(path, **self.options, shared=True)

    def forget_if_changed(self) -> None:
        if self._current_stamps() != self._stamps:
            self._dataset = None

    def _current_stamps(self) -> object:
        paths = [self.path, *self.path.rglob("*"), *filter(None, [self.options.get("classes")])]
        stats = {path: path.stat() for path in paths if path.exists()}
        return {path: (stat.st_size, stat.st_mtime_ns, stat.st_ino) for path, stat in stats.items()}
