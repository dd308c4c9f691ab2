"""What every experiment is told."""

from dataclasses import dataclass
from pathlib import Path

from camdot.common.errors import DataError


@dataclass(frozen=True)
class ExperimentOptions:
    out: Path
    data: Path | None = None
    quick: bool = False
    seeds: int = 3
    device: str = "auto"

    def data_path(self, relative: str) -> Path:
        """Find a file or folder under `--data`."""
        if self.data is None:
            raise DataError(f"this experiment needs --data, a folder that holds {relative}")
        if not (path := self.data / relative).exists():
            raise DataError(f"{path} does not exist; --data takes the folder that holds {relative}")
        return path
